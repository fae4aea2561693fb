"""One rank's live variables, their samples, their gradient and their cached kernel rows, on any device.

It never talks to other ranks. In a round, it gives the loop only the working set and parts of its block.
"""

import copy
from typing import Self

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.base import Device, Multiplier, Stored, Subproblem, padded
from kubesvm.backends.precision import Arithmetic, choose_arithmetic
from kubesvm.backends.precomputed import evaluator_of
from kubesvm.backends.rows import KernelRows
from kubesvm.backends.samples import Rows
from kubesvm.backends.variables import Variables
from kubesvm.model.kernel import Kernel
from kubesvm.telemetry.record import Telemetry


class Backend:
    def __init__(
        self,
        variables: Variables,
        arithmetic: Arithmetic,
        *,
        kernel: Kernel,
        rows_in_all: int,
        cache_bytes: int,
        device: Device,
        telemetry: Telemetry,
    ) -> None:
        self.arithmetic, self.device, self._kernel, self._telemetry = arithmetic, device, kernel, telemetry
        self._evaluator = evaluator = evaluator_of(device, kernel, arithmetic)
        telemetry.cache_limit_bytes = cache_bytes
        most = 2 * rows_in_all * padded(rows_in_all)  # shrunken tables add at most as much as the whole
        arena = evaluator.allocate(min(cache_bytes // evaluator.dtype.itemsize, most))
        self._rows = KernelRows(evaluator, arena, rows_in_all, rows_in_all, telemetry, [])
        self._rows.restart(variables.rows)
        self.adopt(variables)
        self._tables: dict[str, Stored] = {}
        self._preloadable = False

    def adopt(self, variables: Variables) -> None:
        """Work on other variables over the same columns."""
        self.variables, self.gradient = variables, self._evaluator.hold(variables)

    def _table(self, use: str, rows: int, columns: int) -> Stored:
        """Return a padded table in the memory that the last one for this `use` had."""
        size = padded(columns)
        if len(self._tables.get(use, ())) <= rows * size:
            self._tables[use] = self._evaluator.allocate(padded(rows) * size + 1)
        return self._tables[use][: rows * size].reshape(rows, size)

    def cached(self, own: Indices) -> Array:
        """Mark the variables whose part of a block is better cut from the cache than computed."""
        variables = self.variables
        cut_cycles = 1 + min(12, len(variables.rows) / max(1, len(own)) / 2)  # up to a cache line an entry
        if cut_cycles >= variables.rows.samples.entry_cycles:
            return np.zeros(len(own), bool)
        return self._rows.holds(variables.ids[variables.column[own]])

    def slab(self, rows: Rows, ids: Indices, cached: Array, own: Indices, at: slice) -> Stored:
        """Return the columns `at` of the kernel matrix of `rows`, padded.

        Where any row is `cached`, those columns are this back end's variables `own`, ascending. Entries in
        a row that is not `cached` and a column that is are then left to `block`.
        """
        slab, columns = self._table("slab", len(rows), at.stop - at.start), rows[at]
        if len(columns) == 0:
            return slab
        known, fresh = np.flatnonzero(cached), np.flatnonzero(~cached)
        if len(known) == 0:
            return self._fill(rows, columns, slab)
        lost = known[~self._rows.cut(ids[known], self.variables.column[own], slab, known)]
        for some, wanted in (lost, np.ones(len(columns), bool)), (fresh, ~cached[at]):
            if len(some) and wanted.any():
                part = self._table("part", len(some), int(np.count_nonzero(wanted)))
                self._fill(rows[some], columns[wanted], part)
                self._evaluator.cut(
                    part, np.arange(len(some)), np.maximum(wanted.cumsum() - 1, 0), slab, some, 0
                )
        return slab

    def download(self, slab: Stored) -> Array:
        return self._evaluator.download(slab)

    def block(self, slabs: list[Stored | Array], widths: Indices, cached: Array) -> Stored:
        """Join this back end's slab and other ranks' into the kernel matrix."""
        block, count = slabs[0], len(cached)
        if widths[0] < count:
            block, first = self._table("block", count, count), 0
            for slab, width in zip(slabs, widths.tolist(), strict=True):
                block[:, first : first + width] = self._evaluator.upload(slab)[:, :width]
                first += width
            block[:, count:] = 0
        if cached.any():
            self._evaluator.mirror(block, np.flatnonzero(~cached), np.flatnonzero(cached))
        return block

    def _fill(self, rows: Rows, columns: Rows, table: Stored) -> Stored:
        self._evaluator.tabulate(rows, columns, table)
        self._telemetry.kernel_evaluations += len(rows) * len(columns)
        return table

    def solve_block(
        self, block: Stored, problem: Subproblem, shared: Multiplier | None
    ) -> tuple[Vector, float]:
        """Return the new β and the change in the objective."""
        return self._evaluator.solve(block, problem, shared)

    def update(self, rows: Rows, ids: Indices, steps: Vector, lasting: Array) -> None:
        """Add `steps @ K[rows]` to the gradient.

        `ids` are the rows' distinct places in the whole data set. `lasting` marks those likely to move again.
        """
        self._rows.add(rows, ids, steps, lasting, self.gradient.sums)

    def updates_parts(self) -> bool:
        return len(self._rows.panels) == 1 and self._rows.panels[0].divisible

    def update_part(self, rows: Rows, steps: Vector, columns: slice) -> None:
        """As `update`, for some columns from a multiple of `PADDING` on, and without the cache."""
        (panel,) = self._rows.panels
        panel.add_part(rows, steps, self.gradient.sums, columns)
        self._telemetry.kernel_evaluations += len(rows) * (columns.stop - columns.start)
        self._telemetry.cache_misses += len(rows) * (columns.start == 0)
        self._telemetry.lap("rows")

    def expand(self, rows: Rows, weights: Vector, samples: Rows, exact: bool) -> Vector:
        """Return `weights @ K[rows, samples]`, in float64 if `exact`."""
        evaluator = self._evaluator
        if exact:
            largest = max(rows.samples.norms.max(initial=0), samples.samples.norms.max(initial=0))
            arithmetic = choose_arithmetic(self._kernel, rows.samples, largest, exact=True)
            evaluator = evaluator_of(self.device, self._kernel, arithmetic)
        self._telemetry.kernel_evaluations += len(rows) * len(samples)
        return evaluator.expand(rows, weights, samples)

    def shrink(self, live: Indices, live_in_all: int) -> Self:
        """Return a back end for the `live` variables. Do not use this one until that one is dropped."""
        variables, places = self.variables.subset(live)
        narrower = copy.copy(self)
        narrower._rows = self._rows.narrow(variables.rows, places, live_in_all)
        narrower.adopt(variables)
        return narrower

    def shed(self, count: int) -> None:
        """Give up the last `count` columns, with their variables."""
        self.adopt(self.variables.of_columns(np.arange(len(self.variables.rows) - count)))
        self._rows.shorten(self.variables.rows)

    def gain(self, more: Variables) -> None:
        """Take on more columns, after the others."""
        self.adopt(self.variables.extended(more))
        self._preloadable = self._rows.extend(self.variables.rows)

    def cached_ids(self) -> Indices:
        """Return the rows that are cached for every column."""
        return self._rows.cached_ids()

    def cached_rows(self, ids: Indices, columns: Indices) -> Array:
        """Return some ascending columns of some of those rows."""
        return self._rows.export(ids, columns)

    def preload(self, ids: Indices, parts: list[Array]) -> None:
        """Offer the cache other ranks' `cached_rows`. Side by side, they span the columns last gained."""
        if self._preloadable:
            self._rows.panels[-1].preload(ids, parts)
