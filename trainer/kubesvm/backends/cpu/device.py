"""`base.Device` on the CPU."""

import math
from typing import Literal, Self

import numpy as np

from kubesvm.arrays import Array, Vector
from kubesvm.backends.base import Evaluator, Parts, Source
from kubesvm.backends.cpu.evaluator import CpuEvaluator
from kubesvm.backends.cpu.memory import Recycler
from kubesvm.backends.cpu.parts import solve_parts
from kubesvm.backends.cpu.tables import sweep_stored
from kubesvm.backends.cpu.team import Team
from kubesvm.backends.precision import Arithmetic
from kubesvm.backends.samples import Rows, Samples
from kubesvm.model.kernel import Kernel


class CpuDevice:
    name: Literal["cpu", "cuda"] = "cpu"

    def __init__(self, threads: int) -> None:
        self.cores, self.team = threads, Team(threads)
        self._memory = Recycler()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.team.close()

    def evaluator(self, kernel: Kernel, arithmetic: Arithmetic) -> Evaluator:
        return CpuEvaluator(kernel, arithmetic, self.team, self._memory)

    def multiply(self, table: Array, weights: Vector) -> Vector:
        moving, product = weights.nonzero()[0], np.zeros(table.shape[1])
        arguments = table, moving, weights[moving].astype(table.dtype), product
        self.team.run(len(moving) * len(product) / 2, sweep_stored, *arguments)
        return product

    def solve_parts(self, source: Source, parts: Parts) -> int:
        return solve_parts(source, parts, self.team)

    def room(self, like: Samples) -> float:
        return math.inf

    def cache_bytes(self, rows: Rows, arithmetic: Arithmetic, on_host: int, asked: float) -> int:
        return on_host
