"""A solution, gathered from all ranks."""

import numpy as np

from kubesvm.solver.level import Level, State
from kubesvm.solver.snapshot import Keeper
from kubesvm.solver.solution import Ending, Solution
from kubesvm.solver.twins import Merged
from kubesvm.telemetry.record import Telemetry


def summarise(
    level: Level, state: State, ending: Ending, merged: Merged, keeper: Keeper, telemetry: Telemetry
) -> Solution:
    """End the top level."""
    comm, precision, variables = level.comm, level.backend.arithmetic.precision, level.backend.variables
    which, facts, holders = level.homeward(variables.beta, variables.sums[variables.column])
    level.disband()
    level.release()
    order = np.argsort(which, kind="stable")
    if comm.size > 1:
        holder = np.full(merged.original.rows.max(initial=-1) + 1, comm.rank)
        holder[merged.original.rows] = holders[order][merged.into]
        telemetry.rows = int(comm.total(np.bincount(holder, minlength=comm.size))[comm.rank])
    rows, (beta,), sums = keeper.gather(*facts[:, order], everywhere=True)
    return Solution(rows, beta, sums, state.margins.gap, state.rounds, precision, ending)
