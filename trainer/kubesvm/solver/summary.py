"""The figures of a solution, gathered from all ranks."""

import numpy as np

from kubesvm.arrays import Vector
from kubesvm.backends.variables import Variables
from kubesvm.parallel.communicator import Communicator
from kubesvm.solver.level import Level, State
from kubesvm.solver.snapshot import Keeper
from kubesvm.solver.solution import Ending, Solution
from kubesvm.solver.twins import Merged
from kubesvm.solver.working_set import Margins
from kubesvm.telemetry.record import Telemetry


def objective(variables: Variables) -> float:
    """Return this rank's part."""
    return float(0.5 * (variables.beta * (variables.gradient() + variables.linear)).sum())


def summarise(
    level: Level, state: State, ending: Ending, merged: Merged, keeper: Keeper, telemetry: Telemetry
) -> Solution:
    """End the top level."""
    comm, precision, variables = level.comm, level.backend.arithmetic.precision, level.backend.variables
    which, facts, holders = level.homeward(variables.beta, variables.sums[variables.column])
    level.disband()
    variables, order = level.release(), np.argsort(which, kind="stable")
    if comm.size > 1:
        holder = np.full(merged.original.rows.max(initial=-1) + 1, comm.rank)
        holder[merged.original.rows] = holders[order][merged.into]
        telemetry.rows = int(comm.total(np.bincount(holder, minlength=comm.size))[comm.rank])
    rows, (beta,), sums = keeper.gather(*facts[:, order], everywhere=True)
    return Solution(
        rows,
        beta,
        sums,
        thresholds=thresholds(variables, state.margins, comm),
        objective=float(comm.total(np.array(objective(variables)))),
        gap=state.margins.gap,
        rounds=state.rounds,
        precision=precision,
        ending=ending,
    )


def thresholds(variables: Variables, last: Margins, comm: Communicator) -> Vector:
    """Return each group's mean gradient over free variables or, with none, the middle of its range."""
    free, size = variables.free(), variables.group_count
    own = [np.bincount(variables.group[free], values, size) for values in (variables.gradient(free), None)]
    sums, counts = comm.total(np.array(own))
    return np.where(counts > 0, sums / np.maximum(counts, 1), last.middle)
