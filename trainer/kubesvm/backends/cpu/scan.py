"""One pass over a shard's variables for those that most violate optimality."""

from typing import Any

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.base import padded
from kubesvm.backends.cpu.packing import aligned
from kubesvm.backends.cpu.simd import pointer
from kubesvm.backends.cpu.team import Team, Work, claim
from kubesvm.backends.variables import Variables, in_play
from kubesvm.jit import compiled, inlined

_SCAN_PART = 24_000  # variables worth a thread


class CpuGradient:
    def __init__(self, variables: Variables, team: Team) -> None:
        self._variables, self._team, count = variables, team, len(variables.rows)
        self.sums = aligned(padded(count), np.float64)
        self.sums[:count], self.sums[count:] = variables.sums[:count], 0
        variables.sums = self.sums

    def candidates(self, kept: Indices, count: int, among: slice) -> tuple[Vector, Indices]:
        variables = self._variables
        state = variables.column[among], variables.linear[among], variables.freedom[among]
        shape = min(self._team.size, len(state[0]) // _SCAN_PART + 1), 2 * variables.group_count, count
        scores, found = np.empty(shape), np.zeros(shape, np.int64)
        freedom, variables.freedom[kept] = variables.freedom[kept], 0
        self._team.run(4 * len(variables) * (shape[0] > 1), scan, self.sums, *state, scores, found)
        variables.freedom[kept] = freedom
        found += among.start
        return scores.swapaxes(0, 1).reshape(shape[1], -1), found.swapaxes(0, 1).reshape(shape[1], -1)

    def live(self, rise_below: Vector, fall_above: Vector) -> Indices:
        variables = self._variables
        group = variables.group if variables.group_count > 1 else 0
        return np.flatnonzero(
            in_play(variables.gradient(), variables.freedom, rise_below[group], fall_above[group])
        )


@inlined
def _replace_least(scores: Any, variables: Any, size: int, score: float, variable: int) -> float:
    """Put a variable in the place of the root of a min-heap, and return the new root's score."""
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += scores[min(child + 1, size - 1)] < scores[child]
        if scores[child] >= score:
            break
        scores[at], variables[at], at = scores[child], variables[child], child
    scores[at], variables[at] = score, variable
    least: float = scores[0]
    return least


@compiled
def scan(
    work: Work, sums: Vector, column: Indices, linear: Vector, freedom: Array, scores: Vector, found: Indices
) -> None:
    """Fill `scores` and `found`, both [part][queue][place], with each part's best variables in each queue.

    Bit k of `freedom` puts a variable in queue k. An even queue ranks by −gradient, and an odd one by
    gradient. Places that stay empty have a score of −∞.
    """
    parts, queues, size = scores.shape
    kernel_part, place, linear_part, bits = pointer(sums), pointer(column), pointer(linear), pointer(freedom)
    while True:
        part = claim(work)
        if part >= parts:
            return
        for queue in range(0, queues, 2):
            heap = (part * queues + queue) * size
            rise_scores, rise_found = pointer(scores) + heap, pointer(found) + heap
            for k in range(2 * size):
                rise_scores[k] = -np.inf
            rise_from = fall_from = -np.inf
            for v in range(len(linear) * part // parts, len(linear) * (part + 1) // parts):
                gradient, free = kernel_part[place[v]] + linear_part[v], bits[v] >> queue
                if (-gradient > rise_from) & free & 1:
                    rise_from = _replace_least(rise_scores, rise_found, size, -gradient, v)
                if (gradient > fall_from) & (free >> 1) & 1:
                    fall_from = _replace_least(rise_scores + size, rise_found + size, size, gradient, v)
