"""Arrays that start on a cache line, and the reuse of large ones."""

import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from kubesvm.arrays import Array
from kubesvm.backends.base import padded
from kubesvm.jit import compiled

_WORTH_KEEPING, _LARGE = 2**18, 2**24  # bytes
_KEPT = 12


def aligned(count: int, dtype: Any, allocate: Callable[..., Array] = np.empty) -> Array:
    raw = allocate(count * np.dtype(dtype).itemsize + 64, np.uint8)
    skip = _misalignment(raw)
    array: Array = raw[skip : skip + len(raw) - 64].view(dtype)
    return array


@compiled
def _misalignment(raw: Array) -> int:
    return int(-np.int64(raw.ctypes.data) & 63)


def aligned_table(rows: int, columns: int, dtype: Any) -> Array:
    """Return an uninitialised matrix whose rows are padded."""
    return aligned(rows * padded(columns), dtype).reshape(rows, padded(columns))


class Recycler:
    """It lends one thread the memory of arrays that have died. A fresh page costs more than what fills it."""

    def __init__(self) -> None:
        self._free = deque[Array](maxlen=_KEPT)

    def take(self, count: int, dtype: np.dtype[Any]) -> Array:
        """As `aligned`."""
        size, free = count * dtype.itemsize, self._free
        if size < _WORTH_KEEPING:
            return aligned(count, dtype)
        for _ in range(len(free)):
            if size <= len(block := free.pop()) <= 4 * size:
                break
            free.appendleft(block)
        else:
            self._make_way(size)
            block = aligned(size + size // 8, np.uint8)
        # Made from a buffer, it is the base of all its views, and so outlives them.
        array = np.frombuffer(block.data, dtype, count)
        weakref.finalize(array, free.append, block).atexit = False
        return array

    def _make_way(self, size: int) -> None:
        """Drop the blocks that one of this size can stand in for. Two caches must not be held at once."""
        for _ in range(len(self._free)):
            block = self._free.pop()
            if size < _LARGE and not size // 4 <= len(block) < size:
                self._free.appendleft(block)
