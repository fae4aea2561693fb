"""Samples as a matrix X that weights are multiplied by, on the CPU. No kernel value is formed."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.base import Device
from kubesvm.backends.cpu import coordinates, products
from kubesvm.backends.cpu.device import CpuDevice
from kubesvm.backends.cpu.packing import aligned
from kubesvm.backends.cpu.rowwise import Data
from kubesvm.backends.samples import Dense, Samples

BETA, GROUPS = coordinates.BETA, coordinates.GROUPS
_BLOCK_VALUES, _WORTH_THREADS = 2**19, 3e7  # the second is in cycles


def table_of(*columns: Array) -> Array:
    """Return variables as `descend` takes them, given the columns that `cpu.coordinates` names."""
    table = aligned(len(columns[0]) * coordinates.FIELDS, np.dtype(float)).reshape(-1, coordinates.FIELDS)
    return np.stack(columns, axis=1, out=table)


class Design:
    """Its methods take rows of `samples`, which must exist. Sums are in float64."""

    def __init__(self, samples: Samples, device: Device) -> None:
        assert isinstance(device, CpuDevice)
        self.samples, self._team = samples, device.team
        self.data: Data
        if isinstance(samples, Dense):
            self.data, self.width = samples.matrix, len(samples.centre)
            entries, cycles = self.width, 0.25
        else:
            self.data, self.width = (samples.starts, samples.features, samples.values), samples.width
            entries, cycles = len(samples.features) // max(1, len(samples.norms)), 1.5
        self.row_cycles = 15 + cycles * entries
        """Roughly what a sample's product with a vector costs a core."""
        self.square_cycles = self.row_cycles + entries**2 * (0.06 if isinstance(samples, Dense) else 1)
        """The same, for its outer product."""

    def times(self, rows: Indices, weights: Vector) -> Vector:
        """Return `X[rows] @ weights`."""
        out = np.empty(len(rows))
        self._team.run(len(rows) * self.row_cycles, products.times, self.data, rows, weights, out)
        return out

    def combined(self, rows: Indices, factors: Vector) -> Vector:
        """Return `factors @ X[rows]`."""
        cycles = len(rows) * self.row_cycles
        parts = np.zeros((self._parts(cycles, self.width), self.width + 8))  # no two share a cache line
        self._team.run(cycles, products.combine, self.data, rows, factors, parts)
        total: Vector = parts.sum(axis=0)[: self.width]
        return total

    def squares(self, rows: Indices, factors: Vector) -> Array:
        """Return `X[rows].T @ diag(factors) @ X[rows]`. No factor may be negative."""
        width, cycles = self.width, len(rows) * self.square_cycles
        count = self._parts(cycles, width**2)
        if not isinstance(self.samples, Dense):
            parts = np.zeros((count, width, width))
            self._team.run(cycles, products.squares, self.data, rows, factors, parts)
            half = parts.sum(axis=0)
            return np.asarray(half + half.T)
        matrix, step = self.samples.matrix, max(width, _BLOCK_VALUES // width)

        def part(rows: Indices, factors: Vector) -> Array:
            total = np.zeros((width, width))
            for first in range(0, len(rows), step):
                block = matrix.take(rows[first : first + step], axis=0).astype(float, copy=False)
                block *= np.sqrt(factors[first : first + step, None])
                total += block.T @ block
            return total

        if count == 1 or cycles < _WORTH_THREADS:
            return part(rows, factors)
        with ThreadPoolExecutor(count) as pool:
            return np.asarray(
                sum(pool.map(part, np.array_split(rows, count), np.array_split(factors, count)))
            )

    def descend(
        self, table: Array, live: Indices, weights: Array, state: Vector, rule: Vector, seed: int
    ) -> int:
        return coordinates.descend(self.data, table, live, weights, state, rule, seed)

    def _parts(self, cycles: float, size: int) -> int:
        return max(1, min(self._team.size, int(cycles / (20 * size))))
