"""Kernel arithmetic in one precision, for training and prediction alike."""

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.cpu.functions import formula
from kubesvm.backends.cpu.packing import TILE, Packed, Packer, aligned
from kubesvm.backends.cpu.sweep import rare_products, sweep
from kubesvm.backends.cpu.tables import sweep_stored
from kubesvm.backends.cpu.team import Team
from kubesvm.backends.precision import Arithmetic
from kubesvm.backends.samples import Rows, Sparse
from kubesvm.model.kernel import Kernel

_ROWS_A_SWEEP = 504  # few enough to stay in the processor's caches, and for Ctrl-C to be heard
_RARE_BYTES = 16 * 2**20


class Evaluator:
    def __init__(self, kernel: Kernel, arithmetic: Arithmetic, team: Team) -> None:
        self.team, self.dtype = team, np.dtype(arithmetic.precision)
        self._formula = formula(kernel, arithmetic.differences, arithmetic.near_one)
        self._packer = Packer(self._formula, self.dtype, team)
        self.columns = self._packer.columns
        self._no_table, self._no_rare = np.empty((0, 0), self.dtype), np.empty(0, self.dtype)
        self._rare = self._no_rare

    def add(
        self,
        rows: Rows,
        weights: Vector,
        columns: Packed,
        sums: Vector,
        table: Array | None = None,
        slots: Indices | None = None,
    ) -> None:
        """Add `weights @ K[rows, columns]` to `sums`, and keep each row whose slot is not negative."""
        size = len(sums)
        if size == 0:
            return
        if table is None or slots is None:
            table, slots = self._no_table, np.full(len(rows), -1)
        if isinstance(rows.samples, Sparse):  # in order of length, each row's loop is predicted
            order = np.argsort(
                rows.samples.starts[rows.index + 1] - rows.samples.starts[rows.index], kind="stable"
            )
            rows, weights, slots = rows[order], weights[order], slots[order]
        step, has_rare = _ROWS_A_SWEEP, len(columns.rare.starts) > 0
        if has_rare:
            step = min(step, max(12, _RARE_BYTES // (size * self.dtype.itemsize)))
        for first in range(0, len(rows), step):
            part = slice(first, first + step)
            packed = self._packer.rows(rows[part])
            rare = self._rare_products(packed, columns) if has_rare else self._no_rare
            column_cycles = packed.length + (len(packed.dense) + len(packed.common.places)) / 12
            span = TILE * max(1, min(8, size // (TILE * 16 * self.team.size)))
            arguments = (
                packed,
                columns,
                rare,
                weights[part].astype(self.dtype),
                slots[part],
                table,
                sums,
                span,
            )
            self.team.run(column_cycles * size, sweep, self._formula, *arguments)
        self._add_offset(weights, sums)

    def add_stored(self, table: Array, slots: Indices, weights: Vector, sums: Vector) -> None:
        """As `add`, for rows that it kept."""
        self.team.run(
            len(slots) * len(sums) / 2, sweep_stored, table, slots, weights.astype(self.dtype), sums
        )
        self._add_offset(weights, sums)

    def expand(self, rows: Rows, weights: Vector, samples: Rows) -> Vector:
        """Return `weights @ K[rows, samples]`."""
        columns = self.columns(samples)
        sums = np.zeros(len(columns.terms))
        self.add(rows, weights, columns, sums)
        return sums[: len(samples)]

    def _add_offset(self, weights: Vector, sums: Vector) -> None:
        if self._formula.offset:
            sums += self._formula.offset * weights.sum()

    def _rare_products(self, rows: Packed, columns: Packed) -> Array:
        entries = rows.length * len(columns.terms)
        if len(self._rare) < entries:
            self._rare = aligned(entries, self.dtype)
        self.team.run(2 * entries, rare_products, rows, columns, self._rare)
        return self._rare
