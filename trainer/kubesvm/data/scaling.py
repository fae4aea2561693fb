"""Scaling of features. Its memory follows the columns in use, not the highest index."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from kubesvm.arrays import Indices, Matrix, Vector
from kubesvm.data.narrowing import distinct
from kubesvm.data.peers import ALONE, Peers
from kubesvm.errors import InputError

DENSE_BUDGET = 2**24
"""The zeros that may be filled in to shift sparse data: 128 MiB of them."""

Method: TypeAlias = Literal["minmax", "standard"]

_SUMMARIES = np.minimum, np.maximum, np.add
_TILE = 2**16


@dataclass(frozen=True)
class Scaling:
    """Maps a sample x to (x[columns] − shift) / spread.

    Columns that were constant or absent in training have no scale, and are left out.
    """

    columns: Indices
    shift: Vector
    spread: Vector

    def apply(self, samples: Matrix) -> Matrix:
        """Return scaled samples, one column for each of `columns`: CSR if they were, and have no shift."""
        with np.errstate(over="ignore"):
            if sparse.issparse(samples) and not self.shift.any():
                scaled = _select(sparse.csr_array(samples), self.columns)
                values = scaled.data
                values /= self.spread[scaled.indices]
            else:
                scaled = values = _select_dense(samples, self.columns)
                scaled -= self.shift
                scaled /= self.spread
        if not np.isfinite(values).all():
            raise InputError("a value lies so far outside the training data that scaling it overflows")
        return scaled


def fit_scaling(samples: Matrix, method: Method, shift_matters: bool, peers: Peers = ALONE) -> Scaling:
    """Map each column to [0, 1], or to mean 0 and variance 1. Each of `peers` passes its own rows.

    Shifting fills in the zeros of sparse data. Where they outnumber the values, it is done only if the
    kernel depends on it (`shift_matters`) and they fit `DENSE_BUDGET`.
    """
    used = _columns_of(samples)
    return _fit(lambda work: [work(used)], method, shift_matters, peers)


def fit_scaling_in_batches(
    scan: Callable[[Callable[[Matrix], Any]], Iterable[Any]],
    method: Method,
    shift_matters: bool,
    peers: Peers,
) -> Scaling:
    """As `fit_scaling`. `scan` gives what a function makes of each batch, and may be called twice."""
    return _fit(lambda work: scan(lambda batch: work(_columns_of(batch))), method, shift_matters, peers)


class _Figures(NamedTuple):
    """Of some rows: their number, that of their values, and the figures of each column that stores any."""

    counts: Indices
    columns: Indices
    stored: Vector
    lows: Vector
    highs: Vector
    sums: Vector


_NO_ROWS = _Figures(np.zeros(2, np.int64), np.empty(0, np.int64), *np.empty((4, 0)))


def _merged(parts: Iterable[_Figures]) -> _Figures:
    counts, listed, stored, lows, highs, sums = map(np.concatenate, zip(*parts, strict=True))
    columns, which = np.unique(listed, return_inverse=True)
    low, high = np.full(len(columns), np.inf), np.full(len(columns), -np.inf)
    np.minimum.at(low, which, lows)
    np.maximum.at(high, which, highs)
    stored, sums = (np.bincount(which, x).astype(np.float64) for x in (stored, sums))
    return _Figures(counts.reshape(-1, 2).sum(axis=0), columns, stored, low, high, sums)


def _fit(
    scan: Callable[[Callable[["_Sparse | _Dense"], Any]], Iterable[Any]],
    method: Method,
    shift_matters: bool,
    peers: Peers,
) -> Scaling:
    with np.errstate(over="ignore", invalid="ignore"):
        own = reduce(lambda *both: _merged(both), scan(lambda used: used.figures()), _NO_ROWS)
        counts, columns, stored, lows, highs, sums = _merged(map(_Figures, *peers.gather(*own)))
        rows, values = counts.tolist()
        if not values:
            raise InputError("every feature is zero, so there is nothing to scale")
        shift = np.where(stored < rows, np.minimum(lows, 0), lows)
        spread = np.where(stored < rows, np.maximum(highs, 0), highs) - shift
        varies = spread > 0
        if method == "standard":
            # Deviations are squared in units of the range, which neither overflows nor underflows.
            shift, unit, squares = sums / rows, np.where(varies, spread, 1), np.zeros(len(columns))

            def squared(used: _Sparse | _Dense) -> tuple[Indices, Vector]:
                places = np.searchsorted(columns, used.columns)
                return places, used.squares(shift[places], unit[places])

            for places, part in scan(squared):
                squares[places] += part
            squares = sum(peers.gather(squares)[0]) + (rows - stored) * (shift / unit) ** 2
            spread = unit * np.sqrt(squares / rows)
    if not varies.any():
        raise InputError("every feature is constant, so there is nothing to scale")
    columns, shift, spread = columns[varies], shift[varies], spread[varies]
    if not np.isfinite(spread).all():
        raise InputError("a feature's values are so large that scaling them overflows")
    affordable = rows * len(columns) - values <= max(values, DENSE_BUDGET if shift_matters else 0)
    return Scaling(columns, shift if affordable else np.zeros_like(shift), spread)


class _Sparse:
    """The columns that hold values: how many are stored in each, and their least, greatest and sum."""

    def __init__(self, samples: Matrix) -> None:
        samples = sparse.csr_array(samples)
        self._rows, self._values = samples.shape[0], samples.data.astype(np.float64, copy=False)
        self.columns, self._places = distinct(samples.indices)

    def figures(self) -> _Figures:
        lows, highs = np.full(len(self.columns), np.inf), np.full(len(self.columns), -np.inf)
        np.minimum.at(lows, self._places, self._values)
        np.maximum.at(highs, self._places, self._values)
        stored, sums = (np.bincount(self._places, x).astype(np.float64) for x in (None, self._values))
        return _Figures(np.array([self._rows, len(self._values)]), self.columns, stored, lows, highs, sums)

    def squares(self, shift: Vector, unit: Vector) -> Vector:
        """Return each column's sum of ((x − shift) / unit)² over its stored values."""
        sums = np.zeros(len(shift))
        for start in range(0, len(self._values), _TILE):
            places = self._places[start : start + _TILE]
            np.add.at(
                sums, places, ((self._values[start : start + _TILE] - shift[places]) / unit[places]) ** 2
            )
        return sums


class _Dense:
    """As `_Sparse`, where zeros are stored too."""

    def __init__(self, samples: Matrix) -> None:
        self._samples = samples
        self.columns = np.arange(samples.shape[1] if len(samples) else 0, dtype=np.int64)

    def figures(self) -> _Figures:
        if not (rows := len(samples := self._samples)):
            return _NO_ROWS
        counts, stored = np.array([rows, np.count_nonzero(samples)]), np.full(len(self.columns), float(rows))
        return _Figures(
            counts, self.columns, stored, *(x.reduce(samples, dtype=np.float64) for x in _SUMMARIES)
        )

    def squares(self, shift: Vector, unit: Vector) -> Vector:
        sums, step = np.zeros(len(shift)), _TILE // (len(shift) + 1) + 1
        for start in range(0, len(self._samples), step):
            tile = self._samples[start : start + step] - shift
            tile /= unit
            sums += np.einsum("ij,ij->j", tile, tile)
        return sums


def _columns_of(samples: Matrix) -> _Sparse | _Dense:
    return _Sparse(samples) if sparse.issparse(samples) else _Dense(samples)


def _select_dense(samples: Matrix, columns: Indices) -> Matrix:
    """Return a dense copy of `samples[:, columns]` in float64. Columns beyond the samples' own are zero."""
    if sparse.issparse(samples):
        return _select(sparse.csr_array(samples), columns).toarray()
    present = columns[columns < samples.shape[1]]
    whole = len(present) == samples.shape[1]
    chosen = (samples if whole else samples.take(present, axis=1)).astype(np.float64, "C", copy=whole)
    absent = len(columns) - len(present)
    return np.pad(chosen, ((0, 0), (0, absent))) if absent else chosen


def _select(samples: Matrix, columns: Indices) -> Matrix:
    """Return `samples[:, columns]` in float64, without SciPy's table of one entry for every column."""
    if (width := samples.shape[1]) <= samples.nnz:  # then such a table is small, and much faster
        table, present = np.full(width, -1, samples.indices.dtype), columns[columns < width]
        table[present] = np.arange(len(present))
        places = table.take(samples.indices)
        places = places[kept := places >= 0]
    else:
        kept = np.isin(samples.indices, columns)
        places = np.searchsorted(columns, samples.indices[kept]).astype(samples.indices.dtype)
    bounds = samples.indptr - np.searchsorted(np.flatnonzero(~kept), samples.indptr)
    parts = samples.data[kept].astype(np.float64, copy=False), places, bounds.astype(places.dtype)
    return sparse.csr_array(parts, shape=(samples.shape[0], len(columns)))
