"""The losses of stochastic descent, and the length of a step that cannot overshoot them."""

import math
from typing import NamedTuple

from kubesvm.arrays import Array, Vector
from kubesvm.jit import compiled, inlined

HINGE, SQUARED_HINGE, LOGISTIC, SQUARED = range(4)
"""In the order of `task.Loss`."""
_FLAT = 16.0  # the margin past which the logistic loss is below float32's rounding


class Goal(NamedTuple):
    """With `classes`, a target is the number of the one function that should be positive, if any is."""

    loss: int
    classes: bool
    epsilon: float


@inlined
def miss(goal: Goal, function: int, value: float, target: float) -> tuple[float, float]:
    """Return the cost of a function's value, and how fast that falls as the value rises."""
    if goal.classes:
        side = 1.0 if target == function else -1.0
        short = 1 - side * value
    else:
        side = math.copysign(1.0, target - value)
        short = abs(target - value) - goal.epsilon
    if goal.loss == HINGE:
        return max(short, 0.0), side if short > 0 else 0.0
    if goal.loss == SQUARED_HINGE:
        return max(short, 0.0) ** 2, 2 * side * max(short, 0.0)
    if goal.loss == SQUARED:
        return short * short / 2, side * short
    margin = side * value
    if margin > _FLAT:
        return 0.0, 0.0
    odds = math.exp(-abs(margin))
    return math.log(1 + odds) + max(-margin, 0.0), side * (odds if margin > 0 else 1.0) / (1 + odds)


@inlined
def damped(loss: int, rate: float, cost: float, steepness: float) -> float:
    """Shorten a rate, so that its step ends before a positive `cost` would pass zero.

    `steepness` is the gradient's squared length. For one row and any loss but the logistic, this is the
    implicit step: the one whose gradient is taken where it ends.
    """
    if loss in (HINGE, LOGISTIC):
        return min(rate, cost / steepness)
    return 1 / (1 / rate + steepness / (2 * cost))


@compiled
def pulls(goal: Goal, values: Array, targets: Vector, weights: Vector, costs: Vector) -> None:
    """Replace each function's row of `values` with the weighted falls of `miss`, and sum its `costs`."""
    for function in range(len(values)):
        costs[function] = 0
        for row in range(len(targets)):
            cost, pull = miss(goal, function, values[function, row], targets[row])
            values[function, row] = weights[row] * pull
            costs[function] += weights[row] * cost


@compiled
def shorten(loss: int, rate: float, costs: Vector, steepness: Vector) -> None:
    """Replace each function's `steepness` with its `damped` rate."""
    for k in range(len(costs)):
        steepness[k] = damped(loss, rate, costs[k], steepness[k]) if min(costs[k], steepness[k]) > 0 else 0.0
