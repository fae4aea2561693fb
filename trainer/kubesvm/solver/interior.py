"""Mehrotra's interior-point method, for a small dual that is too ill-conditioned for steps on pairs.

It takes a few dozen factorisations, however large C is and however the features are scaled.
"""

import warnings
from collections.abc import Iterator

import numpy as np

from kubesvm.arrays import Array, Vector
from kubesvm.model.dual import Dual
from kubesvm.solver.assessment import assess
from kubesvm.solver.warm import feasible

MOST_VARIABLES = 1200
_ITERATIONS, _INSIDE = 100, 0.995


@np.errstate(all="ignore")
def leap(dual: Dual, matrix: Array, beta: Vector, tolerance: float) -> Vector:
    """Return the best feasible point found, which is `beta` if none is better. `matrix` is K, in float64."""
    least = assess(dual, beta, matrix @ beta + dual.linear).objectives.item()
    for near in _path(dual, matrix):
        point = feasible(dual, near, matrix @ near + dual.linear)
        found = assess(dual, point, matrix @ point + dual.linear)
        if found.objectives.item() < least:
            beta, least = point, found.objectives.item()
        if found.gaps.item() < tolerance and found.objectives.item() <= least + 1e-6 * abs(least):
            return point
    return beta


def _path(dual: Dual, matrix: Array) -> Iterator[Vector]:
    """Yield each iterate, with the variables that are heading for a bound put on it."""
    from scipy.linalg import LinAlgWarning, lu_factor, lu_solve  # slow to import

    own, near = np.flatnonzero(dual.lower < dual.upper), dual.start.copy()
    bounds, count = np.array([dual.lower[own], dual.upper[own]]), len(own)
    sets = (dual.groups[own] == np.unique(dual.groups[own])[:, None]).astype(np.float64)
    system = np.block([[matrix[np.ix_(own, own)], sets.T], [sets, np.zeros((len(sets), len(sets)))]])
    linear, signs = np.append(dual.linear[own], -sets @ dual.start[own]), np.array([[1.0], [-1.0]])
    curvature = np.abs(system[:count, :count]).max()
    # The unknowns are β and then the equalities' multipliers. Each bound has a slack and a price.
    x, slacks = np.append(bounds.mean(axis=0), np.zeros(len(sets))), np.tile(np.diff(bounds.T).T / 2, (2, 1))
    prices = np.full((2, count), 1 + np.abs(system @ x + linear)[:count].max())
    for _ in range(_ITERATIONS):
        gradient, weights, newton = system @ x + linear, prices / slacks, system.copy()
        newton[range(count), range(count)] += weights.sum(axis=0)
        with warnings.catch_warnings(action="ignore", category=LinAlgWarning):
            factors = lu_factor(newton.T, overwrite_a=True, check_finite=False)
        aims, mean = np.zeros((2, count)), (slacks * prices).mean()
        for _ in "predictor", "corrector":
            pull = np.append((signs * aims / slacks).sum(axis=0), np.zeros(len(sets)))
            step = lu_solve(factors, pull - gradient, check_finite=False)
            by_slack = signs * step[:count]
            by_price = aims / slacks - prices - weights * by_slack
            length = 1 / max(1, (-by_slack / slacks).max() / _INSIDE, (-by_price / prices).max() / _INSIDE)
            moved = slacks + length * by_slack, prices + length * by_price
            aims = (moved[0] * moved[1]).mean() ** 3 / mean**2 - by_slack * by_price
        x, (slacks, prices) = x + length * step, moved
        if not np.isfinite(x).all():
            return
        pressed = prices > curvature * slacks
        near[own] = np.where(pressed[0], bounds[0], np.where(pressed[1], bounds[1], x[:count]))
        yield near
