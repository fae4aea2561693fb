"""A pass of stochastic gradient descent over standardised rows.

The penalty and the average touch every weight, so they are settled only now and then: when the rows since the
last time have cost more than that does. A sparse row thus costs, in all, a multiple of its non-zeros.
"""

from typing import Any, NamedTuple

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.cpu.losses import Goal, damped, miss
from kubesvm.backends.cpu.simd import pointer, prefetch
from kubesvm.backends.cpu.standard import (
    Batch,
    Desk,
    Lens,
    Row,
    Weights,
    desk_of,
    evaluate,
    fetch,
    move,
    read,
)
from kubesvm.jit import compiled, inlined

STEPS, SETTLED, OWED, WORK = range(4)
"""Places on the clock: steps in all; those at the last settling; the rates and entries summed since then."""
RECENCY = 4
"""The first t steps have a share of the average that grows as t to this power."""
_MOST_SHRINKAGE, _AHEAD = 0.25, 6
_LONGEST = 1e30  # squared length of a row, so that float32 holds whatever is made of it


class Pace(NamedTuple):
    rate: float
    offset: float
    batch_size: int
    unit: float
    """The mean weight of a row."""


class State(NamedTuple):
    weights: Weights
    average: Weights
    head_penalties: Array
    penalty: float
    """That of a feature of the tail is this times the square of its scale."""
    steepest: float
    """The largest penalty."""
    clock: Vector


@compiled
def shuffled(count: int, seed: int) -> Indices:
    order, state = np.empty(count, np.int64), np.uint64(seed)
    for k in range(count):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((state >> np.uint64(32)) * np.uint64(k + 1)) >> np.uint64(32)
        order[k] = order[other]
        order[other] = k
    return order


@inlined
def _blend(weights: Array, average: Array, at: int, kept: Any, share: float) -> None:
    """The average takes a weight half-way through its shrinking, as the steps saw it."""
    w, mean = pointer(weights), pointer(average)
    before = w[at]
    after = before * np.float32(kept)
    w[at] = after if abs(after) > np.float32(1e-30) else np.float32(0)  # denormal numbers are slow
    mean[at] += np.float32(share) * ((before + after) * np.float32(0.5) - mean[at])


@compiled
def settle(state: State, tail_scales: Vector) -> None:
    """Shrink the weights by the penalty that they owe, and add them to the average."""
    clock, weights, average = state.clock, state.weights, state.average
    if clock[STEPS] == clock[SETTLED]:
        return
    owed, share = np.float32(clock[OWED]), 1 - (clock[SETTLED] / clock[STEPS]) ** RECENCY
    (functions, width), (features, stride) = weights.head.shape, weights.tail.shape
    one, penalties, scales = np.float32(1), pointer(state.head_penalties), pointer(tail_scales)
    for function in range(functions):
        for k in range(width):
            _blend(weights.head, average.head, function * width + k, one / (one + owed * penalties[k]), share)
    for k in range(stride):
        _blend(weights.tail, average.tail, k, 1.0, share)
    due = clock[OWED] * state.penalty
    if stride == 1:
        for k in range(1, features):
            _blend(weights.tail, average.tail, k, one / np.float32(1 + due * scales[k] ** 2), share)
    else:
        for feature in range(1, features):
            kept = 1 / (1 + due * scales[feature] ** 2)
            for k in range(stride):
                _blend(weights.tail, average.tail, feature * stride + k, kept, share)
    clock[SETTLED], clock[OWED], clock[WORK] = clock[STEPS], 0, 0


@inlined
def _factors(
    goal: Goal, values: Any, functions: int, target: float, rate: float, norm: float, part: float
) -> float:
    """Replace each function's value with its step's factor. Return their cost."""
    summed = 0.0
    for function in range(functions):
        cost, pull = miss(goal, function, values[function], target)
        values[function] = 0
        if cost > 0 and norm > 0:
            values[function] = part * pull * damped(goal.loss, rate, cost, pull * pull * norm)
        summed += cost
    return summed


@inlined
def _step_list(desk: Desk, goal: Goal, index: int, target: float, rate: float) -> float:
    """Step by a row that has no head, for one function, where the row lies. Return the cost, or NaN."""
    first, last, features, given = desk.starts[index], desk.starts[index + 1], desk.features, desk.given
    weights, scales, constant = desk.tail_weights + 1, desk.tail_scales + 1, desk.tail_scales[0]
    value, norm = constant * weights[-1], constant * constant
    for k in range(first, last):
        entry = given[k] * scales[features[k]]
        value, norm = value + entry * weights[features[k]], norm + entry * entry
    if not norm < _LONGEST:
        return np.nan
    cost, pull = miss(goal, 0, value, target)
    if cost > 0 and norm > 0:
        step = pull * damped(goal.loss, rate, cost, pull * pull * norm)
        weights[-1] += step * constant
        for k in range(first, last):
            weights[features[k]] += np.float32(step * given[k] * scales[features[k]])
    return cost


@compiled
def descend(
    batch: Batch,
    targets: Vector,
    shares: Vector,
    order: Indices,
    goal: Goal,
    pace: Pace,
    lens: Lens,
    state: State,
    row: Row,
    table: Array,
) -> float:
    """Step through the rows in `order`. Return their summed cost, or NaN at one that is huge or not finite.

    A step is the mean of its rows' `damped` steps, so no rate can make it diverge. The `table` has room for
    the values of a step's rows.
    """
    desk, clock, rows = desk_of(batch, lens, state.weights, row), pointer(state.clock), pointer(order)
    wanted, weights, factors, last = pointer(targets), pointer(shares), pointer(table), len(order) - 1
    worth_settling = 64 * desk.width + 4 * len(state.weights.tail) + 256
    size, part, per_unit, steepest = pace.batch_size, 1 / pace.batch_size, 1 / pace.unit, state.steepest
    plain = size == 1 and desk.stride == 1 and desk.width == 0
    steps, owed, work, summed, held, moving = clock[STEPS], clock[OWED], int(clock[WORK]), 0.0, 0, False
    for k in range(len(order)):
        index, soon = rows[k], rows[min(k + _AHEAD, last)]
        fetch(desk, soon, rows[min(k + 2 * _AHEAD, last)])
        prefetch(wanted + soon)
        prefetch(weights + soon)
        rate = pace.rate * weights[index] * per_unit / (steps + 1 + pace.offset)
        owed += part * rate
        if plain:
            summed += weights[index] * _step_list(desk, goal, index, wanted[index], rate)
            steps, work = steps + 1, work + 1 + desk.starts[index + 1] - desk.starts[index]
        else:
            count, norm = read(desk, index)
            if not norm < _LONGEST:
                return np.nan
            values = factors + held * desk.stride
            evaluate(desk, count, values)
            cost = _factors(goal, values, desk.functions, wanted[index], rate, norm, part)
            summed, work, held, moving = (
                summed + weights[index] * cost,
                work + count + desk.width,
                held + 1,
                moving or cost > 0,
            )
            if held < size and k < last:
                continue
            for back in range(held * moving):
                count = read(desk, rows[k - back])[0] if back else count
                move(desk, count, factors + (held - 1 - back) * desk.stride)
            steps, held, moving = steps + held * part, 0, False
        if owed * steepest > _MOST_SHRINKAGE or (work > worth_settling and steps > 1.001 * clock[SETTLED]):
            clock[STEPS], clock[OWED], owed, work = steps, owed, 0.0, 0
            settle(state, lens.tail_scales)
    clock[STEPS], clock[OWED], clock[WORK] = steps, owed, work
    return summed
