"""`base.Evaluator` on the CPU, for training and prediction alike."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.base import Mixture, Multiplier, Subproblem, padded
from kubesvm.backends.cpu.inner import solve_block
from kubesvm.backends.cpu.lists import Source, rare_products, to_distances
from kubesvm.backends.cpu.memory import Recycler
from kubesvm.backends.cpu.packing import GROUP, TILE, Packed, Packer
from kubesvm.backends.cpu.scan import CpuGradient
from kubesvm.backends.cpu.sweep import Outputs, sweep_dense, sweep_sparse
from kubesvm.backends.cpu.tables import combine_rows, complete_block, cut_rows, sweep_stored
from kubesvm.backends.cpu.team import Team
from kubesvm.backends.formula import formula
from kubesvm.backends.precision import Arithmetic
from kubesvm.backends.samples import Dense, Rows, Sparse
from kubesvm.backends.variables import Variables
from kubesvm.model.kernel import Kernel

_ROWS_A_SWEEP = 504  # few enough to stay in the processor's caches, and for Ctrl-C to be heard
_SCRATCH_BYTES = 16 * 2**20  # for each passing copy of rows, columns or products
_BAND, _MIRRORED_CYCLES = 192, 10  # whole groups and whole tiles; the cost of an entry that is better copied


class Columns(NamedTuple):
    source: Rows
    packed: Packed

    @property
    def divisible(self) -> bool:
        return len(self.packed.rare.starts) == 0

    def between(self, first: int, last: int) -> "Columns":
        packed = self.packed
        dense, terms = packed.dense[first * packed.width :], packed.terms[first:]
        return Columns(
            self.source[first:last], packed._replace(length=last - first, dense=dense, terms=terms)
        )


class CpuEvaluator:
    def __init__(self, kernel: Kernel, arithmetic: Arithmetic, team: Team, memory: Recycler) -> None:
        self.team, self.dtype, self._gamma = team, np.dtype(arithmetic.precision), float(kernel.gamma)
        self._formula = formula(kernel, arithmetic.differences, arithmetic.near_one)
        self.offset = self._formula.offset
        self._packer = Packer(self._formula, self.dtype, arithmetic.whole, team, memory)
        self._memory = memory
        self._nothing = np.empty((0, 0), self.dtype)
        self._rare = self._nothing.ravel()

    def allocate(self, count: int) -> Array:
        """Address space only: a page is touched when a value is stored."""
        return self._memory.take(count, self.dtype)

    def upload(self, array: Array) -> Array:
        return array

    def download(self, array: Array) -> Array:
        return array

    def hold(self, variables: Variables) -> CpuGradient:
        return CpuGradient(variables, self.team)

    def columns(self, samples: Rows) -> Columns:
        return Columns(samples, self._packer.columns(samples))

    def add(
        self,
        rows: Rows,
        weights: Vector,
        columns: Columns,
        sums: Vector,
        table: Array | None = None,
        slots: Indices | None = None,
    ) -> None:
        size = len(sums)
        if size == 0:
            return
        if table is None or slots is None:
            table, slots = self._nothing, np.full(len(rows), -1)
        if isinstance(rows.samples, Sparse):  # in order of length, each row's loop is predicted
            order = rows.samples.lengths(rows.index).astype(np.uint16).argsort(kind="stable")  # a radix sort
            rows, weights, slots = rows[order], weights[order], slots[order]
        has_rare = not columns.divisible
        step = min(_ROWS_A_SWEEP, self._fitting(size if has_rare else columns.packed.width, GROUP))
        span = TILE * max(1, min(8, size // (TILE * 16 * self.team.size)))
        for first in range(0, len(rows), step):
            part = slice(first, first + step)
            packed = self._packer.rows(rows[part])
            cycles = size * (packed.length + (len(packed.dense) + len(packed.common.places)) / 12)
            out = Outputs(weights[part].astype(self.dtype), slots[part], table, sums)
            arguments = self._formula, packed, columns.packed, out, span
            if isinstance(rows.samples, Dense):
                self.team.run(cycles, sweep_dense, *arguments)
            else:
                rare = self._rare_products(rows[part], packed, columns) if has_rare else self._nothing
                self.team.run(cycles, sweep_sparse, *arguments, rare)
        self._add_offset(weights, sums)

    def add_stored(self, table: Array, slots: Indices, weights: Vector, sums: Vector) -> None:
        cycles = len(slots) * len(sums) / 2
        self.team.run(cycles, sweep_stored, table, slots, weights.astype(self.dtype), sums)
        self._add_offset(weights, sums)

    def expand(self, rows: Rows, weights: Vector, samples: Rows) -> Vector:
        sums = np.zeros(padded(len(samples)))
        for part in self._parts(samples):
            self.add(rows, weights, self.columns(samples[part]), sums[part])
        return sums[: len(samples)]

    def combine(self, table: Array, mixture: Mixture, sums: Vector) -> None:
        lists = mixture._replace(weights=mixture.weights.astype(self.dtype))
        self.team.run(len(mixture.slots) * sums.shape[1] / 4, combine_rows, table, *lists, sums)
        if self._formula.offset:
            sums[mixture.targets] += self._formula.offset * mixture.totals[:, None]

    def tabulate(self, rows: Rows, columns: Rows, table: Array) -> None:
        count, size = table.shape
        if count > 2 * _BAND and _dear_square(rows, columns):
            self._by_symmetry(rows, table)
            return
        for part in self._parts(columns):
            width = table[:, part].shape[1]
            out = table if width == size else self.allocate(count * width).reshape(count, width)
            packed = self.columns(columns[part])
            self.add(rows, np.zeros(count), packed, np.zeros(width), out, np.arange(count))
            if out is not table:
                table[:, part] = out

    def cut(
        self, wide: Array, sources: Indices, places: Indices, table: Array, slots: Indices, first: int
    ) -> None:
        self.team.run(8 * len(slots) * len(places), cut_rows, wide, sources, places, table, slots, first)

    def mirror(self, block: Array, fresh: Indices, known: Indices) -> None:
        self.team.run(4 * len(fresh) * len(known), complete_block, block, fresh, known)

    def solve(self, block: Array, problem: Subproblem, shared: Multiplier | None) -> tuple[Vector, float]:
        return solve_block(block, problem, self.team, shared)

    def _by_symmetry(self, rows: Rows, table: Array) -> None:
        """Compute each band of rows as far as the diagonal, and copy the rest."""
        packed, places, unused = self.columns(rows), np.arange(len(rows)), np.zeros(table.shape[1])
        bands = [places[first : first + _BAND] for first in range(0, len(rows), _BAND)]
        for band in bands:
            self.add(rows[band], np.zeros(len(band)), packed, unused[: band[0] + _BAND], table, band)
        for band in bands[:-1]:
            self.mirror(table, band, places[band[-1] + 1 :])

    def _parts(self, samples: Rows) -> Iterator[slice]:
        """Cut samples into runs that are small enough to pack as columns, and enough for every thread."""
        step = self._fitting(samples.samples.frequent, TILE * self.team.size)
        return (slice(first, first + step) for first in range(0, len(samples), step))

    def _fitting(self, width: int, multiple: int) -> int:
        return multiple * max(1, _SCRATCH_BYTES // (multiple * max(1, width) * self.dtype.itemsize))

    def _add_offset(self, weights: Vector, sums: Vector) -> None:
        if self._formula.offset:
            sums += self._formula.offset * weights.sum()

    def _rare_products(self, rows: Rows, packed: Packed, columns: Columns) -> Array:
        entries = len(rows) * len(columns.packed.terms)
        if len(self._rare) < entries:
            self._rare = self.allocate(entries)
        out = self._rare[:entries].reshape(len(rows), -1)
        self.team.run(2 * entries, rare_products, packed.rare, columns.packed.rare, out)
        if self._formula.differences:
            assert isinstance(rows.samples, Sparse)
            sources, width = (_source(rows), _source(columns.source)), rows.samples.width
            self.team.run(4 * entries, to_distances, *sources, width, self._gamma, out)
        return out


def _dear_square(rows: Rows, columns: Rows) -> bool:
    samples = rows.samples
    dear = isinstance(samples, Dense) and samples.entry_cycles >= _MIRRORED_CYCLES
    return dear and samples is columns.samples and np.array_equal(rows.index, columns.index)


def _source(rows: Rows) -> Source:
    samples = rows.samples
    assert isinstance(samples, Sparse)
    return rows.index, samples.starts, samples.features, samples.values, samples.norms
