"""Rounds of Newton's method on the weights."""

from collections.abc import Iterator

import numpy as np

from kubesvm.backends.design import GROUPS, STATE, System, variables_of
from kubesvm.solver.linear.form import Form, Point

_MOST_FEATURES = 3000
_SMALL = 100  # steps in a burst, which are then too short for threads
_LEAST_LIVE = 5  # variables for each weight; with fewer, the weights run off between them


def newton_cycles(form: Form) -> float:
    """Estimate what a whole solve costs a core."""
    if form.design.width > _MOST_FEATURES:
        return np.inf
    return 3e5 + len(form.rows) * form.design.square_cycles + _step_cycles(form) * (8 if form.squared else 50)


def _step_cycles(form: Form) -> float:
    width = form.design.width
    return 1e4 + len(form.rows) * form.design.row_cycles / 2 + width**2 * (3 + width / 50)


def newton_rounds(form: Form, point: Point) -> Iterator[tuple[int, float]]:
    """Improve the `point`. After each burst of steps, yield their number and the gap."""
    design, dual, beta, caps = form.design, form.dual, point.beta.copy(), form.caps
    point.beta, point.weights, width, support = beta, point.weights.copy(), design.width, beta.nonzero()[0]
    penalty, goal = np.ones(width + GROUPS), np.zeros(width + GROUPS)
    penalty[width:], goal[width:] = 1 / form.bias if form.bias else 0, 0 if form.sums is None else form.sums
    size = width + (dual.group_count if form.bias or form.sums is not None else 0)
    variables = variables_of(
        form.rows, dual.groups, (dual.linear, form.diagonal, form.lower, form.upper, caps), beta
    )
    system = System(
        point.weights,
        penalty,
        form.combined(support, beta[support]),
        goal,
        design.square_room(dual.group_count),
        np.zeros(GROUPS, np.int64),
        size,
        not isinstance(design.data, np.ndarray),
        form.squared,
        min(int(np.count_nonzero(caps)), _LEAST_LIVE * (width + 20)),
        float(np.abs(beta).sum() / caps[support].sum()) if len(support) else 1.0,
        float(caps.max()),
        0.0 if dual.primal else float(form.norms.max()),
    )
    state, burst = np.zeros(STATE), int(form.burst_cycles / _step_cycles(form))
    while True:
        most = max(1, min(burst, point.rounds_left))
        steps, gap = design.newton_steps(variables, system, state, point.aim, most, small=burst >= _SMALL)
        if not np.isfinite(gap):
            return
        aim = point.aim
        yield steps, gap
        if point.aim < aim:  # a check has failed, perhaps through rounding that the steps have piled up
            system.pull[:] = form.combined(support := beta.nonzero()[0], beta[support])
