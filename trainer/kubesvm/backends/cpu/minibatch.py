"""A pass of stochastic gradient descent over standardised rows, several at a time."""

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
from kubesvm.backends.cpu.simd import pointer
from kubesvm.backends.cpu.standard import (
    Batch,
    Lens,
    Row,
    desk_of,
    evaluate,
    fetch,
    move,
    read,
)
from kubesvm.jit import compiled


@compiled
def descend_in_batches(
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
    """As `descent.descend`. A step is the sum of its rows', cut back if together they pass a cost of zero.

    Moving by D = Σ sᵢxᵢ raises Σ sᵢf(xᵢ) by ‖D‖², which shows how far the step went. The `table` has room
    for the values of a step's rows, and of one more.
    """
    desk, clock, limits = desk_of(batch, lens, state.weights, row), state.clock, np.empty((3, table.shape[1]))
    values, summed, stride = pointer(table), 0.0, desk.stride
    before, allowed, after = limits[0], limits[1], limits[2]
    for first in range(0, len(order), pace.batch_size):
        size, rows = min(pace.batch_size, len(order) - first), pointer(order) + first
        scaled_rate = pace.rate / (pace.unit * pace.batch_size * (clock[STEPS] + 1 + pace.offset))
        for k in range(stride):
            before[k] = allowed[k] = after[k] = 0
        for k in range(size):
            left = len(order) - 1 - first
            fetch(desk, rows[min(k + AHEAD, left)], rows[min(k + 2 * AHEAD, left)])
            count, norm = read(desk, rows[k])
            if not norm < LONGEST:
                return np.nan
            evaluate(desk, count, values)
            rate, factors = scaled_rate * shares[rows[k]], values + (k + 1) * stride
            for function in range(desk.functions):
                cost, pull = miss(goal, function, values[function], targets[rows[k]])
                own = damped(goal.loss, rate, cost, pull * pull * norm) if cost > 0 and norm > 0 else 0.0
                factors[function], summed = own * pull, summed + shares[rows[k]] * cost
                before[function] += np.float64(factors[function]) * values[function]
                allowed[function] += own * cost
            clock[OWED], clock[WORK] = clock[OWED] + rate, clock[WORK] + count + desk.width
        for turn in range(3):  # move; measure; move back if need be
            for k in range(size):
                factors, most = values + (k + 1) * stride, np.float32(0)
                for function in range(desk.functions):
                    if turn == 2:
                        gone = after[function] - before[function]
                        factors[function] *= allowed[function] / gone - 1 if gone > allowed[function] else 0
                    most = max(most, abs(factors[function]))
                if most:
                    count, _ = read(desk, rows[k])
                    if turn == 1:
                        evaluate(desk, count, values)
                        for function in range(desk.functions):
                            after[function] += np.float64(factors[function]) * values[function]
                    else:
                        move(desk, count, factors)
        clock[STEPS] += size / pace.batch_size
        enough = clock[WORK] > worth_settling(desk, state)
        if due(clock[OWED] * state.steepest, enough, clock[STEPS], clock[SETTLED]):
            settle(state, lens.tail_scales)
    return summed
