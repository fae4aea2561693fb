"""Newton's method on the weights, whose steps do not mind how the features are scaled or correlated.

With z = x·w + offset + linear, each variable has its best value in closed form: β = clip(centre − reach · z).
For a squared loss the centre is 0 and the reach 1/D. For a hinge this is a proximal step from the last β,
whose reach grows from one stage to the next. The weights then minimise a convex, piecewise quadratic function
with the gradient w − Xᵀβ, and the Hessian I + Xᵀ reach X over the variables that are inside their bounds.

The steps run in two ways. Compiled, they spare a small problem the interpreter. Interpreted, they take a
`Design` for the data, whose products use threads.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.cpu import products, squares, stages
from kubesvm.backends.cpu.coordinates import GROUPS
from kubesvm.backends.cpu.stages import FACTOR, LISTED, PLACE, ROW, Variables
from kubesvm.jit import compiled, uncounted

STATE = 5
GAP, REACH, ENOUGH, COUNT, STEPS = range(STATE)
_MOST_STEPS, _EASY_STEPS = 40, 24  # of a stage; the reach grows by what the second is a multiple of
_MOST_GROWTH, _WIDEST = 4, 8  # of the reach; the reach times the gap
_ROUGH = 0.2  # of the gap: the step in z that ends a stage which is not the last


class System(NamedTuple):
    """The gradient is `penalty * weights - pull + goal`."""

    weights: Vector
    penalty: Vector
    pull: Vector
    goal: Vector
    squares: Array
    """The first is the free variables' part of the Hessian for a reach of their caps. The last is room."""
    members: Indices
    size: int
    """How many of the weights move."""
    halved: bool
    squared: bool
    fewest: int
    """Variables in play."""
    share: float
    """Of its cap, that a typical support vector has at the start."""
    cap: float
    norm: float
    """The largest ‖x‖², or 0 if the model will not be made from β."""


def _times(data: Any, rows: Indices, weights: Vector) -> Any:
    return data.times(rows, weights)


def _combine(data: Any, rows: Indices, factors: Vector, out: Vector) -> None:
    out[:-GROUPS] += data.combined(rows, factors)


def _add_squares(data: Any, rows: Indices, places: Indices, factors: Vector, parts: Array) -> None:
    data.add_squares(rows, places, factors, parts)


def _times_alone(data: Any, rows: Indices, weights: Vector) -> Any:
    out = np.empty(len(rows))
    products.times(np.zeros(2, np.int64), data, rows, weights, out)
    return out


def _combine_alone(data: Any, rows: Indices, factors: Vector, out: Vector) -> None:
    products.combine(np.zeros(2, np.int64), data, rows, factors, out[None])


def _add_squares_alone(data: Any, rows: Indices, places: Indices, factors: Vector, parts: Array) -> None:
    squares.add_squares(np.zeros(2, np.int64), data, rows, places, factors, parts[:1])


overload(_times, strict=False)(lambda *_: _times_alone)
overload(_combine, strict=False)(lambda *_: _combine_alone)
overload(_add_squares, strict=False)(lambda *_: _add_squares_alone)


@uncounted
def _gradient(system: System, out: Vector) -> float:
    """Return how far z may lie from what β by itself gives."""
    of_weights = of_sums = 0.0
    for k in range(len(out)):
        out[k] = system.penalty[k] * system.weights[k] - system.pull[k] + system.goal[k]
        if k < len(out) - GROUPS:
            of_weights += out[k] ** 2
        else:
            of_sums += abs(out[k])
    return float(np.sqrt(system.norm * of_weights) + system.norm * of_sums)


@compiled
def _direction(system: System, reach: float) -> tuple[Vector, float, float]:
    """Return it, with the objective's slope along it and the penalty's curvature."""
    size, count = system.size, len(system.weights)
    gradient, direction, ridge = np.empty(count), np.zeros(count), np.empty(size)
    _gradient(system, gradient)
    for k in range(size):
        direction[k], ridge[k] = -gradient[k], system.penalty[k]
        if not (ridge[k] or system.members[k - (count - GROUPS)]):  # a group with no free variable
            ridge[k] = 1e-6 * reach * system.cap
    squares.solve_squares(system.squares[0], system.halved, reach, ridge, direction, system.squares[-1])
    slope = curve = 0.0
    for k in range(size):
        slope, curve = slope + gradient[k] * direction[k], curve + system.penalty[k] * direction[k] ** 2
    return direction, slope, curve


@uncounted
def _move(weights: Vector, length: float, direction: Vector) -> None:
    for k in range(len(weights)):
        weights[k] += length * direction[k]


@uncounted
def _open(own: Variables, system: System, state: Vector, aim: float) -> None:
    gap, fine = max(state[GAP], aim), 0.01 * aim
    if system.squared:
        reach, band, enough = 2.0, np.inf, fine
    else:
        # At first, the worst variable may move about as far as a support vector is from zero. Later, a gap
        # that is wide for the last reach comes from variables that were wrongly left out.
        reach, band = min(state[REACH] or _MOST_GROWTH * system.share / gap, _WIDEST / gap), gap
        enough = min(_ROUGH * min(gap, 1 / reach), np.inf if gap > 20 * aim else fine)
    state[GAP], state[REACH], state[ENOUGH] = gap, reach, enough
    state[COUNT] = stages.enlist(own, band, system.fewest, reach, not system.squared)


def newton_steps(
    data: Any, own: Variables, system: System, state: Vector, aim: float, most: int
) -> tuple[int, float]:
    """Take steps until the gap is under `aim`. Return how many, and that gap. `state` starts as zeros."""
    weights, pull, factors, listed = system.weights, system.pull, own.facts[FACTOR], own.lists[LISTED]
    if not state[REACH]:
        state[GAP] = stages.survey(own, _times(data, own.rows, weights), weights)
    done, gap = 0, state[GAP]
    while done < most and np.isfinite(gap) and not (done and gap < aim):
        if not state[STEPS]:
            _open(own, system, state, aim)
            moved = stages.follow(own, int(state[COUNT]), 0.0, pull)
            _combine(data, listed[:moved], factors[:moved], pull)
        count, done, state[STEPS] = int(state[COUNT]), done + 1, state[STEPS] + 1
        inside, wrong = stages.changes(own, count)
        if wrong >= inside:
            system.squares[0].fill(0.0)
        moved = stages.recount(own, count, wrong >= inside, len(weights) - GROUPS, system.members)
        _add_squares(data, listed[:moved], own.lists[PLACE][:moved], factors[:moved], system.squares)
        direction, slope, curve = _direction(system, state[REACH])
        change = _times(data, own.lists[ROW][:count], direction)
        length, doubt = stages.search(own, count, change, direction, slope, curve)
        _move(weights, length, direction)
        moved = stages.follow(own, count, length, pull)
        _combine(data, listed[:moved], factors[:moved], pull)
        (inside, wrong), apart = stages.changes(own, count), _gradient(system, direction)
        if length == 1 and inside and not wrong:
            doubt, apart = 1e-4 * doubt, 0.0  # the step was exact, but for rounding
        settled = doubt <= state[ENOUGH]
        if state[STEPS] == _MOST_STEPS or (settled and (state[GAP] > 20 * aim or apart < aim / 4)):
            if settled or system.squared:
                state[REACH] *= min(_MOST_GROWTH, max(1.0, _EASY_STEPS / state[STEPS]))
            else:  # the weights have gained, but the variables that follow them mean nothing yet
                moved = stages.follow(own, count, -1.0, pull)
                _combine(data, listed[:moved], factors[:moved], pull)
                state[REACH], doubt = state[REACH] / 8, doubt + aim
            state[GAP], state[STEPS] = stages.survey(own, _times(data, own.rows, weights), weights), 0
        gap = state[GAP] + doubt + apart
    return done, gap


compiled_steps = compiled(newton_steps)
