"""Rounds of dual coordinate descent. An equality is met by the method of multipliers."""

from collections.abc import Iterator

import numpy as np

from kubesvm.backends.design import BETA, GROUPS, table_of
from kubesvm.solver.linear.form import Form, Point

_MOST_PASSES, _MOST_CYCLES = 10, 1e9  # of a round, between two passes over all variables
_SCATTER = 0x2545F4914F6CDD1D
_VISIT_CYCLES = 50  # beside its two products
_WEIGHT_CYCLES = 4  # what a push spends on each weight


def coordinate_rounds(form: Form, point: Point, seed: int, cycles: float) -> Iterator[tuple[int, float]]:
    """Improve the `point` for about so many `cycles`. After each burst, yield its rounds and the gap."""
    design, dual, count = form.design, form.dual, len(form.rows)
    bias = form.bias if form.sums is None else float(form.norms.sum()) / count / 4 or 1.0
    columns = point.beta, dual.linear, form.lower, form.upper, form.diagonal, form.norms + bias
    table, state = table_of(form.rows, dual.groups, *columns), np.array([[count, np.inf, 0, 0]])
    if form.sums is not None:
        state = np.concatenate([state, [form.sums], np.ones((2, GROUPS))])
        state[1, dual.group_count :] = np.nan
    weights, live = np.array([point.weights] * 2), np.arange(count)
    point.beta, point.weights = table[:, BETA], weights[0]
    visit = _VISIT_CYCLES + 2 * design.row_cycles
    left, push = cycles / visit, 2 * _WEIGHT_CYCLES * design.width / design.row_cycles
    most, least = min(_MOST_PASSES * count, max(count, _MOST_CYCLES / visit)), 0
    while left > least:
        burst, seed = min(left, form.burst_cycles / visit), (seed * _SCATTER + 1) % 2**63
        rule = np.array([point.aim, min(most, left), push, bias, burst, point.rounds_left])
        rounds, visits = design.descend(table, live, weights, state, rule, seed)
        left, least = left - visits, count  # a round ends with a pass over all
        yield rounds, float(state[0, 1])
