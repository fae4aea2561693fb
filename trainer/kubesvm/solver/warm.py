"""Start a solve from the solution of a neighbouring problem."""

import numpy as np

from kubesvm.model.dual import Dual, fill
from kubesvm.solver.checkpointing import Snapshot
from kubesvm.solver.solution import Solutions


def warm_start(dual: Dual, last: Solutions, factor: float = 1.0, fresh: bool = False) -> Snapshot:
    """Return a feasible point near `factor` times the `last` one, whose kernel sums it takes over.

    The two problems have the same variables and kernel. Where a group's sum is off, the variables that gain
    most by it make up the difference. With `fresh`, sums that carry float32's error are computed anew.
    """
    base, sums, equalities = factor * last.beta, factor * last.sums, dual.equalities
    beta = np.clip(base, dual.lower, dual.upper)
    for bound in dual.lower, dual.upper:  # scaling rounds, and bounds must be exact
        np.copyto(beta, bound, where=np.abs(beta - bound) <= 1e-14 * np.abs(bound))
    lack = np.bincount(equalities, dual.start - beta).astype(np.float64)
    lack[np.abs(lack) <= 1e-13 * np.bincount(equalities, np.abs(beta))] = 0
    if lack.any():
        order = np.argsort(np.sign(lack)[equalities] * (sums[dual.rows] + dual.linear))
        moved = beta[order]
        fill(moved, dual.lower[order], dual.upper[order], equalities[order], lack)
        beta[order] = moved
    if fresh and not last.exact.all():
        base, sums = np.zeros_like(base), np.zeros_like(sums)
    return Snapshot(dual.rows, beta, base, sums, 0, "float64" if last.exact.all() else "float32")
