"""How near some variables are to their optimum, given their whole gradient."""

from typing import NamedTuple

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.jit import compiled
from kubesvm.model.dual import Dual


class Assessment(NamedTuple):
    """All but `live` have a row for each part of the dual, and the last two a column for each group."""

    live: Array
    """Marks the variables that are in play."""
    objectives: Vector
    gaps: Vector
    middles: Vector
    """As in `Margins`."""
    thresholds: Vector


def assess(dual: Dual, beta: Vector, gradient: Vector) -> Assessment:
    live, figures = np.empty(len(beta), bool), np.zeros((6, dual.part_count * dual.group_count))
    _assess(gradient, beta, dual.linear, dual.lower, dual.upper, dual.equalities, figures, live)
    least, greatest, thresholds, _, middles, objectives = figures.reshape(6, dual.part_count, -1)
    gaps = (greatest - least).max(axis=1, initial=0)
    return Assessment(live, objectives.sum(axis=1), gaps, middles, thresholds)


@compiled
def _assess(
    gradient: Vector,
    beta: Vector,
    linear: Vector,
    lower: Vector,
    upper: Vector,
    equalities: Indices,
    out: Vector,
    live: Array,
) -> None:
    least, greatest, thresholds, free, middles, objectives = out[0], out[1], out[2], out[3], out[4], out[5]
    for k in range(len(least)):
        least[k], greatest[k] = np.inf, -np.inf
    residue = 0.0  # a variable that only rounding keeps from its bound must not pin the intercept
    for v in range(len(beta)):
        residue = max(residue, 1e-14 * abs(beta[v]))
    for v in range(len(beta)):
        k, slack = equalities[v], min(residue, 1e-9 * (upper[v] - lower[v]))
        rises, falls = beta[v] < upper[v] - slack, beta[v] > lower[v] + slack
        if rises:
            least[k] = min(least[k], gradient[v])
        if falls:
            greatest[k] = max(greatest[k], gradient[v])
        if rises and falls:
            thresholds[k] += gradient[v]
            free[k] += 1
        objectives[k] += 0.5 * beta[v] * (gradient[v] + linear[v])
    for k in range(len(least)):
        low, high = least[k] < np.inf, greatest[k] > -np.inf
        middles[k] = ((least[k] if low else 0.0) + (greatest[k] if high else 0.0)) / max(1, low + high)
        thresholds[k] = thresholds[k] / free[k] if free[k] else middles[k]
    for v in range(len(beta)):
        rising = beta[v] < upper[v] and gradient[v] <= greatest[equalities[v]]
        live[v] = rising or (beta[v] > lower[v] and gradient[v] >= least[equalities[v]])
