"""Each feature's bins. They come from rows that are chosen by hash, so every rank finds the same ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Indices, Matrix, Vector
from kubesvm.data.narrowing import distinct, narrowed
from kubesvm.learners.trees.loops.chance import hash_each
from kubesvm.learners.trees.loops.cutting import encode, find_cuts
from kubesvm.learners.trees.threads import over_slices
from kubesvm.parallel.shard import Shard
from kubesvm.solver.stock import Stock

_FEWEST_ROWS, _MOST_ROWS, _MOST_ENTRIES = 2**12, 2**17, 2**22  # of the sample
_LEAST_SHARE = 0.25  # of an equal one, that a class has in the sample
_PIECE = 2**18  # values that a thread works on at a time
_SENT_DENSE_FROM = 1 / 8  # the share of entries below which a sample's zeros would fill a rank's memory
_DENSE_FROM = 1 / 32  # the share of entries from which a byte for every value is affordable


@dataclass(frozen=True)
class Bins:
    columns: Indices
    """The features that vary. The trees are grown on these alone."""
    starts: Indices
    cuts: Vector
    dense: bool
    """Whether codes are to be kept as a dense matrix."""

    @cached_property
    def zeros(self) -> Array:
        """The bin that holds zero, for each of the columns."""
        count = len(self.columns)
        return self._codes(np.zeros(count), np.arange(count + 1))

    def encoded(self, samples: Matrix, threads: int) -> Matrix:
        """Return each value's bin, as a byte. In a sparse result, a missing entry is in the bin of zero."""
        rows, count = samples.shape[0], len(self.columns)
        if sparse.issparse(samples):
            lists = narrowed(samples, self.columns).tocsc()
            lists.data = self._codes(lists.data.astype(np.float64), lists.indptr.astype(np.int64))
            if not self.dense:
                return lists.tocsr()
            lists.data -= np.repeat(self.zeros, np.diff(lists.indptr))  # bytes wrap round, and back
            return lists.toarray(order="F") + self.zeros
        codes = np.empty((count, rows), np.uint8)

        def fill(part: slice) -> None:
            values = _by_column(samples, self.columns[part])
            starts = rows * np.arange(len(values) + 1)
            encode(values.ravel(), starts, self.cuts, self.starts[part.start :], codes[part].ravel())

        over_slices(fill, count, _step(rows), threads)
        return codes.T

    def _codes(self, values: Vector, starts: Indices) -> Array:
        codes = np.empty(len(values), np.uint8)
        encode(values, starts, self.cuts, self.starts, codes)
        return codes


def find_bins(stock: Stock, classes: Indices, usable: Indices, threads: int) -> Bins:
    """Every rank calls this. Only the `usable` rows count."""
    own, total = stock.shard.samples, len(stock.places)
    entries = stock.comm.total(np.array(np.count_nonzero(own.data if sparse.issparse(own) else own)))
    size = int(np.clip(_MOST_ENTRIES * total // max(1, int(entries)), _FEWEST_ROWS, _MOST_ROWS))
    if stock.comm.size > 1 and entries < _SENT_DENSE_FROM * total * own.shape[1]:
        stock = Stock(Shard(sparse.csr_array(own), stock.shard.rows), total, stock.comm)
    sample = stock.fetch(_sample(classes, usable, size))
    if sparse.issparse(sample):
        columns, (cuts, counts) = _sparse_cuts(sample)
    else:
        columns, rows = np.arange(sample.shape[1]), len(sample)

        def cut(part: slice) -> tuple[Vector, Indices]:
            values = _by_column(sample, columns[part])
            values.sort()
            return _cuts(values.ravel(), rows * np.arange(len(values) + 1), rows)

        cuts, counts = map(
            np.concatenate, zip(*over_slices(cut, len(columns), _step(rows), threads), strict=True)
        )
    columns, counts = columns[counts > 0], counts[counts > 0]
    dense = not sparse.issparse(own) or bool(entries >= _DENSE_FROM * total * len(columns))
    return Bins(columns, np.append(0, counts.cumsum()), cuts + 0.0, dense)  # which turns −0 into 0


def _sample(classes: Indices, usable: Indices, size: int) -> Indices:
    """A rare class's rows are repeated, so that the bins are fine where those lie."""
    counts, chances = np.bincount(classes[usable]), np.empty(len(usable), np.int64)
    size = min(size, len(usable))
    least = int(_LEAST_SHARE * size) // int(np.count_nonzero(counts))
    wanted = np.maximum(counts * size // len(usable), max(1, least))
    hash_each(0, usable, chances)
    bars = (wanted << 31) // np.maximum(1, counts)
    return np.repeat(usable, (bars[classes[usable]] + (chances >> 32)) >> 31)


def _sparse_cuts(sample: Matrix) -> tuple[Indices, tuple[Vector, Indices]]:
    rows = sample.shape[0]
    columns, places = distinct(sample.indices)
    counts = np.bincount(places)
    gaps = np.flatnonzero(counts < rows)
    values, places = np.append(sample.data.astype(np.float64), np.zeros(len(gaps))), np.append(places, gaps)
    starts = np.append(0, (counts + (counts < rows)).cumsum())
    return columns, _cuts(values[np.lexsort((values, places))], starts, rows)


def _cuts(values: Vector, starts: Indices, rows: int) -> tuple[Vector, Indices]:
    cuts, counts = np.empty(len(values)), np.empty(len(starts) - 1, np.int64)
    return cuts[: find_cuts(values, starts, rows, np.empty(rows, np.int64), cuts, counts)].copy(), counts


def _by_column(samples: Array, columns: Indices) -> Array:
    first, last = columns[0], columns[-1] + 1
    chosen = samples[:, first:last] if last - first == len(columns) else samples[:, columns]
    return np.array(chosen.T, np.float64, order="C")


def _step(rows: int) -> int:
    return max(1, _PIECE // max(1, rows))
