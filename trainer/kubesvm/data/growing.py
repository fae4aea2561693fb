"""An array that grows at its end, in place, so that the data is never held twice."""

import mmap
from contextlib import suppress

import numpy as np
from numpy.typing import DTypeLike

from kubesvm.arrays import Array

_HUGE_PAGES: int | None = getattr(mmap, "MADV_HUGEPAGE", None)
_PAGE = 2**21


class Growing:
    """A large one is mapped in huge pages where there are any, which are filled several times as fast."""

    def __init__(self, dtype: DTypeLike = np.float64) -> None:
        self._dtype, self._count = np.dtype(dtype), 0
        self._memory: bytearray | mmap.mmap = bytearray()

    def __len__(self) -> int:
        return self._count

    def append(self, values: Array) -> None:
        start, stop = (self._dtype.itemsize * (self._count + more) for more in (0, values.size))
        if _HUGE_PAGES and stop > max(len(self._memory), 2 * _PAGE):
            self._map((stop + stop // 4) // _PAGE * _PAGE + _PAGE, _HUGE_PAGES)
        if isinstance(self._memory, bytearray):
            self._memory += values.astype(self._dtype, copy=False).ravel().data
        else:
            np.frombuffer(self._memory, self._dtype, values.size, start).reshape(values.shape)[:] = values
        self._count += values.size

    def whole(self) -> Array:
        """It is flat. Nothing can be appended while it lives."""
        return np.frombuffer(self._memory, self._dtype, self._count)

    def _map(self, size: int, advice: int) -> None:
        try:
            if isinstance(self._memory, mmap.mmap):
                self._memory.resize(size)
                return
            mapped = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
        except OSError as error:
            raise MemoryError from error
        with suppress(OSError):  # the kernel was built without them
            mapped.madvise(advice)
        mapped.write(self._memory)
        self._memory = mapped
