"""Solve a dual: set up a back end, search, and check the answer in float64 before calling it converged."""

from collections.abc import Callable

import numpy as np
import scipy.sparse

from kubesvm.backends.base import Backend
from kubesvm.backends.cpu.backend import CpuBackend
from kubesvm.backends.cpu.team import Team
from kubesvm.backends.layout import arrange
from kubesvm.backends.precision import choose_arithmetic
from kubesvm.backends.samples import Dense, Rows
from kubesvm.backends.variables import Variables
from kubesvm.model.dual import Dual
from kubesvm.model.kernel import Kernel
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.host import default_cache_bytes, usable_threads
from kubesvm.parallel.shard import Shard
from kubesvm.solver.audit import Audit
from kubesvm.solver.checkpointing import Checkpointing
from kubesvm.solver.policy import choose_policy
from kubesvm.solver.search import Search
from kubesvm.solver.settings import Settings
from kubesvm.solver.solution import Ending, Solution
from kubesvm.solver.summary import objective, support_of, thresholds
from kubesvm.solver.twins import merge_twins
from kubesvm.solver.working_set import WorkingSet
from kubesvm.telemetry.record import Telemetry

_EXACT_UP_TO, _EXACT_WIDTH = 512, 4096  # rows and features on which float32 would save nothing
_FLOAT32_TOLERANCE = 1e-5  # the least that float32 is tried for
_MENDABLE = 20  # tolerances of error, past which float32 is given up


def solve(
    dual: Dual,
    shard: Shard,
    kernel: Kernel,
    settings: Settings,
    comm: Communicator,
    telemetry: Telemetry,
    checkpointing: Checkpointing | None = None,
) -> Solution:
    """Every rank calls this with its own variables and samples, and gets the same solution."""
    merged = merge_twins(dual, shard.samples)
    samples, _ = arrange(shard.samples, kernel, comm)
    own = samples.norms.max(initial=0), dual.groups.max(initial=0) + 1, shard.rows.max(initial=-1) + 1
    largest_norm, group_count, rows_in_all = comm.stack(np.array(own)).max(axis=0).tolist()
    whole = bool(comm.stack(np.array([samples.whole])).all())
    rows = Rows(samples, merged.distinct)
    variables = Variables.of(merged.dual, rows, shard.rows[merged.distinct], int(group_count))
    policy = choose_policy(settings, variables, comm)
    search = Search(policy, settings, comm, telemetry)
    telemetry.rows, telemetry.threads = len(shard.rows), settings.threads or usable_threads(comm)

    with Team(telemetry.threads) as team:

        def start(exact: bool) -> Backend:
            variables.sums.fill(0)
            backend = CpuBackend(
                variables,
                choose_arithmetic(kernel, samples, largest_norm, exact, whole),
                kernel=kernel,
                rows_in_all=int(rows_in_all),
                cache_bytes=_cache_bytes(settings, shard, comm),
                team=team,
                telemetry=telemetry,
            )
            telemetry.lap("prepare")
            search.apply(backend, variables.beta)
            search.objective = objective(variables, comm)
            return backend

        wide = isinstance(samples, Dense) and len(samples.centre) > _EXACT_WIDTH
        exact = (rows_in_all <= _EXACT_UP_TO and not wide) or settings.tolerance < _FLOAT32_TOLERANCE
        last, ending, backend = _converge(start, exact, search, settings, comm, telemetry)

    beta = merged.split(variables.beta)
    bounded = np.count_nonzero(((beta == dual.lower) | (beta == dual.upper)) & (beta != 0))
    solution = Solution(
        *support_of(dual, beta, shard, comm),
        thresholds=thresholds(variables, last, comm),
        objective=objective(variables, comm),
        bounded=int(comm.total(np.array([bounded]))[0]),
        gap=last.gap,
        rounds=search.rounds,
        algorithm=policy.algorithm,
        precision=backend.arithmetic.precision,
        ending=ending,
    )
    telemetry.lap("prepare")
    return solution


def _converge(
    start: Callable[[bool], Backend],
    exact: bool,
    search: Search,
    settings: Settings,
    comm: Communicator,
    telemetry: Telemetry,
) -> tuple[WorkingSet, Ending, Backend]:
    """Search until the gap, with room for the gradient's measured error on both sides, is within tolerance.

    The cheapest cure for that error is used first: search a little further; mend the entries that matter;
    carry on in float64.
    """
    tolerance = settings.tolerance
    backend, target = start(exact), 0.95 * tolerance
    audit = Audit(backend, comm, settings.seed)
    while True:
        last = search.optimise(backend, target)
        error = audit.error(last)
        telemetry.lap("gradient")
        if last.gap + 2 * error < tolerance:
            return last, "converged", backend
        if search.stopped in ("time-limit", "round-limit"):
            return last, search.stopped, backend
        if not search.stopped and error < max(tolerance, last.gap) / 4:
            if last.gap < target:
                target = 0.95 * (tolerance - 2 * error)
        elif backend.arithmetic.precision == "float64":
            return last, "stalled", backend
        elif last.gap < 2 * tolerance and error < _MENDABLE * tolerance and not audit.refined:
            audit.refine(last, error)
            telemetry.lap("gradient")
        else:
            del backend, audit  # their cache goes before the next one comes
            backend, search.stopped = start(True), None
            audit = Audit(backend, comm, settings.seed)


def _cache_bytes(settings: Settings, shard: Shard, comm: Communicator) -> int:
    if settings.cache_mb is not None:
        return int(settings.cache_mb * 2**20)
    samples = shard.samples
    return default_cache_bytes(comm, 12 * samples.nnz if scipy.sparse.issparse(samples) else samples.nbytes)
