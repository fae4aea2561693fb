"""Small numbers for features whose own are too far apart to index a table."""

import numpy as np

from kubesvm.arrays import Array, Indices
from kubesvm.jit import compiled

_SCATTER = 0x2545F4914F6CDD1D


class Numbering:
    """A hash table that numbers features in the order in which it meets them."""

    def __init__(self) -> None:
        self._table, self._features, self._count = np.zeros(0, np.int32), np.zeros(0, np.int64), 0

    @property
    def features(self) -> Indices:
        return self._features[: self._count]

    def numbers(self, features: Array) -> Array:
        features, done = np.require(features, np.int64, ["C", "W"]), 0
        out = np.empty(len(features), np.int32)
        while done < len(out):
            if self._count == len(self._features):
                self._grow()
            more, self._count = _number(self._table, self._features, self._count, features[done:], out[done:])
            done += more
        return out

    def _grow(self) -> None:
        known, room = self.features, max(1024, 4 * self._count)
        self._table, self._features = np.full(2 * room, -1, np.int32), np.empty(room, np.int64)
        _number(self._table, self._features, 0, known, np.empty(len(known), np.int32))


@compiled
def _number(table: Array, known: Indices, count: int, features: Indices, out: Array) -> tuple[int, int]:
    """Fill `out` until `known` is full. Return how much of each is filled."""
    mask = len(table) - 1
    for k in range(len(features)):
        at = (features[k] * _SCATTER >> 32) & mask
        while table[at] >= 0 and known[table[at]] != features[k]:
            at = (at + 1) & mask
        if table[at] < 0:
            if count == len(known):
                return k, count
            table[at], known[count] = count, features[k]
            count += 1
        out[k] = table[at]
    return len(features), count
