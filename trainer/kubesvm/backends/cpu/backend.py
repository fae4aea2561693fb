"""The seam of `backends.base`, on the CPU."""

import copy
from typing import Self

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.base import Subproblem
from kubesvm.backends.cpu.evaluator import Evaluator
from kubesvm.backends.cpu.inner import solve_block
from kubesvm.backends.cpu.packing import aligned, aligned_table, padded
from kubesvm.backends.cpu.rows import KernelRows
from kubesvm.backends.cpu.scan import scan
from kubesvm.backends.cpu.tables import complete_block
from kubesvm.backends.cpu.team import Team
from kubesvm.backends.precision import Arithmetic, choose_arithmetic
from kubesvm.backends.samples import Rows
from kubesvm.backends.variables import Variables
from kubesvm.model.kernel import Kernel
from kubesvm.telemetry.record import Telemetry

_SCAN_PART = 24_000  # variables worth a thread


class CpuBackend:
    def __init__(
        self,
        variables: Variables,
        arithmetic: Arithmetic,
        *,
        kernel: Kernel,
        rows_in_all: int,
        cache_bytes: int,
        team: Team,
        telemetry: Telemetry,
    ) -> None:
        self.arithmetic, self._kernel, self._team, self._telemetry = arithmetic, kernel, team, telemetry
        self._evaluator = Evaluator(kernel, arithmetic, team)
        dtype = self._evaluator.dtype
        # Address space only: a page is touched when a row is stored. Shrunken tables add at most as much.
        arena = aligned(
            min(cache_bytes // dtype.itemsize, 2 * rows_in_all * padded(len(variables.rows))), dtype
        )
        self._adopt(
            variables, KernelRows(self._evaluator, variables.rows, arena, rows_in_all, telemetry, rows_in_all)
        )
        self._block = np.empty(0, dtype)

    def _adopt(self, variables: Variables, rows: KernelRows) -> None:
        sums = aligned(rows.size, np.float64)
        sums[: len(variables.rows)], sums[len(variables.rows) :] = variables.sums[: len(variables.rows)], 0
        variables.sums, self.variables, self._rows = sums, variables, rows

    def candidates(self, kept: Indices, count: int) -> Indices:
        variables = self.variables
        shape = min(self._team.size, len(variables) // _SCAN_PART + 1), 2 * variables.group_count, count
        scores, found = np.empty(shape), np.empty(shape, np.int64)
        freedom, variables.freedom[kept] = variables.freedom[kept], 0
        state = variables.sums, variables.column, variables.linear, variables.freedom
        self._team.run(4 * len(variables) * (shape[0] > 1), scan, *state, scores, found)
        variables.freedom[kept] = freedom
        chosen = np.concatenate([kept, found[scores > -np.inf]])
        chosen.sort()
        return np.concatenate([chosen[:1], chosen[1:][chosen[1:] != chosen[:-1]]])

    def block(self, rows: Rows, own: Indices) -> Array:
        count, size = len(rows), padded(len(rows))
        if len(self._block) < count * size:
            self._block = aligned(size * size, self._evaluator.dtype)
        block, missing = self._block[: count * size].reshape(count, size), np.arange(count)
        cut_cycles = 1 + min(12, self._rows.size / count / 2)  # up to a cache line for each entry
        if len(own) == count and cut_cycles < rows.samples.entry_cycles:
            columns = self.variables.column[own]
            missing = missing[~self._rows.cut(self.variables.ids[columns], columns, block, missing)]
        if len(missing) == count:
            self._fill(rows, block)
        elif len(missing):
            among = self._fill(rows[missing], aligned_table(len(missing), len(missing), block.dtype))
            self._team.run(4 * len(missing) * size, complete_block, block, missing, among)
        return block

    def _fill(self, rows: Rows, block: Array) -> Array:
        self._evaluator.gram(rows, block)
        self._telemetry.kernel_evaluations += len(rows) ** 2
        return block

    def solve_block(self, block: Array, problem: Subproblem) -> tuple[Vector, float]:
        return solve_block(block, problem, self._team)

    def update(self, rows: Rows, ids: Indices, steps: Vector, lasting: Array) -> None:
        self._rows.add(rows, ids, steps, lasting, self.variables.sums)

    def shrink(self, live: Indices, live_in_all: int) -> Self:
        variables, places = self.variables.subset(live)
        narrower = copy.copy(self)
        narrower._adopt(variables, self._rows.narrow(variables.rows, places, live_in_all))
        return narrower

    def exact(self, rows: Rows, weights: Vector, samples: Rows) -> Vector:
        arithmetic = choose_arithmetic(
            self._kernel, rows.samples, rows.samples.norms.max(initial=0), exact=True
        )
        return Evaluator(self._kernel, arithmetic, self._team).expand(rows, weights, samples)
