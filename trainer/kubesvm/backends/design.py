"""Samples as a matrix X that weights are multiplied by, on the CPU. No kernel value is formed."""

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.base import Device
from kubesvm.backends.cpu import coordinates, newton, products, squares, stages
from kubesvm.backends.cpu.device import CpuDevice
from kubesvm.backends.cpu.memory import aligned
from kubesvm.backends.cpu.newton import System as System
from kubesvm.backends.cpu.rowwise import Data
from kubesvm.backends.cpu.stages import variables_of as variables_of
from kubesvm.backends.samples import Dense, Samples, Sparse
from kubesvm.model.coarse import coarse_columns

BETA, GROUPS, STATE = coordinates.BETA, coordinates.GROUPS, newton.STATE
_MOST_SQUARES = 2**26  # values, for all threads


def table_of(rows: Indices, groups: Indices, *columns: Vector) -> Array:
    """Return variables as `descend` takes them, given the columns that `cpu.coordinates.tabulate` names."""
    table = aligned(len(rows) * coordinates.FIELDS, np.dtype(float)).reshape(-1, coordinates.FIELDS)
    coordinates.tabulate(rows, groups, columns, table)
    return table


class Design:
    """Its methods take rows of `samples`, which must exist. Sums are in float64."""

    def __init__(self, samples: Samples, device: Device) -> None:
        assert isinstance(device, CpuDevice)
        self.samples, self._device, self._team = samples, device, device.team
        self.data: Data
        if isinstance(samples, Dense):
            self.data, self.width = samples.matrix, len(samples.centre)
            entries, cycles = self.width, 0.25
        else:
            self.data, self.width = (samples.starts, samples.features, samples.values), samples.width
            entries, cycles = len(samples.features) // max(1, len(samples.norms)), 1.5
        self.row_cycles = 15 + cycles * entries
        """Roughly what a sample's product with a vector costs a core."""
        self.square_cycles = self.row_cycles + entries**2 * (0.045 if isinstance(samples, Dense) else 1)
        """The same, for its outer product."""

    def centred(self, rows: Indices) -> tuple["Design", Vector, Vector]:
        """Return some rows with the median taken from coarse features, and each feature's median and reach.

        Those are 0 for other features. A sparse one that some rows lack is left where it is.
        """
        samples, (centre, reach) = self.samples, np.zeros((2, self.width))
        if isinstance(samples, Dense):
            matrix = samples.matrix[rows].astype(float, copy=False)
        else:
            starts, features, entries = samples.lists(rows)
            matrix = sparse.csr_array((entries, features, starts), (len(rows), self.width))
        columns, values = coarse_columns(matrix)
        centre[columns] = np.median(values, axis=0) * (isinstance(samples, Dense) | values.all(axis=0))
        reach[columns] = np.abs(values).max(axis=0)
        if isinstance(samples, Dense):
            matrix -= centre
            return Design(Dense.of(matrix, samples.centre), self._device), centre, reach
        moved = Sparse.of(starts, features, entries - centre[features], self.width, samples.frequent)
        return Design(moved, self._device), centre, reach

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
        total: Vector = (parts.sum(axis=0) if len(parts) > 1 else parts[0])[: self.width]
        return total

    def square_room(self, groups: int) -> Array:
        """Return a matrix for each thread of `add_squares`, and one more. Unused ones take no memory."""
        size = self.width + groups
        return squares.square_room(min(self._team.size, max(1, _MOST_SQUARES // size**2)) + 1, size)

    def add_squares(self, rows: Indices, places: Indices, factors: Vector, room: Array) -> None:
        """Add to the first matrix of `room`, as `cpu.squares.add_squares` does."""
        cycles = len(rows) * self.square_cycles
        parts = room[: min(len(room) - 1, self._parts(cycles, room[0].size))]
        self._team.run(
            cycles * (len(parts) > 1), squares.add_squares, self.data, rows, places, factors, parts
        )
        for part in parts[1:]:
            parts[0] += part
            part.fill(0)

    def newton_steps(
        self, variables: stages.Variables, system: System, state: Vector, aim: float, most: int, small: bool
    ) -> tuple[int, float]:
        if small and isinstance(self.samples, Dense):
            return newton.compiled_steps(self.data, variables, system, state, aim, most)
        return newton.newton_steps(self, variables, system, state, aim, most)

    def descend(
        self, table: Array, live: Indices, weights: Array, state: Array, rule: Vector, seed: int
    ) -> tuple[int, int]:
        return coordinates.descend(self.data, table, live, weights, state, rule, seed)

    def _parts(self, cycles: float, size: int) -> int:
        return max(1, min(self._team.size, int(cycles / (20 * size))))
