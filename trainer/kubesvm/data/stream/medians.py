"""The exact medians of columns that are too long to hold: each pass settles more of their bits."""

from collections.abc import Callable, Iterable

import numpy as np

from kubesvm.arrays import Array, Vector
from kubesvm.data.peers import Peers

_SIGN = np.uint64(2**63)
_MOST_BINS = 2**21
_MESSAGE = 2**16
"""Counts that are sent at once, since each reader gets those of all."""


def medians_of(batches: Callable[[], Iterable[Array]], width: int, peers: Peers) -> Vector:
    """NaN is passed over. Each of `peers` gives its own rows."""
    bits = 16 if width << 16 <= _MOST_BINS else 8
    step = _MOST_BINS >> bits
    groups = (range(start, min(start + step, width)) for start in range(0, width, step))
    return np.concatenate([_medians(batches, columns, bits, peers) for columns in groups])


def _medians(batches: Callable[[], Iterable[Array]], columns: range, bits: int, peers: Peers) -> Vector:
    """Follow the lower and the upper middle value of each column, by its first bits and its rank in those."""
    known, ranks = np.zeros((2, len(columns)), np.uint64), None
    for shift in range(64 - bits, -1, -bits):
        counts = np.zeros((2, len(columns), 1 << bits), np.int64)
        sides = 1 if (known[0] == known[1]).all() else 2
        for batch in batches():
            values = batch[:, columns.start : columns.stop]
            present, heads = ~np.isnan(values), _keys(values) >> np.uint64(shift)
            for side in range(sides):
                rows, at = np.nonzero(present & (heads >> np.uint64(bits) == known[side]))
                digits = heads[rows, at].view(np.int64) & ((1 << bits) - 1)
                np.add.at(counts[side].ravel(), (at << bits) + digits, 1)
        counts[sides:] = counts[0]
        for own in np.array_split(counts.ravel(), counts.size // _MESSAGE + 1):
            own[:] = np.sum(peers.gather(own)[0], axis=0)
        ends = counts.cumsum(axis=2)
        if ranks is None:
            ranks = (ends[:, :, -1] - [[1], [0]]) // 2
        digit = (ends > ranks[:, :, None]).argmax(axis=2, keepdims=True)
        ranks -= np.take_along_axis(ends - counts, digit, axis=2)[:, :, 0]
        known = known << np.uint64(bits) | digit[:, :, 0].astype(np.uint64)
    low, high = np.where(known >= _SIGN, known ^ _SIGN, ~known).view(np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        medians: Vector = np.where(low == high, low, (low + high) / 2)
    return medians


def _keys(values: Array) -> Array:
    """Return whole numbers that are in the order of the values."""
    raw = values.view(np.int64)
    keys: Array = (raw ^ (raw >> 63)).view(np.uint64) & ~_SIGN | ~raw.view(np.uint64) & _SIGN
    return keys
