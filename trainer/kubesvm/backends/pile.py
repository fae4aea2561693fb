"""Samples that are collected bit by bit."""

from dataclasses import replace

import numpy as np

from kubesvm.arrays import Array
from kubesvm.backends.samples import Dense, Rows, Samples, Sparse, every_row, read_only


class Pile:
    """Room for `capacity` samples in the layout of `like`. Memory is touched only as they are added."""

    def __init__(self, like: Samples, capacity: int) -> None:
        self._like, self.capacity, self.count = like, capacity, 0
        self._norms, self._starts = np.empty(capacity), np.zeros(capacity + 1, np.int64)
        self._features = np.empty(0, np.int32)
        self._values: Array = np.empty(0)
        if isinstance(like, Dense):
            self._values = np.empty((capacity, like.frequent), like.matrix.dtype)
            self._codes = np.empty((capacity, like.codes.shape[1]), np.int8)

    def add(self, rows: Rows) -> None:
        first, last, source = self.count, self.count + len(rows), rows.samples
        self._norms[first:last], self.count = source.norms[rows.index], last
        if isinstance(source, Dense):
            source.matrix.take(rows.index, axis=0, out=self._values[first:last], mode="clip")
            if source.lattice:
                self._codes[first:last] = source.codes[rows.index]
            return
        used = self._starts[first]
        if (wanted := used + source.lengths(rows.index).sum()) > len(self._values):
            features, values = np.empty(2 * wanted, np.int32), np.empty(2 * wanted)
            features[:used], values[:used] = self._features[:used], self._values[:used]
            self._features, self._values = features, values
        source.copy_to(rows.index, self._starts[first:], self._features, self._values)

    def samples(self) -> Samples:
        """Return what has been added, without a copy."""
        like, count, norms = self._like, self.count, self._norms[: self.count]
        if isinstance(like, Dense):
            matrix, codes = read_only(self._values[:count]), self._codes[:count]
            return replace(like, matrix=matrix, norms=norms, room=None, codes=codes)
        used = self._starts[count]
        lists = self._starts[: count + 1], self._features[:used], self._values[:used]
        return Sparse(*lists, like.width, like.frequent, norms, whole=False)


def joined(first: Rows, second: Rows) -> Rows:
    samples, used = first.samples, len(first.samples.norms)
    if isinstance(samples, Dense) and samples.room is not None and used + len(second) <= len(samples.room):
        # Whatever stands there is of a narrower level that has ended.
        assert isinstance(second.samples, Dense)
        matrix = samples.room[: used + len(second)]
        second.samples.matrix.take(second.index, axis=0, out=matrix[used:], mode="clip")
        norms = np.concatenate([samples.norms, second.samples.norms[second.index]])
        index = np.concatenate([first.index, np.arange(used, len(matrix))])
        codes = samples.codes
        if samples.lattice:
            codes = np.concatenate([codes, second.samples.codes[second.index]])
        return Rows(replace(samples, matrix=read_only(matrix), norms=norms, codes=codes), index)
    pile = Pile(first.samples, len(first) + len(second))
    pile.add(first)
    pile.add(second)
    return every_row(pile.samples())
