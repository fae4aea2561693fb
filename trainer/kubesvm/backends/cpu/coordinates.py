"""Dual coordinate descent: each step optimises one variable, and adds its sample to the weights.

Where passes creep, as they do between samples that are nearly alike, Nesterov's momentum carries the
variables on. That needs no sample, since the weights move in proportion.
"""

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.cpu.rowwise import Data, add, dot, fetch
from kubesvm.backends.cpu.simd import pointer, prefetch
from kubesvm.jit import inlined, uncounted

FIELDS = 8
BETA, BEFORE, LINEAR, LOWER, UPPER, DIAGONAL, STEP, PLACE = range(FIELDS)
"""The columns of a table of variables, which has a cache line for each. `STEP` is 1 over the curvature."""
GROUPS = 4
"""A variable's `PLACE` is its row times this, plus its group. The weights end with each group's offset."""
_OVERSHOOT, _TINY = 1.4, 1e-300
_AHEAD = 4  # variables, for which samples are on their way
_BAND = 0.03  # of the gap: a variable that is so far inside its bound looks settled
_RESTORE_REDUCTION = 0.05
_CREEPING = 0.6  # the least share of the last fall in the objective, in a fall that calls for pushes
_PASSES, _DAMPING = 3, 1.2  # between two pushes; how slowly their strength nears 1


@uncounted
def tabulate(rows: Indices, groups: Indices, columns: tuple[Vector, ...], table: Array) -> None:
    beta, linear, lower, upper, diagonal, curvatures = columns
    for v in range(len(rows)):
        own = pointer(table) + FIELDS * v
        own[BETA], own[BEFORE], own[LINEAR] = beta[v], beta[v], linear[v]
        own[LOWER], own[UPPER], own[DIAGONAL] = lower[v], upper[v], diagonal[v]
        own[STEP] = _OVERSHOOT / max(curvatures[v] + diagonal[v], _TINY)
        own[PLACE] = GROUPS * rows[v] + groups[v]


@uncounted
def descend(
    data: Data, table: Array, live: Indices, weights: Array, state: Array, rule: Vector, seed: int
) -> tuple[int, int]:
    """Do rounds until the gap is small enough. Return how many, and their visits.

    `weights` has a second row, for what they were before. `live` orders all variables, those in play first.
    The first row of `state` holds their number, the gap, the pushes since the objective last rose, and its
    last fall, which is −∞ once pushes have begun. Three more rows, if there are equalities, are for
    `_correct`. `rule` holds the gap and a round's visits that are enough, the visits that repay a push, what
    a step adds to its group's offset, and the visits and the rounds that are enough for this call.
    """
    rounds, visits, bits = 0, 0, np.uint64(seed)
    while True:
        more, bits = _round(data, table, live, weights, state[0], rule, bits)
        rounds, visits = rounds + 1, visits + more
        if len(state) > 1:
            _correct(table, weights, state, rule[3])
        if not state[0, 1] >= rule[0] or visits >= rule[4] or rounds >= rule[5]:
            return rounds, visits


@uncounted
def _correct(table: Array, weights: Array, state: Array, bias: float) -> None:
    """Step the multipliers. After its first row, `state` has the groups' due sums, last errors and haste.

    Where the multipliers creep, as they do when C is small, their steps grow.
    """
    gap = state[0, 1]
    for group in range(state.shape[1]):
        if np.isnan(state[1, group]):
            return
        excess, last = -state[1, group], state[2, group]
        for v in range(len(table)):
            excess += table[v, BETA] if int(table[v, PLACE]) & 3 == group else 0.0
        state[2, group] = change = bias * excess
        creeping = change * last > 0.8 * last**2 and 2 * abs(change) > gap
        state[3, group] = haste = 2 * state[3, group] if creeping else 1.0
        for row in range(2):
            weights[row, weights.shape[1] - GROUPS + group] += haste * change
        state[0, 1] = max(state[0, 1], 2 * abs(haste * change))


@inlined
def _round(
    data: Data, table: Array, live: Indices, weights: Array, state: Vector, rule: Vector, bits: np.uint64
) -> tuple[int, np.uint64]:
    """Pass over the variables in play until their gap has fallen, and then over all."""
    count, gap, run, fall, bias = int(state[0]), state[1], state[2], state[3], rule[3]
    target, now, before = max(0.7 * rule[0], _RESTORE_REDUCTION * gap), weights[0], weights[1]
    moved, visits, since, passes, last = len(live), 0, 0, 0, False
    while not last:
        last = gap <= target or visits >= rule[1]
        if last:
            count = moved = len(live)
        bits, visits, since, passes = shuffle(live, count, bits), visits + count, since + count, passes + 1
        count, gap = _visit(data, table, live, count, now, _BAND * gap, bias)
        if passes >= _PASSES and since >= rule[2] and not last and gap > target:
            change = _change(table, live, moved, now, before, bias)
            if fall > -np.inf:  # quick passes are only upset by a push
                fall = -np.inf if fall < 0 and _CREEPING * fall > change > fall else change
            run = run + 1 if change < 0 and fall == -np.inf else 0.0
            _push(data, table, live, moved, now, before, run / (run + _DAMPING), bias)
            moved, since, passes = count, 0, 0
    state[0], state[1], state[2], state[3] = count, gap, run, fall
    return visits, bits


@inlined
def _visit(
    data: Data, table: Array, live: Indices, count: int, weights: Vector, band: float, bias: float
) -> tuple[int, float]:
    """Return how many stay in play, and the spread of the projected gradient."""
    order, cells, offsets = pointer(live), pointer(table), pointer(weights) + (len(weights) - GROUPS)
    kept, least, greatest = 0, 0.0, 0.0
    for k in range(count):
        prefetch(cells + FIELDS * order[min(k + 3 * _AHEAD, count - 1)])
        fetch(data, int(cells[FIELDS * order[min(k + _AHEAD, count - 1)] + PLACE]) >> 2)
        own = cells + FIELDS * order[k]
        beta, row, group = own[BETA], int(own[PLACE]) >> 2, int(own[PLACE]) & 3
        gradient = dot(data, row, weights) + offsets[group] + own[LINEAR] + own[DIAGONAL] * beta
        lowest, highest = beta <= own[LOWER], beta >= own[UPPER]
        order[kept], order[k] = order[k], order[kept]
        kept += not ((lowest & (gradient > band)) | (highest & (gradient < -band)))
        gradient *= not ((lowest & (gradient >= 0)) | (highest & (gradient <= 0)))
        least, greatest = min(least, gradient), max(greatest, gradient)
        if gradient:
            own[BETA] = min(max(beta - gradient * own[STEP], own[LOWER]), own[UPPER])
            add(data, row, own[BETA] - beta, weights)
            offsets[group] += bias * (own[BETA] - beta)
    return kept, greatest - least


@inlined
def _change(table: Array, live: Indices, count: int, weights: Vector, before: Vector, bias: float) -> float:
    """Return how the objective has changed since `before`."""
    change = 0.0
    for k in range(len(weights) - GROUPS):
        change += (weights[k] - before[k]) * (weights[k] + before[k])
    for k in range(len(weights) - GROUPS, len(weights) if bias else 0):
        change += (weights[k] - before[k]) * (weights[k] + before[k]) / bias
    for k in range(count):
        own = pointer(table) + FIELDS * live[k]
        change += (own[BETA] - own[BEFORE]) * (2 * own[LINEAR] + own[DIAGONAL] * (own[BETA] + own[BEFORE]))
    return change / 2


@inlined
def _push(
    data: Data,
    table: Array,
    live: Indices,
    count: int,
    weights: Vector,
    before: Vector,
    share: float,
    bias: float,
) -> None:
    """Repeat a `share` of the move since `before`, as far as the bounds allow."""
    for k in range(len(weights)):
        weights[k], before[k] = weights[k] + share * (weights[k] - before[k]), weights[k]
    for k in range(count):
        own = pointer(table) + FIELDS * live[k]
        wanted = own[BETA] + share * (own[BETA] - own[BEFORE])
        own[BEFORE], own[BETA] = own[BETA], min(max(wanted, own[LOWER]), own[UPPER])
        if own[BETA] != wanted:
            add(data, int(own[PLACE]) >> 2, own[BETA] - wanted, weights)
            weights[len(weights) - GROUPS + (int(own[PLACE]) & 3)] += bias * (own[BETA] - wanted)


@inlined
def shuffle(live: Indices, count: int, state: np.uint64) -> np.uint64:
    order = pointer(live)
    for k in range(1, count):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = np.int64((state >> np.uint64(32)) * np.uint64(k + 1) >> np.uint64(32))
        order[k], order[other] = order[other], order[k]
    return state
