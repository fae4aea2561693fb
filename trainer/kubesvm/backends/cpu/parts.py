"""SMO on many small problems in one call, so that none of them pays for the interpreter."""

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.base import PADDING, padded
from kubesvm.backends.cpu.packing import aligned
from kubesvm.backends.cpu.smo import smo
from kubesvm.jit import compiled
from kubesvm.model.dual import Dual


def solve_parts(
    table: Array, places: Indices, dual: Dual, beta: Vector, tolerance: float, steps: int
) -> Vector:
    """As `Device.solve_parts`."""
    starts = dual.parts.searchsorted(np.arange(dual.part_count + 1))
    size, sums = padded(int(np.diff(starts).max())), np.empty(len(beta))
    room = aligned(size * size, np.float64), aligned((2 + 2 * dual.group_count) * size, np.float64)
    problems = starts, dual.linear, dual.lower, dual.upper, dual.groups
    _solve_parts(table, places, problems, dual.group_count, beta, tolerance, steps, *room, sums)
    return sums


@compiled
def _solve_parts(
    table: Array,
    places: Indices,
    problems: tuple[Indices, Vector, Vector, Vector, Indices],
    group_count: int,
    beta: Vector,
    tolerance: float,
    steps: int,
    block_room: Vector,
    scratch_room: Vector,
    sums: Vector,
) -> None:
    starts, linear, lower, upper, groups = problems
    for part in range(len(starts) - 1):
        first, last = starts[part], starts[part + 1]
        count, own, gradient = last - first, beta[first:last], sums[first:last]
        size = (count + PADDING - 1) // PADDING * PADDING
        block = block_room[: count * size].reshape(count, size)
        for i in range(count):
            for j in range(size):
                block[i, j] = table[places[first + i], places[first + j]] if j < count else 0.0
        for solved in range(2):
            for j in range(count):
                gradient[j] = 0.0 if solved else linear[first + j]
            for i in range(count):
                if own[i] != 0:
                    for j in range(count):
                        gradient[j] += own[i] * block[i, j]
            if not solved:
                scratch = scratch_room[: (2 + 2 * group_count) * size].reshape(-1, size)
                box = lower[first:last], upper[first:last], groups[first:last]
                smo(block, gradient, own, box[0], box[1], box[2], tolerance, steps, scratch)
