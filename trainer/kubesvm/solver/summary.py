"""The figures of a solution, gathered from all ranks."""

from contextlib import closing
from dataclasses import replace

import numpy as np

from kubesvm.arrays import Indices, Matrix, Vector
from kubesvm.backends.variables import Variables
from kubesvm.model.dual import Dual
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.route import Route
from kubesvm.parallel.shard import Shard
from kubesvm.solver.level import Level, State
from kubesvm.solver.policy import Policy
from kubesvm.solver.solution import Ending, Solution
from kubesvm.solver.twins import Merged
from kubesvm.solver.working_set import Margins
from kubesvm.telemetry.record import Telemetry


def objective(variables: Variables) -> float:
    """Return this rank's part."""
    return float(0.5 * (variables.beta * (variables.gradient() + variables.linear)).sum())


def summarise(
    level: Level,
    state: State,
    ending: Ending,
    merged: Merged,
    shard: Shard,
    policy: Policy,
    telemetry: Telemetry,
) -> Solution:
    """End the top level. `shard` holds the rows that `merged` was made from."""
    comm, dual, precision = level.comm, merged.original, level.backend.arithmetic.precision
    which, (beta,), holders = level.homeward(level.backend.variables.beta)
    level.disband()
    variables, order = level.release(), np.argsort(which)  # the cache goes before the support vectors come
    beta, holder = merged.split(beta[order]), np.full(len(shard.rows), comm.rank)
    holder[dual.rows] = holders[order][merged.into]
    bounded = np.count_nonzero(((beta == dual.lower) | (beta == dual.upper)) & (beta != 0))
    totals = comm.total(np.append([objective(variables), bounded], np.bincount(holder, minlength=comm.size)))
    telemetry.rows = int(totals[2 + comm.rank])
    return Solution(
        *_support_of(dual, beta, shard, comm),
        thresholds=_thresholds(variables, state.margins, comm),
        objective=float(totals[0]),
        bounded=int(totals[1]),
        gap=state.margins.gap,
        rounds=state.rounds,
        algorithm=policy.algorithm,
        precision=precision,
        ending=ending,
    )


def _thresholds(variables: Variables, last: Margins, comm: Communicator) -> Vector:
    """Return each group's mean gradient over free variables or, with none, the middle of its range."""
    free, size = variables.free(), variables.group_count
    own = [np.bincount(variables.group[free], values, size) for values in (variables.gradient(free), None)]
    sums, counts = comm.total(np.array(own))
    return np.where(counts > 0, sums / np.maximum(counts, 1), last.middle)


def _support_of(dual: Dual, beta: Vector, shard: Shard, comm: Communicator) -> tuple[Indices, Matrix, Vector]:
    """Return the support vectors' places in the whole data set, their samples and their coefficients.

    Only rank 0 gets any.
    """
    coefficients = np.bincount(dual.rows, beta, len(shard.rows)).astype(np.float64)
    own = np.flatnonzero(coefficients)
    route = Route.to_one(comm, Route.to_all(comm, len(own)).received)
    support, coefficients = route.carry(np.array([shard.rows[own], coefficients[own]]).T).T
    return support.astype(np.int64), route.carry_matrix(shard.samples[own]), coefficients.copy()


def share_support(solution: Solution, wanted: bool, comm: Communicator) -> Solution:
    """Give rank 0's support vectors to the ranks that want them."""
    members = sorted({0, *np.flatnonzero(comm.stack(np.array(wanted))).tolist()})
    if comm.rank not in members or len(members) == 1:
        return solution
    with closing(comm.subset(members)) as group:
        route = Route.to_all(group, len(solution.support))
        return replace(
            solution,
            support=route.carry(solution.support),
            vectors=route.carry_matrix(solution.vectors),
            coefficients=route.carry(solution.coefficients),
        )
