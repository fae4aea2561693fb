"""The seam of `backends.base`, on the CPU."""

import copy
from typing import Self

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.base import Multiplier, Subproblem
from kubesvm.backends.cpu.evaluator import Evaluator
from kubesvm.backends.cpu.inner import solve_block
from kubesvm.backends.cpu.packing import aligned, padded
from kubesvm.backends.cpu.rows import KernelRows
from kubesvm.backends.cpu.scan import scan
from kubesvm.backends.cpu.tables import complete_block, cut_rows, sweep_stored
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
        arena = aligned(min(cache_bytes // dtype.itemsize, 2 * rows_in_all * padded(rows_in_all)), dtype)
        self._rows = KernelRows(self._evaluator, arena, rows_in_all, rows_in_all, telemetry, [])
        self._rows.restart(variables.rows)
        self._adopt(variables)
        self._tables: dict[str, Array] = {}
        self._preloadable = False

    def _adopt(self, variables: Variables) -> None:
        count = len(variables.rows)
        sums = aligned(padded(count), np.float64)
        sums[:count], sums[count:] = variables.sums[:count], 0
        variables.sums, self.variables = sums, variables

    def _table(self, use: str, rows: int, columns: int) -> Array:
        """Return a padded table in the memory that the last one for this `use` had."""
        size = padded(columns)
        if len(self._tables.get(use, ())) <= rows * size:
            self._tables[use] = aligned(padded(rows) * size + 1, self._evaluator.dtype)
        return self._tables[use][: rows * size].reshape(rows, size)

    def candidates(self, kept: Indices, count: int, among: slice) -> tuple[Vector, Indices]:
        variables = self.variables
        state = variables.column[among], variables.linear[among], variables.freedom[among]
        shape = min(self._team.size, len(state[0]) // _SCAN_PART + 1), 2 * variables.group_count, count
        scores, found = np.empty(shape), np.zeros(shape, np.int64)
        freedom, variables.freedom[kept] = variables.freedom[kept], 0
        self._team.run(4 * len(variables) * (shape[0] > 1), scan, variables.sums, *state, scores, found)
        variables.freedom[kept] = freedom
        found += among.start
        return scores.swapaxes(0, 1).reshape(shape[1], -1), found.swapaxes(0, 1).reshape(shape[1], -1)

    def cached(self, own: Indices) -> Array:
        variables = self.variables
        cut_cycles = 1 + min(12, len(variables.rows) / max(1, len(own)) / 2)  # up to a cache line an entry
        if cut_cycles >= variables.rows.samples.entry_cycles:
            return np.zeros(len(own), bool)
        return self._rows.holds(variables.ids[variables.column[own]])

    def slab(self, rows: Rows, ids: Indices, cached: Array, own: Indices, at: slice) -> Array:
        slab, columns = self._table("slab", len(rows), at.stop - at.start), rows[at]
        if len(columns) == 0:
            return slab
        known, fresh = np.flatnonzero(cached), np.flatnonzero(~cached)
        if len(known) == 0:
            return self._fill(rows, columns, slab)
        lost = known[~self._rows.cut(ids[known], self.variables.column[own], slab, known)]
        if len(lost):
            slab[lost] = self._fill(rows[lost], columns, self._table("part", len(lost), len(columns)))
        new = ~cached[at]
        if count := int(np.count_nonzero(new)):
            among = self._fill(rows[fresh], columns[new], self._table("part", len(fresh), count))
            arguments = among, np.arange(len(fresh)), np.maximum(new.cumsum() - 1, 0), slab, fresh, 0
            self._team.run(len(fresh) * len(columns), cut_rows, *arguments)
        return slab

    def block(self, slabs: list[Array], widths: Indices, cached: Array) -> Array:
        block, count = slabs[0], len(cached)
        if widths[0] < count:
            block, first = self._table("block", count, count), 0
            for slab, width in zip(slabs, widths.tolist(), strict=True):
                block[:, first : first + width] = slab[:, :width]
                first += width
            block[:, count:] = 0
        if cached.any():
            fresh, known = np.flatnonzero(~cached), np.flatnonzero(cached)
            self._team.run(4 * len(fresh) * len(known), complete_block, block, fresh, known)
        return block

    def _fill(self, rows: Rows, columns: Rows, table: Array) -> Array:
        self._evaluator.tabulate(rows, columns, table)
        self._telemetry.kernel_evaluations += len(rows) * len(columns)
        return table

    def solve_block(
        self, block: Array, problem: Subproblem, shared: Multiplier | None
    ) -> tuple[Vector, float]:
        return solve_block(block, problem, self._team, shared)

    def multiply(self, table: Array, weights: Vector) -> Vector:
        moving, product = weights.nonzero()[0], np.zeros(table.shape[1])
        arguments = table, moving, weights[moving].astype(table.dtype), product
        self._team.run(len(moving) * len(product) / 2, sweep_stored, *arguments)
        return product

    def update(self, rows: Rows, ids: Indices, steps: Vector, lasting: Array) -> None:
        self._rows.add(rows, ids, steps, lasting, self.variables.sums)

    def updates_parts(self) -> bool:
        return len(self._rows.panels) == 1 and not self._rows.panels[0].has_lists

    def update_part(self, rows: Rows, steps: Vector, columns: slice) -> None:
        (panel,) = self._rows.panels
        panel.add_part(rows, steps, self.variables.sums, columns)
        self._telemetry.kernel_evaluations += len(rows) * (columns.stop - columns.start)
        self._telemetry.cache_misses += len(rows) * (columns.start == 0)
        self._telemetry.lap("rows")

    def expand(self, rows: Rows, weights: Vector, samples: Rows, exact: bool) -> Vector:
        evaluator = self._evaluator
        if exact:
            largest = max(rows.samples.norms.max(initial=0), samples.samples.norms.max(initial=0))
            evaluator = Evaluator(
                self._kernel, choose_arithmetic(self._kernel, rows.samples, largest, True), self._team
            )
        self._telemetry.kernel_evaluations += len(rows) * len(samples)
        return evaluator.expand(rows, weights, samples)

    def shrink(self, live: Indices, live_in_all: int) -> Self:
        variables, places = self.variables.subset(live)
        narrower = copy.copy(self)
        narrower._rows = self._rows.narrow(variables.rows, places, live_in_all)
        narrower._adopt(variables)
        return narrower

    def shed(self, count: int) -> None:
        self._adopt(self.variables.of_columns(np.arange(len(self.variables.rows) - count)))
        self._rows.shorten(self.variables.rows)

    def gain(self, more: Variables) -> None:
        self._adopt(self.variables.extended(more))
        self._preloadable = self._rows.extend(self.variables.rows)

    def cached_ids(self) -> Indices:
        return self._rows.cached_ids()

    def cached_rows(self, ids: Indices, columns: Indices) -> Array:
        return self._rows.export(ids, columns)

    def preload(self, ids: Indices, parts: list[Array]) -> None:
        if self._preloadable:
            self._rows.panels[-1].preload(ids, parts)
