"""Rounds of dual coordinate descent. An equality is met by the method of multipliers."""

from collections.abc import Iterator

import numpy as np

from kubesvm.backends.design import BETA, GROUPS, table_of
from kubesvm.solver.linear.form import Form, Point

_OVERSHOOT = 1.4
_MOST_PASSES, _MOST_CYCLES = 10, 1e9  # of a round, between two passes over all variables
_WEIGHT_CYCLES = 4  # what a push spends on each weight
_ROUND_CYCLES = 2e5
_TINY = 1e-300


def coordinate_rounds(form: Form, point: Point, seed: int, cycles: float) -> Iterator[float]:
    """Improve the `point` for about so many `cycles`, and yield the gap after each round."""
    design, count, rng = form.design, len(form.rows), np.random.default_rng(seed)
    norms = design.samples.norms[form.rows]
    bias = form.bias if form.sums is None else float(norms.mean()) / 4 or 1.0
    steps = _OVERSHOOT / np.maximum(norms + bias + form.diagonal, _TINY)
    places = GROUPS * form.rows + form.dual.groups
    table = table_of(
        point.beta, point.beta, form.dual.linear, form.lower, form.upper, form.diagonal, steps, places
    )
    weights, live, state = np.tile(point.weights, (2, 1)), np.arange(count), np.array([count, np.inf, 0, 0])
    point.beta, point.weights = table[:, BETA], weights[0]
    spent, pass_cycles, spread = 0.0, count * 2 * design.row_cycles, _WEIGHT_CYCLES * design.width
    change, haste = np.ones((2, GROUPS))
    while spent < cycles:
        passes = min(_MOST_PASSES, max(1, _MOST_CYCLES / pass_cycles), (cycles - spent) / pass_cycles)
        rule = np.array([0.7 * point.aim, passes * count, 2 * spread / design.row_cycles, bias])
        visits = design.descend(table, live, weights, state, rule, int(rng.integers(2**63)))
        spent, gap = spent + _ROUND_CYCLES + visits * 2 * design.row_cycles, float(state[1])
        if form.sums is not None:
            # Where the multipliers creep, as they do when C is small, their steps grow.
            last, change = change, bias * (form.by_group(point.beta) - form.sums)
            haste = np.where((change * last > 0.8 * last**2) & (2 * np.abs(change) > gap), 2 * haste, 1)
            weights[:, -GROUPS:] += haste * change
            gap = state[1] = max(gap, 2 * float(np.abs(haste * change).max()))
        yield gap
