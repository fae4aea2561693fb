"""Run an inner solver on a block."""

import numpy as np

from kubesvm.arrays import Array, Vector
from kubesvm.backends.base import Multiplier, Subproblem
from kubesvm.backends.cpu.memory import aligned_table
from kubesvm.backends.cpu.projection import DIRECTION, PRODUCT, SCRATCH_ROWS, STATE, project
from kubesvm.backends.cpu.smo import run_smo
from kubesvm.backends.cpu.tables import cut_rows
from kubesvm.backends.cpu.team import Team

_FACE_REDUCTION = 0.5  # of the tolerance: the variables left out of the face need some of it
_SUFFICIENT = 0.25  # of the pairs' decrease, without which projection might not converge


def solve_block(
    block: Array, problem: Subproblem, team: Team, shared: Multiplier | None
) -> tuple[Vector, float]:
    """Return the new β and the change in the objective."""
    beta = problem.beta.copy()
    box = problem.lower, problem.upper, problem.groups
    scratch = aligned_table(2 + 2 * problem.group_count, len(beta), block.dtype)
    out = np.zeros(1)
    team.run(
        0, run_smo, (block, problem.gradient, beta, *box, problem.tolerance, problem.pairs, scratch), out
    )
    change, face = out.item(), np.flatnonzero(beta != problem.beta)
    if problem.method == "smo" or len(face) == 0:
        return beta, change

    # Projection moves every variable that it is given, and each then costs a kernel row. The pairs above
    # only chose the variables: their steps are kept only as a safeguard.
    among = aligned_table(len(face), len(face), block.dtype)
    team.run(2 * among.size, cut_rows, block, face, face, among, np.arange(len(face)), 0)
    scratch = aligned_table(SCRATCH_ROWS + problem.group_count, len(face), np.float64)
    scratch.fill(0)
    part, lists = problem.beta[face], (np.empty_like(face), np.empty(len(face), block.dtype))
    rule = _FACE_REDUCTION * problem.tolerance, problem.iterations, problem.method == "gvpm"
    box = problem.lower[face], problem.upper[face], problem.groups[face]
    gradient, multiply = problem.gradient[face], shared(among) if shared else None
    while project(among, gradient, part, *box, *rule, multiply is not None, scratch, *lists) and multiply:
        scratch[PRODUCT] = multiply(scratch[DIRECTION, : len(face)])
    projected = float(scratch[STATE, 0])
    if not projected <= _SUFFICIENT * change:  # a flat or indefinite block has defeated it
        return beta, change
    beta[face] = part
    return beta, projected
