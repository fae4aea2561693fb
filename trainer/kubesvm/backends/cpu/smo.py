"""Second-order SMO on a working set (Fan, Chen and Lin, 2005)."""

from collections.abc import Callable
from typing import Any

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.cpu.simd import (
    REGISTER,
    fma,
    lanes,
    largest,
    load,
    maximum,
    pointer,
    store,
    tag_of,
    tagged,
    zeros,
)
from kubesvm.backends.cpu.team import Work, claim
from kubesvm.jit import compiled, inlined

_BYTES = 2 * REGISTER
_FAR = 1e30


@inlined
def _descend(score: Any, step: float, row_i: Any, row_j: Any, bar: Any, size: int) -> int:
    """Subtract `step · (row_i − row_j)` from the scores. Return the highest-scoring variable not barred."""
    best = zeros(score, _BYTES) - 2 * _FAR
    for t in range(0, size, lanes(best)):
        new = fma(load(row_j + t, _BYTES) - load(row_i + t, _BYTES), step, load(score + t, _BYTES))
        store(score + t, new)
        best = maximum(best, tagged(new - load(bar + t, _BYTES), t))
    i: int = tag_of(largest(best))
    return i


@inlined
def _partner(
    score: Any, top: float, row: Any, half: Any, own: float, bar: Any, floor: float, size: int
) -> Any:
    """Return the variable whose fall, against a rise of score `top`, gains most; and the worst violation."""
    best = worst = zeros(score, _BYTES)
    for t in range(0, size, lanes(best)):
        violation = maximum(top - load(score + t, _BYTES) - load(bar + t, _BYTES), 0.0)
        curvature = maximum(load(half + t, _BYTES) + own - load(row + t, _BYTES), floor)
        worst = maximum(worst, violation)
        best = maximum(best, tagged(violation * violation / curvature, t))
    return tag_of(largest(best)), largest(worst)


def stepper(row_of: Callable[[Any, int, int], Any]) -> Callable[..., float]:
    """Return the steps of `smo`, over the rows that `row_of(source, variable, one still in use)` points to.

    The second row of their `scratch` arrives as the diagonal. The first is left as minus the new gradient.
    """

    @inlined
    def steps(
        source: Any, gradient: Any, beta: Vector, box: Any, tolerance: float, limit: int, scratch: Array
    ) -> float:
        lower, upper, groups = box
        count, size, group_count = len(beta), scratch.shape[1], len(scratch) // 2 - 1
        score, half, bars = pointer(scratch), pointer(scratch) + size, pointer(scratch) + 2 * size
        for t in range(count, size):
            score[t] = half[t] = 0
        for t in range(2 * group_count * size):
            bars[t] = _FAR
        floor = 1e-30
        for t in range(count):
            score[t], half[t] = -gradient[t], half[t] / 2
            floor = max(floor, 1e-12 * abs(half[t]))
            bars[2 * groups[t] * size + t] = 0 if beta[t] < upper[t] else _FAR
            bars[(2 * groups[t] + 1) * size + t] = 0 if beta[t] > lower[t] else _FAR

        change, step, group, settled = 0.0, 0.0, 0, 0
        row_i = row_j = half
        for _ in range(limit):
            group = group + 1 if group + 1 < group_count else 0
            no_rise, no_fall = bars + 2 * group * size, bars + (2 * group + 1) * size
            i, step = min(_descend(score, step, row_i, row_j, no_rise, size), count - 1), 0.0
            j, worst = i, 0.0
            if no_rise[i] == 0:
                row_i = row_of(source, i, i)
                j, worst = _partner(score, score[i], row_i, half, half[i], no_fall, floor, size)
            if not (worst >= tolerance and j < count and no_fall[j] == 0 and score[i] > score[j]):
                settled += 1
                if settled == group_count:
                    break
                continue
            settled, row_j = 0, row_of(source, j, i)
            violation, curvature = score[i] - score[j], 2.0 * half[i] + 2.0 * half[j] - 2.0 * row_i[j]
            room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
            step = min(room_i, room_j)
            if curvature * step > violation:
                step = violation / curvature
            beta[i] = upper[i] if step == room_i else min(beta[i] + step, upper[i])
            beta[j] = lower[j] if step == room_j else max(beta[j] - step, lower[j])
            for t in (i, j):
                no_rise[t] = 0 if beta[t] < upper[t] else _FAR
                no_fall[t] = 0 if beta[t] > lower[t] else _FAR
            change += step * (0.5 * step * curvature - violation)
        _descend(score, step, row_i, row_j, bars, size)
        return change

    return steps


@inlined
def _stored_row(block: tuple[Any, int], variable: int, _: int) -> Any:
    return block[0] + variable * block[1]


_steps = stepper(_stored_row)


@inlined
def smo(
    block: Array,
    gradient: Vector,
    beta: Vector,
    lower: Vector,
    upper: Vector,
    groups: Indices,
    tolerance: float,
    limit: int,
    scratch: Array,
) -> float:
    """Improve `beta` in place for at most `limit` steps, and return the change in the objective.

    `gradient` is centred in each group. `scratch` has the block's dtype and width, and two rows more than
    twice the groups. Groups take turns.
    """
    for t in range(len(beta)):
        scratch[1, t] = block[t, t]
    rows = pointer(block), block.shape[1]
    return _steps(rows, gradient, beta, (lower, upper, groups), tolerance, limit, scratch)


@compiled
def run_smo(work: Work, arguments: Any, change: Vector) -> None:
    """As one chunk of a team's work."""
    if claim(work) == 0:
        change[0] = smo(*arguments)
