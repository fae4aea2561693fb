"""Where parsed data waits: in memory up to a budget, and beyond that in a temporary file with no name."""

import math
import os
import shutil
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import accumulate
from typing import IO, Any, TypeAlias

import numpy as np

from kubesvm.arrays import Array
from kubesvm.data.scratch import copying, is_memory, scratch_folder

Fetch: TypeAlias = Callable[[], list[Array]]

SPARE_DISK = 0.15
"""The part of a disk that is left free where the data can be parsed again. A kubelet evicts pods at 0.1."""


class Spool:
    """Threads may share it."""

    def __init__(self, name: str, memory: int) -> None:
        self._name, self._memory, self._lock = name, memory, threading.Lock()
        self._file: IO[bytes] | None = None
        self._folder = scratch_folder()
        self._is_disk = not is_memory(self._folder)
        self.spilled = 0
        """The bytes in the file."""

    def keep(self, arrays: list[Array], otherwise: Fetch | None = None) -> Fetch:
        """Return what gives the contiguous `arrays` back: `otherwise`, if there is that and room is short."""
        size = sum(array.nbytes for array in arrays)
        with self._lock:
            if size <= self._memory:
                self._memory -= size
                return lambda: arrays
        if otherwise:
            with suppress(OSError):
                disk = shutil.disk_usage(self._folder)
                if self._is_disk and disk.free - size > SPARE_DISK * disk.total:
                    return self._write(arrays, size)
            return otherwise
        with copying(self._name):
            return self._write(arrays, size)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _write(self, arrays: list[Array], size: int) -> Fetch:
        with self._lock:
            file = self._file = self._file or tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
            start, self.spilled = self.spilled, self.spilled + size
        if os.pwritev(file.fileno(), [array.data for array in arrays], start) < size:
            raise OSError("it is full")
        return partial(_read, file, start, [(array.dtype, array.shape) for array in arrays])


def _read(file: IO[bytes], start: int, kinds: list[tuple[Any, tuple[int, ...]]]) -> list[Array]:
    starts = [0, *accumulate(kind.itemsize * math.prod(shape) for kind, shape in kinds)]
    content = os.pread(file.fileno(), starts[-1], start)
    return [np.ndarray(shape, kind, content, at) for (kind, shape), at in zip(kinds, starts, strict=False)]
