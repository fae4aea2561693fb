"""Solve a dual: set up a back end, search, and check the answer in float64 before calling it converged."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from kubesvm.arrays import Indices
from kubesvm.backends.backend import Backend
from kubesvm.backends.devices import choose_device
from kubesvm.backends.layout import arrange
from kubesvm.backends.profile import Profile
from kubesvm.backends.samples import Dense, Rows, every_row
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
from kubesvm.solver.policy import FLOAT32_TOLERANCE, choose_policy
from kubesvm.solver.roll import Stopwatch
from kubesvm.solver.search import Search
from kubesvm.solver.settings import Settings
from kubesvm.solver.snapshot import Keeper
from kubesvm.solver.solution import Ending, Solution
from kubesvm.solver.store import Store
from kubesvm.solver.summary import summarise
from kubesvm.solver.twins import Merged, first_equal, merge_twins, unite_twins
from kubesvm.solver.working_set import Margins
from kubesvm.telemetry.record import Telemetry

_EXACT_UP_TO, _EXACT_WIDTH = 512, 4096  # rows and features on which float32 would save nothing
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
    """Every rank calls this with its own variables and samples."""
    first_links(comm)
    telemetry.watch(comm.traffic)
    dual, shard, keys = unite_twins(dual, shard, comm)
    telemetry.rows, first = len(shard.rows), first_equal(shard.samples, keys)
    samples, _ = arrange(shard.samples, kernel, comm)
    profile = Profile.of(samples, comm)
    budget, rows_in_all = Budget.of(shard, profile, settings, comm), comm.total(np.array(len(first)))
    telemetry.threads = settings.threads or usable_threads(comm)
    open_device = choose_device(settings.device, comm, samples, len(first), float(rows_in_all) ** 2)
    with open_device(telemetry.threads) as device:
        loop = Loop(
            every_row(samples), shard.rows, first, Engine(kernel, profile, device), budget, comm, telemetry
        )
        return loop.solve(dual, settings, checkpointing)


@dataclass
class Loop:
    """Solves duals over the same rows. On one rank, each finds the kernel rows that the last one cached."""

    rows: Rows
    ids: Indices
    """Each row's place among those of all ranks."""
    first: Indices
    """Each row's first equal on this rank."""
    engine: Engine
    budget: Budget
    comm: Communicator
    telemetry: Telemetry
    _backend: Backend | None = field(default=None, init=False)
    _merged: Merged | None = field(default=None, init=False)

    def solve(self, dual: Dual, settings: Settings, checkpointing: Checkpointing | None) -> Solution:
        comm, engine, telemetry, samples = self.comm, self.engine, self.telemetry, self.rows.samples
        telemetry.dear_kernel, telemetry.device = engine.profile.dear, engine.device.name
        merged = self._merged = merge_twins(dual, self.first, self._merged)
        own = dual.group_count, len(self.ids), len(merged.dual.linear), self.budget.store_rows
        groups, held, counts, stores = comm.stack(np.array(own)).astype(np.int64).T
        group_count, rows_in_all = int(groups.max()), int(held.sum())
        policy = choose_policy(settings, engine.profile, int(counts.sum()), group_count)

        columns = self.rows[merged.distinct]
        variables = Variables.of(merged.dual, columns, self.ids[merged.distinct], group_count)
        keeper = Keeper(checkpointing, merged, self.ids, rows_in_all, comm)
        rounds, was_exact = keeper.resume(variables)
        if comm.size > 1:  # ranks give up their last columns, which must be a fair sample
            variables = variables.of_columns(np.random.default_rng(settings.seed).permutation(len(columns)))
        wide = isinstance(samples, Dense) and len(samples.centre) > _EXACT_WIDTH
        exact = (
            was_exact or (rows_in_all <= _EXACT_UP_TO and not wide) or settings.tolerance < FLOAT32_TOLERANCE
        )
        if engine.arithmetic(samples, exact).precision == "float64" and not was_exact:
            variables.forget_gradient()  # which a snapshot may have brought in float32

        def start(variables: Variables, exact: bool) -> Backend:
            if self._backend and self._backend.arithmetic == engine.arithmetic(samples, exact):
                self._backend.adopt(variables)
                return self._backend
            self._backend = None
            backend = engine.start(variables, exact, rows_in_all, self.budget, telemetry)
            self._backend = backend if comm.size == 1 else None
            return backend

        state, store = (
            State(Margins(*np.zeros((2, group_count))), rounds),
            Store(comm, int(stores.min()), rows_in_all),
        )
        level = Level(start(variables, exact), first_links(comm), store, rank_0=0)
        level.spare, level.behind = int(min(self.budget.spare_rows, engine.device.room(samples))), True
        level.muster(counts.astype(np.float64), int(np.argmax(2 * counts >= counts.max())))
        telemetry.lap("prepare")

        rebalance, stopwatch = Rebalancer(engine, policy, level, telemetry), Stopwatch(telemetry, comm)
        search = Search(policy, settings, state, keeper, rebalance, stopwatch, telemetry)
        ending = _converge(search, level, state, start, settings, telemetry)
        solution = summarise(level, state, ending, merged, keeper, telemetry)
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
