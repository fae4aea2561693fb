"""One pass over a shard's variables for those that most violate optimality."""

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.base import padded
from kubesvm.backends.cpu.memory import aligned
from kubesvm.backends.cpu.simd import pointer, stack_buffer
from kubesvm.backends.cpu.team import Team, Work, claim
from kubesvm.backends.variables import Variables, in_play
from kubesvm.jit import compiled

_SCAN_PART = 40_000  # variables worth a thread
_PLACES = 4  # for each variable that is wanted, so that few of the best have to share one
_RUN = 256


class CpuGradient:
    def __init__(self, variables: Variables, team: Team) -> None:
        self._variables, self._team, count = variables, team, len(variables.rows)
        self.sums = aligned(padded(count), np.float64)
        self.sums[:count], self.sums[count:] = variables.sums[:count], 0
        variables.sums = self.sums

    def candidates(self, kept: Indices, count: int, among: slice) -> tuple[Vector, Indices]:
        variables = self._variables
        state = variables.column[among], variables.linear[among], variables.freedom[among]
        size = max(1, min(_PLACES * count + 1, len(state[0])))  # odd, as the data may have a period
        shape = min(self._team.size, len(state[0]) // _SCAN_PART + 1), 2 * variables.group_count, size
        scores, found = np.empty(shape), np.empty(shape, np.int64)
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


@compiled
def scan(
    work: Work, sums: Vector, column: Indices, linear: Vector, freedom: Array, scores: Vector, found: Indices
) -> None:
    """Fill `scores` and `found`, both [part][queue][place]. A part's variables are dealt among the places.

    Each place keeps its best, which takes no branch. Bit k of `freedom` puts a variable in queue k. An even
    queue ranks by −gradient, and an odd one by gradient. Places that stay empty have a score of −∞.
    """
    parts, queues, size = scores.shape
    gradient = stack_buffer(pointer(sums), _RUN)
    while True:
        part = claim(work)
        if part >= parts:
            return
        first, end = len(linear) * part // parts, len(linear) * (part + 1) // parts
        best, which = pointer(scores) + part * queues * size, pointer(found) + part * queues * size
        for k in range(queues * size):
            best[k], which[k] = -np.inf, 0
        at = 0
        while first < end:
            count = min(_RUN, end - first, size - at)
            places, terms, bits = pointer(column) + first, pointer(linear) + first, pointer(freedom) + first
            for k in range(count):
                gradient[k] = pointer(sums)[places[k]] + terms[k]
            for queue in range(queues):
                sign, bit = 2.0 * (queue & 1) - 1, 1 << queue
                own, holder = best + (queue * size + at), which + (queue * size + at)
                for k in range(count):
                    score = sign * gradient[k] if bits[k] & bit else -np.inf
                    holder[k] += (first + k - holder[k]) * (score > own[k])
                    own[k] = max(score, own[k])
            first, at = first + count, (at + count) % size
