"""Runs of neighbouring rows as they were parsed, before the whole data has settled what they mean."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Vector
from kubesvm.data.fingerprint import row_sums
from kubesvm.data.peers import Peers
from kubesvm.data.stream.spool import Kept, Spool
from kubesvm.data.svmlight import Dataset
from kubesvm.errors import InputError

PIECE_BYTES = 2**18
_MOST_LABELS = 100_000


class Piece(NamedTuple):
    place: tuple[int, int]
    """Its order in the whole data. The numbers of its rows, added to the second, keep that order."""
    rows: int
    size: int
    weighted: bool
    source: "Kept | Callable[[], list[Array]]"
    """Its `_arrays`, or what parses them again."""
    first: int = 0
    """The rows of those that come before its own."""

    def cut(self, number: int, count: int) -> "Piece":
        """Return one of so many parts. If it is parsed again, one part has all of it."""
        if callable(self.source):
            return self._replace(rows=self.rows * (number == self.place[1] % count))
        start, stop = (self.rows * k // count for k in (number, number + 1))
        return self._replace(first=start, rows=stop - start)

    def fetch(self) -> tuple[Vector, Vector | None, list[Array]]:
        """Return its labels, its weights, and a matrix or the values, columns and bounds of CSR."""
        labels, weights, *samples = self.source() if callable(self.source) else self.source
        own = slice(self.first, self.first + self.rows)
        if len(samples) == 1:
            parts = [samples[0][own]]
        else:
            bounds = samples[2][own.start : own.stop + 1]
            parts = [*(array[int(bounds[0]) : int(bounds[-1])] for array in samples[:2]), bounds]
        return labels[own], weights[own] if self.weighted else None, parts


@dataclass(frozen=True)
class Census:
    """What the whole data holds."""

    rows: int
    values: int
    weight: float
    labels: Vector
    """In the order in which they first come. They are counted only if they are classes."""
    totals: Vector
    """The weight of each."""
    sums: list[int]
    """Its `row_sums`, which do not follow the order of the rows."""


class Pieces:
    """Collects one reader's pieces, from any of its threads."""

    def __init__(self, name: str, spool: Spool, classes: bool) -> None:
        self._name, self._spool, self._classes, self._lock = name, spool, classes, threading.Lock()
        self.all: list[Piece] = []
        self._labels: dict[float, tuple[tuple[int, int], float]] = {}
        self._sums, self._values, self._weight = np.zeros(2, np.uint64), 0, 0.0

    def add(self, place: tuple[int, int], data: Dataset, again: Callable[[], Dataset] | None = None) -> None:
        """`again` parses the same rows once more."""
        if not (rows := len(data.labels)):
            return
        sums, arrays = _sums(data), _arrays(data)
        source = self._spool.keep(arrays, optional=bool(again)) or partial(_parsed, again, sums, self._name)
        piece = Piece(place, rows, sum(x.nbytes for x in arrays), data.weights is not None, source)
        labels = _tally(data) if self._classes else []
        with self._lock, np.errstate(over="ignore"):
            self.all.append(piece)
            self._sums += sums
            self._values += int(data.samples.size)
            self._weight += rows if data.weights is None else float(data.weights.sum())
            for label, row, weight in labels:
                own = place[0], place[1] + row
                first, total = self._labels.get(label, (own, 0.0))
                self._labels[label] = min(first, own), total + weight
            if len(self._labels) > _MOST_LABELS:
                raise InputError(
                    f"{self._name} has more than {_MOST_LABELS:,} classes. "
                    "If its labels are amounts, train a regression."
                )

    def census(self, peers: Peers) -> Census:
        self.all.sort(key=lambda piece: piece.place)
        counts = np.array([sum(piece.rows for piece in self.all), self._values, self._weight], np.float64)
        met = np.array([(*place, label, total) for label, (place, total) in self._labels.items()], np.float64)
        all_counts, all_met, sums = peers.gather(counts, met.ravel(), self._sums)
        met = np.concatenate(all_met).reshape(-1, 4)
        met = met[np.lexsort((met[:, 1], met[:, 0]))]
        labels, firsts, which = np.unique(met[:, 2], return_index=True, return_inverse=True)
        (rows, values, weight), order = np.sum(all_counts, axis=0).tolist(), np.argsort(firsts)
        totals = np.bincount(which, met[:, 3])[order].astype(np.float64)
        return Census(int(rows), int(values), weight, labels[order], totals, np.sum(sums, axis=0).tolist())


def _sums(data: Dataset) -> Array:
    return row_sums(data, np.zeros(len(data.labels), np.int64))


def _tally(data: Dataset) -> list[tuple[float, int, float]]:
    labels, firsts, which = np.unique(data.labels, return_index=True, return_inverse=True)
    return list(zip(labels.tolist(), firsts.tolist(), np.bincount(which, data.weights).tolist(), strict=True))


def _parsed(again: Callable[[], Dataset] | None, sums: Array, name: str) -> list[Array]:
    assert again
    if (_sums(data := again()) != sums).any():
        raise InputError(f"{name} changed while it was read")
    return _arrays(data)


def _arrays(data: Dataset) -> list[Array]:
    """Return the labels, the weights or nothing, and the smaller of a matrix and the arrays of CSR."""
    samples, weights = data.samples, np.empty(0) if data.weights is None else data.weights
    if sparse.issparse(samples) and not is_dense(samples.nnz, *samples.shape):
        parts = [samples.data, samples.indices, samples.indptr]
    else:
        parts = [samples.toarray() if sparse.issparse(samples) else samples]
    return list(map(np.ascontiguousarray, (data.labels, weights, *parts)))


def is_dense(values: int, rows: int, width: int) -> bool:
    return 2 * rows * width <= 3 * values
