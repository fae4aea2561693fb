"""Solve a dual: set up a back end, search, and check the answer in float64 before calling it converged."""

from collections.abc import Callable
from functools import partial

import numpy as np

from kubesvm.backends.backend import Backend
from kubesvm.backends.devices import open_device
from kubesvm.backends.layout import arrange
from kubesvm.backends.profile import Profile
from kubesvm.backends.samples import Dense, Rows
from kubesvm.backends.variables import Variables
from kubesvm.model.dual import Dual
from kubesvm.model.kernel import Kernel
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.host import usable_threads
from kubesvm.parallel.links import first_links
from kubesvm.parallel.shard import Shard
from kubesvm.solver.audit import Audit
from kubesvm.solver.budget import Budget
from kubesvm.solver.checkpointing import Checkpointing
from kubesvm.solver.engine import Engine
from kubesvm.solver.level import Level, State
from kubesvm.solver.migration import Rebalancer
from kubesvm.solver.policy import choose_policy
from kubesvm.solver.roll import Stopwatch
from kubesvm.solver.search import Search
from kubesvm.solver.settings import Settings
from kubesvm.solver.snapshot import Keeper
from kubesvm.solver.solution import Ending, Solution
from kubesvm.solver.store import Store
from kubesvm.solver.summary import summarise
from kubesvm.solver.twins import merge_twins, unite_twins
from kubesvm.solver.working_set import Margins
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
    """Every rank calls this with its own variables and samples. Rank 0 gets the support vectors."""
    links = first_links(comm)
    telemetry.watch(comm.traffic)
    dual, shard, keys = unite_twins(dual, shard, comm)
    telemetry.rows = len(shard.rows)
    merged = merge_twins(dual, shard.samples, keys)
    samples, _ = arrange(shard.samples, kernel, comm)
    profile = Profile.of(samples, comm)
    telemetry.dear_kernel = profile.dear
    budget = Budget.of(shard, profile, settings, comm)
    own = dual.groups.max(initial=0) + 1, shard.rows.max(initial=-1) + 1, len(merged.dual.linear)
    groups, ends, counts, stores = comm.stack(np.array([*own, budget.store_rows])).astype(np.int64).T
    group_count, rows_in_all = int(groups.max()), int(ends.max())
    policy = choose_policy(settings, profile, int(counts.sum()), group_count)

    columns = Rows(samples, merged.distinct)
    variables = Variables.of(merged.dual, columns, shard.rows[merged.distinct], group_count)
    keeper = Keeper(checkpointing, merged, shard.rows, rows_in_all, comm)
    rounds, was_exact = keeper.resume(variables)
    if comm.size > 1:  # ranks give up their last columns, which must be a fair sample
        variables = variables.of_columns(np.random.default_rng(settings.seed).permutation(len(columns)))
    wide = isinstance(samples, Dense) and len(samples.centre) > _EXACT_WIDTH
    exact = was_exact or (rows_in_all <= _EXACT_UP_TO and not wide) or settings.tolerance < _FLOAT32_TOLERANCE
    state = State(Margins(*np.zeros((2, group_count))), rounds)

    telemetry.threads = settings.threads or usable_threads(comm)
    with open_device(
        settings.device, telemetry.threads, comm, samples, len(columns), rows_in_all**2
    ) as device:
        engine, telemetry.device = Engine(kernel, profile, device), device.name
        if engine.arithmetic(samples, exact).precision == "float64" and not was_exact:
            variables.forget_gradient()  # which a snapshot may have brought in float32
        start = partial(engine.start, rows_in_all=rows_in_all, budget=budget, telemetry=telemetry)
        level = Level(start(variables, exact), links, Store(comm, int(stores.min()), rows_in_all), rank_0=0)
        level.spare, level.behind = int(min(budget.spare_rows, device.room(samples))), True
        level.muster(counts.astype(np.float64), int(np.argmax(2 * counts >= counts.max())))
        telemetry.lap("prepare")

        rebalance, stopwatch = Rebalancer(engine, policy, level, telemetry), Stopwatch(telemetry, comm)
        search = Search(policy, settings, state, keeper, rebalance, stopwatch, telemetry)
        ending = _converge(search, level, state, start, settings, telemetry)
        solution = summarise(level, state, ending, merged, shard, policy, telemetry)
    telemetry.lap("prepare")
    return solution


def _converge(
    search: Search,
    level: Level,
    state: State,
    start: Callable[[Variables, bool], Backend],
    settings: Settings,
    telemetry: Telemetry,
) -> Ending:
    """Search until the gap, with room for the gradient's measured error on both sides, is within tolerance.

    The cheapest cure for that error is used first: search a little further; mend the entries that matter;
    carry on in float64.
    """
    tolerance = settings.tolerance
    audit, target = Audit(level, settings.seed), 0.95 * tolerance
    while True:
        last = search.optimise(level, target)
        error = audit.error(last)
        telemetry.lap("gradient")
        if last.gap + 2 * error < tolerance:
            return "converged"
        if state.stopped in ("time-limit", "round-limit"):
            return state.stopped
        if not state.stopped and error < max(tolerance, last.gap) / 4:
            if last.gap < target:
                target = 0.95 * (tolerance - 2 * error)
        elif level.backend.arithmetic.precision == "float64":
            return "stalled"
        elif last.gap < 2 * tolerance and error < _MENDABLE * tolerance and not audit.refined:
            audit.refine(last, error)
            telemetry.lap("gradient")
        else:
            variables = level.release()
            variables.forget_gradient()
            level.backend, level.behind = start(variables, True), True
            state.objective, state.stopped = np.nan, None
            telemetry.lap("prepare")
            audit = Audit(level, settings.seed)
