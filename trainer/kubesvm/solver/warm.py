"""Start a solve from the solution of a neighbouring problem."""

import numpy as np

from kubesvm.model.dual import Dual, fill
from kubesvm.solver.checkpointing import Snapshot
from kubesvm.solver.solution import Solution


def warm_start(dual: Dual, last: Solution, factor: float = 1.0) -> Snapshot:
    """Return a feasible point near `factor` times the `last` one, whose kernel sums it takes over.

    The two problems have the same variables and kernel. Where a group's sum is off, the variables that gain
    most by it make up the difference.
    """
    base, sums = factor * last.beta, factor * last.sums
    beta, gradient = np.clip(base, dual.lower, dual.upper), sums[dual.rows] + dual.linear
    for bound in dual.lower, dual.upper:  # scaling rounds, and bounds must be exact
        np.copyto(beta, bound, where=np.abs(beta - bound) <= 1e-14 * np.abs(bound))
    for group, lack in enumerate(np.bincount(dual.groups, dual.start - beta).tolist()):
        if abs(lack) > 1e-13 * np.abs(beta).sum():
            bound = dual.upper if lack > 0 else dual.lower
            able = np.flatnonzero((dual.groups == group) & (beta != bound))
            able = able[np.argsort(np.sign(lack) * gradient[able])]
            beta[able] = fill(beta[able], bound[able], abs(lack))
    return Snapshot(dual.rows, beta, base, sums, 0, last.precision)
