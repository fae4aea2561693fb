"""Where parsed data waits: in memory up to a budget, and beyond that in a temporary file with no name."""

import math
import os
import shutil
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import IO, Any, TypeAlias

import numpy as np

from kubesvm.arrays import Array
from kubesvm.data.scratch import copying, is_memory, scratch_folder

Kept: TypeAlias = "Sequence[Array | _Stored]"
"""Arrays, to be read by slices that have both of their ends."""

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

    def keep(self, arrays: list[Array], optional: bool) -> "Kept | None":
        """Keep contiguous `arrays`, unless that is `optional` and room is short."""
        size = sum(array.nbytes for array in arrays)
        with self._lock:
            if size <= self._memory:
                self._memory -= size
                return arrays
        if optional:
            with suppress(OSError):
                disk = shutil.disk_usage(self._folder)
                if self._is_disk and disk.free - size > SPARE_DISK * disk.total:
                    return self._write(arrays, size)
            return None
        with copying(self._name):
            return self._write(arrays, size)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _write(self, arrays: list[Array], size: int) -> Kept:
        with self._lock:
            file = self._file = self._file or tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
            start, self.spilled = self.spilled, self.spilled + size
        if os.pwritev(file.fileno(), [array.data for array in arrays], start) < size:
            raise OSError("it is full")
        starts = accumulate((array.nbytes for array in arrays), initial=start)
        return [_Stored(file, at, x.dtype, x.shape[1:]) for x, at in zip(arrays, starts, strict=False)]


@dataclass(frozen=True, slots=True)
class _Stored:
    file: IO[bytes]
    start: int
    kind: np.dtype[Any]
    row: tuple[int, ...]

    def __getitem__(self, rows: slice) -> Array:
        size = self.kind.itemsize * math.prod(self.row)
        content = os.pread(
            self.file.fileno(), size * (rows.stop - rows.start), self.start + size * rows.start
        )
        return np.frombuffer(content, self.kind).reshape(rows.stop - rows.start, *self.row)
