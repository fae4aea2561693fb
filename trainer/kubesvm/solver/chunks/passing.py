"""Which variables go on from one solve to the next."""

import math

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.model.dual import Dual
from kubesvm.solver.assessment import assess
from kubesvm.solver.settings import Chunks


def violations(dual: Dual, beta: Vector, gradient: Vector) -> Vector:
    """Return how far each variable is from optimal. It is negative for one that is safely at a bound."""
    excess = gradient - assess(dual, beta, gradient).thresholds[0][dual.groups]
    return np.maximum(
        np.where(beta < dual.upper, -excess, -np.inf), np.where(beta > dual.lower, excess, -np.inf)
    )


def passed_on(dual: Dual, beta: Vector, gradient: Vector, chunks: Chunks, tolerance: float) -> Array:
    """Mark a share of each kind: the heaviest of the free, and of the others those nearest to violating."""
    scores, free = violations(dual, beta, gradient), (dual.lower < beta) & (beta < dual.upper)
    kinds = np.select([free, scores >= tolerance, beta != 0], [0, 1, 2], 3)
    scores, passed = np.where(free, np.abs(beta), scores), np.zeros(len(beta), bool)
    for kind, share in enumerate([chunks.free, chunks.violators, chunks.bounded, chunks.correct]):
        own = np.flatnonzero(kinds == kind)
        passed[own[_best(scores[own], math.ceil(share * len(own)))]] = True
    return passed


def fed_back(dual: Dual, beta: Vector, gradient: Vector, count: int) -> Indices:
    """Return the free variables and the `count` others that are furthest from optimal.

    Each group's worst pair is added, so each pass gains.
    """
    rises, falls = beta < dual.upper, beta > dual.lower
    chosen, scores = rises & falls, violations(dual, beta, gradient)
    chosen[_best(np.where(chosen, -np.inf, scores), count)] = True
    for group in range(dual.group_count):
        for able, wish in (rises, -gradient), (falls, gradient):
            chosen[np.where(able & (dual.groups == group), wish, -np.inf).argmax()] = True
    return np.flatnonzero(chosen & (rises | falls))


def _best(scores: Vector, count: int) -> Indices:
    return np.argsort(-scores, kind="stable")[:count]
