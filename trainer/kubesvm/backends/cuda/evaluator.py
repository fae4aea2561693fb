"""`base.Evaluator` on the GPU: products from cuBLAS or our own kernels, and one kernel for all the rest."""

import math
from typing import Any, NamedTuple

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.base import Mixture, Multiplier, Stored, Subproblem
from kubesvm.backends.cpu.inner import solve_block
from kubesvm.backends.cpu.team import Team
from kubesvm.backends.cuda import gpu, kernels
from kubesvm.backends.cuda.gradient import CudaGradient
from kubesvm.backends.cuda.packing import Lists, as_lists, pack_dense, pack_lists, row_bytes, width_of
from kubesvm.backends.cuda.smo import MOST_VARIABLES, solve_by_smo
from kubesvm.backends.formula import EXPONENTIAL, TANH, formula
from kubesvm.backends.precision import Arithmetic
from kubesvm.backends.samples import Rows, Samples
from kubesvm.backends.variables import Variables
from kubesvm.model.kernel import Kernel

_ROWS_A_SWEEP = 1024
_NATURAL = {EXPONENTIAL: math.log(2), TANH: math.log(2) / 2}  # from a formula's argument to the function's


class Columns(NamedTuple):
    source: Rows
    packed: Any
    """A dense matrix, or `Lists`."""
    terms: Stored

    @property
    def divisible(self) -> bool:
        return True

    def between(self, first: int, last: int) -> "Columns":
        packed = (
            self.packed.between(first, last) if isinstance(self.packed, Lists) else self.packed[first:last]
        )
        return Columns(self.source[first:last], packed, self.terms[first:last])


class _Resident(NamedTuple):
    """Dense samples that are on the GPU already, and need not cross the bus again."""

    samples: Samples
    packed: Stored
    places: Indices
    """Each sample's row of `packed`, or −1."""


class CudaEvaluator:
    """No passing array is larger than `scratch` bytes, unless a single sample makes it so."""

    def __init__(self, kernel: Kernel, arithmetic: Arithmetic, scratch: int, team: Team) -> None:
        self.dtype, self._scratch, self._team = np.dtype(arithmetic.precision), scratch, team
        base = formula(kernel, arithmetic.differences, arithmetic.near_one)
        factor = _NATURAL.get(base.kind, 1.0)
        self._formula = base._replace(
            scale=factor * base.scale, norm_weight=factor * base.norm_weight, constant=factor * base.constant
        )
        self.offset = base.offset
        self._resident: _Resident | None = None

    def allocate(self, count: int) -> Stored:
        return gpu.zeros(count, self.dtype)

    def upload(self, array: Array | Stored) -> Stored:
        return gpu.upload(array)

    def download(self, array: Stored) -> Array:
        return gpu.download(array)

    def hold(self, variables: Variables) -> CudaGradient:
        return CudaGradient(variables)

    def columns(self, samples: Rows) -> Columns:
        columns, resident = self._columns(samples), self._resident
        if not isinstance(columns.packed, Lists) and (
            resident is None or len(samples) > len(resident.packed)
        ):
            places = np.full(len(samples.samples.norms), -1)
            places[samples.index] = np.arange(len(samples))
            self._resident = _Resident(samples.samples, columns.packed, places)
        return columns

    def add(
        self,
        rows: Rows,
        weights: Vector,
        columns: Columns,
        sums: Stored,
        table: Stored | None = None,
        slots: Indices | None = None,
    ) -> None:
        shape, size, real = self._formula, len(columns.source), self.dtype.type
        if size == 0 or len(rows) == 0:
            return
        rule = shape.kind, shape.degree, bool(shape.offset), real(shape.scale), real(1)
        step = min(_ROWS_A_SWEEP, self._fitting(width_of(rows.samples) * self.dtype.itemsize))
        for first in range(0, len(rows), step):
            part = slice(first, first + step)
            some, packed = weights[part], self._rows(rows[part])
            terms, own = (
                gpu.upload(shape.terms(rows[part], len(some), self.dtype)),
                gpu.upload(some.astype(self.dtype)),
            )
            keep = gpu.upload(np.full(len(some), -1) if slots is None else slots[part])
            span, runs = self._fitting(len(some) * self.dtype.itemsize), -(-len(some) // kernels.RUN)
            for start in range(0, size, span):
                end = min(size, start + span)
                tile = columns.between(start, end)
                products, parts = (
                    self._products(packed, len(some), tile),
                    gpu.empty((runs, end - start), self.dtype),
                )
                target = products if table is None else table[:, start:end]
                gpu.launch(
                    kernels.finish,
                    end - start,
                    runs,
                    products,
                    terms,
                    tile.terms,
                    own,
                    keep,
                    target,
                    parts,
                    *rule,
                )
                self._collect(parts, some, sums[start:end])
        gpu.synchronise()  # so that the time is charged to the right phase

    def add_stored(self, table: Stored, slots: Indices, weights: Vector, sums: Stored) -> None:
        step = kernels.RUN * self._fitting(len(sums) * self.dtype.itemsize)
        for first in range(0, len(slots), step):
            some = weights[first : first + step]
            parts = gpu.empty((-(-len(some) // kernels.RUN), len(sums)), self.dtype)
            arguments = table, slots[first : first + step], some.astype(self.dtype), parts
            gpu.launch(kernels.sum_stored, len(sums), len(parts), *arguments)
            self._collect(parts, some, sums)
        gpu.synchronise()

    def expand(self, rows: Rows, weights: Vector, samples: Rows) -> Vector:
        sums = gpu.zeros(len(samples), np.float64)
        for part in self._parts(samples):
            self.add(rows, weights, self._columns(samples[part]), sums[part])
        return gpu.download(sums)

    def combine(self, table: Stored, mixture: Mixture, sums: Stored) -> None:
        weights = np.zeros((len(mixture.targets), len(table)), self.dtype)
        weights[np.repeat(np.arange(len(weights)), np.diff(mixture.starts)), mixture.slots] = mixture.weights
        offsets = gpu.upload(self._formula.offset * mixture.totals[:, None])
        sums[gpu.upload(mixture.targets)] += gpu.upload(weights).dot(table) + offsets

    def tabulate(self, rows: Rows, columns: Rows, table: Stored) -> None:
        weights, slots, unused = (
            np.zeros(len(rows)),
            np.arange(len(rows)),
            gpu.zeros(len(columns), np.float64),
        )
        for part in self._parts(columns):
            self.add(rows, weights, self._columns(columns[part]), unused, table[:, part], slots)

    def cut(
        self, wide: Stored, sources: Indices, places: Indices, table: Stored, slots: Indices, first: int
    ) -> None:
        gpu.launch(
            kernels.cut, table.shape[1] - first, len(slots), wide, sources, places, table[:, first:], slots
        )

    def mirror(self, block: Stored, fresh: Indices, known: Indices) -> None:
        gpu.launch(kernels.mirror, len(known), len(fresh), block, fresh, known)

    def solve(self, block: Stored, problem: Subproblem, shared: Multiplier | None) -> tuple[Vector, float]:
        if problem.method == "smo" and len(problem.beta) <= MOST_VARIABLES:
            return solve_by_smo(block, problem)
        return solve_block(gpu.download(block), problem, self._team, shared)

    def _fitting(self, item_bytes: float) -> int:
        return max(1, int(self._scratch / max(1, item_bytes)))

    def _parts(self, samples: Rows) -> list[slice]:
        step = self._fitting(row_bytes(samples.samples, self._formula.differences, self.dtype.itemsize))
        return [slice(first, first + step) for first in range(0, len(samples), step)]

    def _columns(self, samples: Rows) -> Columns:
        listed = as_lists(samples.samples, self._formula.differences)
        packed = pack_lists(samples, self.dtype) if listed else self._dense(samples)
        return Columns(samples, packed, gpu.upload(self._formula.terms(samples, len(samples), self.dtype)))

    def _rows(self, rows: Rows) -> Any:
        if not as_lists(rows.samples, self._formula.differences):
            return self._dense(rows)
        if self._formula.differences:
            return pack_lists(rows, self.dtype)
        return pack_dense(rows, self.dtype, self._scratch, transposed=True)

    def _dense(self, rows: Rows) -> Stored:
        if (resident := self._resident) and resident.samples is rows.samples:
            places = resident.places[rows.index]
            if (places >= 0).all():
                return resident.packed[gpu.upload(places)]
        return pack_dense(rows, self.dtype, self._scratch)

    def _products(self, rows: Any, count: int, columns: Columns) -> Stored:
        """Return the dot products or the squared distances."""
        packed, width, zero = columns.packed, len(columns.source), self.dtype.type(0)
        if not (isinstance(packed, Lists) or self._formula.differences):
            return rows.dot(packed.T)
        out = gpu.empty((count, width), self.dtype)
        if not isinstance(packed, Lists):
            gpu.launch(kernels.dense_distances, width, count, rows, packed, out, zero)
        elif self._formula.differences:
            gpu.launch(kernels.sparse_distances, width, count, *rows, *packed, out, zero)
        else:
            gpu.launch(kernels.sparse_products, count, width, rows, *packed, out, zero)
        return out

    def _collect(self, parts: Stored, weights: Vector, sums: Stored) -> None:
        gpu.launch(
            kernels.collect, parts.shape[1], 1, parts, np.float64(self._formula.offset * weights.sum()), sums
        )
