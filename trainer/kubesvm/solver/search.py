"""The decomposition loop: select a working set, solve its block, update the gradient, and shrink."""

import math
from time import perf_counter

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.base import Backend, Subproblem
from kubesvm.backends.samples import Rows
from kubesvm.parallel.communicator import Communicator
from kubesvm.solver.policy import (
    BLOCK_REDUCTION,
    FIRST_PATIENCE,
    RESTORE_REDUCTION,
    SHRINK_BELOW,
    SHRINK_EVERY,
    WHOLE_REDUCTION,
    Policy,
)
from kubesvm.solver.settings import Settings
from kubesvm.solver.solution import Ending
from kubesvm.solver.working_set import NONE_KEPT, Kept, WorkingSet, select
from kubesvm.telemetry.record import Progress, Telemetry

_LEADER = 0
_ROWS_A_MESSAGE = 2016


class Search:
    """One rank's part in the loop. Every branch is taken on values that all ranks share to the bit."""

    def __init__(self, policy: Policy, settings: Settings, comm: Communicator, telemetry: Telemetry) -> None:
        self._policy, self._settings, self._comm, self._telemetry = policy, settings, comm, telemetry
        self._deadline = perf_counter() + (math.inf if settings.time_limit is None else settings.time_limit)
        self.rounds, self.objective = 0, 0.0
        self.stopped: Ending | None = None
        self._stuck, self._patience = False, FIRST_PATIENCE

    def optimise(self, backend: Backend, target: float) -> WorkingSet:
        """Work on the back end's variables until their gap is below `target`, or stops falling, or a stop.

        Return the last selection, which holds that gap. The back end's gradient is then up to date. Each time
        that the gap stops falling, the next search waits twice as long for it.
        """
        self._stuck = False
        last = self._optimise(backend, target)
        self._patience *= 2 if self._stuck else 1
        return last

    def _optimise(self, backend: Backend, target: float) -> WorkingSet:
        policy, telemetry = self._policy, self._telemetry
        live, queues = self._count(len(backend.variables)), 2 * backend.variables.group_count
        all_fit = live <= policy.size
        kept, next_look = NONE_KEPT, self.rounds + SHRINK_EVERY
        lowest, waited = math.inf, 0
        while True:
            count = max(1, live if all_fit else (policy.size - len(kept.ages)) // queues)
            chosen = select(backend, kept, count, self._comm, telemetry)
            gap = chosen.gap
            telemetry.lap("select")
            lowest, waited = (gap, 0) if gap < 0.9 * lowest else (lowest, waited + 1)
            self._stuck |= waited > self._patience * (1 + live // policy.size)
            if gap < target or self._stuck or self.stopped:
                return chosen
            if self._settings.shrinking and self.rounds >= next_look and not all_fit:
                next_look = self.rounds + SHRINK_EVERY
                if self._optimise_shrunken(backend, live, chosen, target):
                    kept, next_look = NONE_KEPT, self.rounds + 1
                    continue
            if telemetry.on_round:
                telemetry.on_round(Progress(self.rounds, gap, self.objective, live))
            reduction = WHOLE_REDUCTION if all_fit else BLOCK_REDUCTION
            kept = self._round(backend, chosen, max(0.5 * target, reduction * gap))

    def apply(self, backend: Backend, changes: Vector) -> None:
        """Bring the gradient on every rank up to date with each rank's `changes`, one for each variable."""
        variables, comm = backend.variables, self._comm
        columns, steps = variables.by_column(changes)
        free = np.zeros(len(variables.rows), bool)
        free[variables.column[variables.free()]] = True
        most, stride = int(comm.stack(np.array([len(columns)])).max()), max(1, _ROWS_A_MESSAGE // comm.size)
        for first in range(0, most, stride):
            part = columns[first : first + stride]
            rows = variables.rows[part].join(comm)
            facts = comm.concatenate(
                np.array([variables.ids[part], steps[first : first + stride], free[part]]).T
            )
            self._telemetry.lap("communication")
            backend.update(rows, facts[:, 0].astype(np.int64), facts[:, 1].copy(), facts[:, 2] > 0)

    def _optimise_shrunken(self, backend: Backend, live: int, chosen: WorkingSet, target: float) -> bool:
        """If most variables look settled, optimise the others alone for a while, and return True."""
        variables = backend.variables
        in_play = variables.live(chosen.greatest, chosen.least)
        count = self._count(len(in_play))
        if count > SHRINK_BELOW * live:
            return False
        narrower = backend.shrink(in_play, count)
        self._telemetry.lap("prepare")
        self._optimise(narrower, max(target, RESTORE_REDUCTION * chosen.gap))
        before = variables.beta.copy()
        variables.move(in_play, narrower.variables.beta)
        del narrower
        self.apply(backend, variables.beta - before)
        return True

    def _count(self, own: int) -> int:
        return int(self._comm.total(np.array([own]))[0])

    def _round(self, backend: Backend, chosen: WorkingSet, tolerance: float) -> Kept:
        table, comm, telemetry = chosen.table, self._comm, self._telemetry
        rows = Rows(backend.variables.rows.samples, table.sample[chosen.own].astype(np.int64)).join(comm)
        telemetry.lap("communication")
        decision = (
            self._decide(backend, rows, chosen, tolerance)
            if comm.rank == _LEADER
            else np.empty(len(rows) + 2)
        )
        comm.broadcast(decision, _LEADER)
        telemetry.lap("communication")
        beta, (change, late) = decision[:-2], decision[-2:].tolist()

        backend.variables.move(table.variable[chosen.own].astype(np.int64), beta[chosen.own])
        moved = np.flatnonzero(beta != table.beta)
        free = (table.lower < beta) & (beta < table.upper)
        backend.update(
            *_by_row(rows[moved], table.row[moved].astype(np.int64), (beta - table.beta)[moved], free[moved])
        )
        self.rounds, self.objective = self.rounds + 1, self.objective + change
        if late:
            self.stopped = "time-limit"
        elif self.rounds == self._policy.round_limit:
            self.stopped = "round-limit"
        elif len(moved) == 0:
            self.stopped = "stalled"
        return chosen.keep(beta, self._policy.size - self._policy.entering)

    def _decide(self, backend: Backend, rows: Rows, chosen: WorkingSet, tolerance: float) -> Vector:
        """Return the new β, the objective's change, and whether time is up. Only the leader decides."""
        block = backend.block(rows, chosen.table.variable[chosen.own].astype(np.int64))
        self._telemetry.lap("block")
        table, groups = chosen.table, chosen.table.group.astype(np.int64)
        middle = chosen.middle
        box = table.beta, table.lower, table.upper, groups, len(middle)
        problem = Subproblem(
            table.gradient - middle[groups],
            *box,
            tolerance,
            self._policy.method,
            self._policy.pairs,
            self._policy.iterations,
        )
        beta, change = backend.solve_block(block, problem)
        self._telemetry.lap("inner")
        return np.concatenate([beta, [change, perf_counter() >= self._deadline]])


def _by_row(rows: Rows, ids: Indices, steps: Vector, free: Array) -> tuple[Rows, Indices, Vector, Array]:
    """Merge the steps of variables that stand for the same row."""
    ordered = np.sort(ids)
    if (ordered[1:] != ordered[:-1]).all():
        return rows, ids, steps, free
    ids, first, which = np.unique(ids, return_index=True, return_inverse=True)
    return rows[first], ids, np.bincount(which, steps).astype(np.float64), np.bincount(which, free) > 0
