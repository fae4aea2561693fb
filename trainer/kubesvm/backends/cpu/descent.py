"""A pass of stochastic gradient descent over standardised rows, one at a time."""

from typing import Any

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.cpu.losses import Goal, damped, miss
from kubesvm.backends.cpu.settling import (
    AHEAD,
    LONGEST,
    OWED,
    SETTLED,
    STEPS,
    WORK,
    Pace,
    State,
    due,
    settle,
    worth_settling,
)
from kubesvm.backends.cpu.simd import pointer, prefetch
from kubesvm.backends.cpu.standard import (
    Batch,
    Desk,
    Lens,
    Row,
    desk_of,
    evaluate,
    fetch,
    move,
    read,
)
from kubesvm.jit import compiled, inlined


@inlined
def _factors(goal: Goal, values: Any, functions: int, target: float, rate: float, norm: float) -> float:
    """Replace each function's value with its step's factor. Return their cost."""
    summed = 0.0
    for function in range(functions):
        cost, pull = miss(goal, function, values[function], target)
        values[function] = 0
        if cost > 0 and norm > 0:
            values[function] = pull * damped(goal.loss, rate, cost, pull * pull * norm)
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
    if not norm < LONGEST:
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
    """Step by each row in `order`. Return their summed cost, or NaN at one that is huge or not finite.

    The `table` has room for a row's values.
    """
    desk, clock, rows = desk_of(batch, lens, state.weights, row), pointer(state.clock), pointer(order)
    wanted, weights, values, last = pointer(targets), pointer(shares), pointer(table), len(order) - 1
    worth, steepest, scaled_rate = worth_settling(desk, state), state.steepest, pace.rate / pace.unit
    steps, owed, work, summed = clock[STEPS], clock[OWED], int(clock[WORK]), 0.0
    for k in range(len(order)):
        index, soon = rows[k], rows[min(k + AHEAD, last)]
        fetch(desk, soon, rows[min(k + 2 * AHEAD, last)])
        prefetch(wanted + soon)
        prefetch(weights + soon)
        steps += 1
        rate = scaled_rate * weights[index] / (steps + pace.offset)
        if desk.stride == 1 and desk.width == 0:
            cost = _step_list(desk, goal, index, wanted[index], rate)
            work += 1 + desk.starts[index + 1] - desk.starts[index]
        else:
            count, norm = read(desk, index)
            if not norm < LONGEST:
                return np.nan
            evaluate(desk, count, values)
            cost = _factors(goal, values, desk.functions, wanted[index], rate, norm)
            if cost > 0:
                move(desk, count, values)
            work += count + desk.width
        summed, owed = summed + weights[index] * cost, owed + rate
        if due(owed * steepest, work > worth, steps, clock[SETTLED]):
            clock[STEPS], clock[OWED], owed, work = steps, owed, 0.0, 0
            settle(state, lens.tail_scales)
    clock[STEPS], clock[OWED], clock[WORK] = steps, owed, work
    return summed
