"""Start a solve from the solution of a neighbouring problem."""

import numpy as np

from kubesvm.arrays import Vector
from kubesvm.model.dual import Dual, fill
from kubesvm.solver.checkpointing import Snapshot
from kubesvm.solver.solution import Solutions


def warm_start(dual: Dual, last: Solutions, factor: float = 1.0, fresh: bool = False) -> Snapshot:
    """Return a feasible point near `factor` times the `last` one, whose kernel sums it takes over.

    The two problems have the same variables and kernel. With `fresh`, sums that carry float32's error are
    computed anew.
    """
    base, sums = factor * last.beta, factor * last.sums
    if dual.primal:
        return Snapshot.at(dual.rows, base)
    beta = feasible(dual, base, sums[dual.rows] + dual.linear)
    if fresh and not last.exact.all():
        base, sums = np.zeros_like(base), np.zeros_like(sums)
    return Snapshot(dual.rows, beta, base, sums, 0, "float64" if last.exact.all() else "float32")


def feasible(dual: Dual, near: Vector, gradient: Vector) -> Vector:
    """Return a point in the box with each group's sum right. The variables that gain most make that up."""
    beta, equalities = np.clip(near, dual.lower, dual.upper), dual.equalities
    for bound in dual.lower, dual.upper:  # arithmetic rounds, and bounds must be exact
        np.copyto(beta, bound, where=np.abs(beta - bound) <= 1e-14 * np.abs(bound))
    lack = np.bincount(equalities, dual.start - beta).astype(np.float64)
    lack[np.abs(lack) <= 1e-13 * np.bincount(equalities, np.abs(beta))] = 0
    if lack.any():
        order = np.argsort(np.sign(lack)[equalities] * gradient)
        moved = beta[order]
        fill(moved, dual.lower[order], dual.upper[order], equalities[order], lack)
        beta[order] = moved
    return beta
