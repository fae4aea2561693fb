"""Every call into CuPy's run time: memory, transfers and launches. They act on the calling thread's GPU."""

from typing import Any

import cupy
import numpy as np

from kubesvm.arrays import Array
from kubesvm.backends.base import Stored

THREADS = 256
"""In a block. A power of two."""
_MOST_BLOCKS = 65_535


def count() -> int:
    found: int = cupy.cuda.runtime.getDeviceCount()
    return found


def use(number: int) -> int:
    """Make a GPU this thread's, and return the one that was."""
    before: int = cupy.cuda.runtime.getDevice()
    cupy.cuda.runtime.setDevice(number)
    return before


def free_bytes() -> int:
    """Give back the memory that CuPy keeps for reuse, and return what is then free."""
    cupy.get_default_memory_pool().free_all_blocks()
    free: int = cupy.cuda.runtime.memGetInfo()[0]
    return free


def synchronise() -> None:
    cupy.cuda.runtime.deviceSynchronize()


def zeros(shape: int | tuple[int, int], dtype: Any) -> Stored:
    return cupy.zeros(shape, dtype)


def empty(shape: int | tuple[int, int], dtype: Any) -> Stored:
    return cupy.empty(shape, dtype)


def upload(array: Array | Stored) -> Stored:
    return cupy.asarray(np.ascontiguousarray(array)) if isinstance(array, np.ndarray) else array


def download(array: Stored) -> Array:
    copy: Array = cupy.asnumpy(array)
    return copy


def launch(kernel: Any, across: int, down: int, *arguments: Any) -> None:
    """Run a kernel that strides over `across` × `down` items. NumPy's arrays are uploaded first."""
    if across and down:
        block = min(THREADS, -(-across // 32) * 32)
        grid = min(-(-across // block), _MOST_BLOCKS), min(down, _MOST_BLOCKS), 1
        kernel(grid, (block, 1, 1), tuple(map(upload, arguments)))


def launch_block(kernel: Any, *arguments: Any) -> None:
    """Run a kernel on one whole block."""
    kernel((1, 1, 1), (THREADS, 1, 1), tuple(map(upload, arguments)))
