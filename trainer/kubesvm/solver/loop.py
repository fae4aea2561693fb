"""Solve a dual: set up a back end, search, and check the answer in float64 before calling it converged."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse

from kubesvm.backends.base import Backend
from kubesvm.backends.cpu.backend import CpuBackend
from kubesvm.backends.cpu.team import Team
from kubesvm.backends.layout import arrange
from kubesvm.backends.precision import Arithmetic, choose_arithmetic, probes
from kubesvm.backends.samples import every_row
from kubesvm.backends.variables import Variables
from kubesvm.errors import InputError
from kubesvm.model.dual import Dual
from kubesvm.model.kernel import Kernel
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.host import default_cache_bytes, usable_threads
from kubesvm.parallel.shard import Shard, join_rows
from kubesvm.solver.policy import choose_policy
from kubesvm.solver.search import Search
from kubesvm.solver.settings import Settings
from kubesvm.solver.solution import Ending, Solution
from kubesvm.solver.working_set import WorkingSet
from kubesvm.telemetry.record import Telemetry

_EXACT_UP_TO = 512  # rows; float32 would save nothing
_FIRST_AUDIT = 2000  # rounds


def solve(
    dual: Dual, shard: Shard, kernel: Kernel, settings: Settings, comm: Communicator, telemetry: Telemetry
) -> Solution:
    """Every rank calls this with its own variables and samples, and gets the same solution."""
    samples, _ = arrange(shard.samples, kernel, comm)
    last_group = 0 if dual.groups is None else dual.groups.max(initial=0)
    facts = comm.stack(np.array([samples.norms.max(initial=0), last_group, shard.rows.max(initial=-1), len(dual.linear)]))
    largest_norm, group_count, rows_in_all = float(facts[:, 0].max()), *(facts[:, 1:3].max(axis=0) + 1).astype(int).tolist()
    count = int(facts[:, 3].sum())
    variables = Variables.of(dual, every_row(samples), shard.rows, group_count)
    policy = choose_policy(settings, group_count)
    search = Search(policy, settings, comm, telemetry)
    telemetry.rows, telemetry.threads = len(shard.rows), settings.threads or usable_threads(comm)
    data_bytes = 12 * shard.samples.nnz if scipy.sparse.issparse(shard.samples) else shard.samples.nbytes
    cache_bytes = default_cache_bytes(comm, data_bytes) if settings.cache_mb is None else int(settings.cache_mb * 2**20)
    rng = np.random.default_rng(settings.seed)

    with Team(telemetry.threads) as team:
        def start(exact: bool) -> Backend:
            variables.sums.fill(0)
            arithmetic = choose_arithmetic(kernel, samples, largest_norm, exact)
            backend = CpuBackend(variables, arithmetic, kernel=kernel, rows_in_all=rows_in_all, cache_bytes=cache_bytes, team=team, telemetry=telemetry)
            telemetry.lap("prepare")
            search.apply(backend, variables.beta)
            search.objective = _objective(variables, comm)
            return backend

        backend = start(rows_in_all <= _EXACT_UP_TO)
        tolerance = settings.tolerance
        target = 0.98 * tolerance
        while True:
            last = search.optimise(backend, count, target, max(_FIRST_AUDIT, 2 * search.rounds))
            error = _gradient_error(backend, rng, comm)
            telemetry.lap("gradient")
            if last.gap + 2 * error < tolerance:
                ending: Ending = "converged"
                break
            rough = not error < max(tolerance, last.gap) / 4
            if backend.arithmetic.precision == "float32" and (rough or search.stopped == "stalled") and search.stopped in (None, "stalled"):
                del backend
                backend, search.stopped = start(exact=True), None
                continue
            if search.stopped or rough:
                ending = search.stopped or "stalled"
                break
            if last.gap < target:
                target = 0.98 * (tolerance - 2 * error)

    columns, coefficients = variables.by_column(variables.beta)
    support = comm.concatenate(variables.ids[columns])
    order = np.argsort(support)
    vectors = join_rows(shard.samples[columns], comm)
    free = (variables.lower < variables.beta) & (variables.beta < variables.upper)
    n = group_count
    sums = comm.total(np.concatenate([np.bincount(variables.group[free], variables.gradient()[free], n), np.bincount(variables.group[free], minlength=n), [np.count_nonzero(~free & (variables.beta != 0))]]))
    thresholds = np.where(sums[n:-1] > 0, sums[:n] / np.maximum(sums[n:-1], 1), (last.least + last.greatest) / 2)
    return Solution(support[order], vectors if comm.size == 1 else vectors[order], comm.concatenate(coefficients)[order], thresholds, _objective(variables, comm), int(sums[-1]), last.gap, search.rounds, policy.algorithm, backend.arithmetic.precision, ending)


def _objective(variables: Variables, comm: Communicator) -> float:
    return float(comm.total(np.array([0.5 * (variables.beta * (variables.gradient() + variables.linear)).sum()]))[0])


def _gradient_error(backend: Backend, rng: np.random.Generator, comm: Communicator) -> float:
    variables = backend.variables
    checked = probes(variables.rows.samples.norms, rng)
    held = comm.concatenate(variables.sums[checked])
    columns, weights = variables.by_column(variables.beta)
    exact = comm.total(backend.exact(variables.rows[columns], weights, variables.rows[checked].join(comm)))
    return 1.5 * float(np.abs(held - exact).max())
