"""`base.Device` on a GPU, and how its memory is divided."""

from typing import Literal, Self

import numpy as np

from kubesvm.backends.base import Evaluator
from kubesvm.backends.cpu.device import CpuDevice
from kubesvm.backends.cuda import gpu
from kubesvm.backends.cuda.evaluator import CudaEvaluator
from kubesvm.backends.cuda.packing import row_bytes
from kubesvm.backends.precision import Arithmetic
from kubesvm.backends.samples import Rows, Samples
from kubesvm.errors import InputError
from kubesvm.model.kernel import Kernel

LEAST_SCRATCH, _MOST_SCRATCH = 2**20, 2**28
RESERVE = 2**27
"""For cuBLAS, compiled kernels and the working set's block."""
_SCRATCH_ARRAYS = 4
_COPIES = 2  # of the samples: the levels of shrinking add up to one more
_VARIABLE_BYTES = 64
_CACHE_PART = 0.75  # the rest is for rows that other ranks may hand over


class CudaDevice(CpuDevice):
    """The GPU `number`, whose free memory is divided among so many `sharers`. Projection runs on the CPU."""

    name: Literal["cpu", "cuda"] = "cuda"

    def __init__(self, threads: int, number: int, sharers: int) -> None:
        super().__init__(threads)
        self.cores, self._number, self._sharers = 50, number, sharers

    def __enter__(self) -> Self:
        self._before = gpu.use(self._number)
        self._scratch = self._scratch_within(self._free())
        return self

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        gpu.use(self._number)  # a worker's is closed by another thread, and each thread has its own choice
        gpu.free_bytes()
        gpu.use(self._before)

    def evaluator(self, kernel: Kernel, arithmetic: Arithmetic) -> Evaluator:
        return CudaEvaluator(kernel, arithmetic, self._scratch, self.team)

    def room(self, like: Samples) -> float:
        return max(0, self._free() - RESERVE - _SCRATCH_ARRAYS * LEAST_SCRATCH) / _sample_bytes(
            like, False, 4
        )

    def cache_bytes(self, rows: Rows, arithmetic: Arithmetic, on_host: int, asked: float) -> int:
        itemsize, free = np.dtype(arithmetic.precision).itemsize, self._free()
        needed = RESERVE + len(rows) * _sample_bytes(rows.samples, arithmetic.differences, itemsize)
        if (least := needed + _SCRATCH_ARRAYS * LEAST_SCRATCH) > free:
            raise InputError(
                f"{len(rows):,} samples in {arithmetic.precision} need {least / 2**20:,.0f} MiB on GPU "
                f"{self._number}, where this rank has {free / 2**20:,.0f} MiB free. Add ranks or use the CPU."
            )
        self._scratch = self._scratch_within(free - needed)
        return int(min(asked, _CACHE_PART * (free - needed - _SCRATCH_ARRAYS * self._scratch)))

    def _free(self) -> int:
        return gpu.free_bytes() // self._sharers

    @staticmethod
    def _scratch_within(free: float) -> int:
        return int(min(_MOST_SCRATCH, max(LEAST_SCRATCH, free / (4 * _SCRATCH_ARRAYS))))


def _sample_bytes(like: Samples, differences: bool, itemsize: int) -> float:
    return _COPIES * (row_bytes(like, differences, itemsize) + _VARIABLE_BYTES)
