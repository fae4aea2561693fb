"""Move a level's columns between ranks, with their variables, gradient and cached kernel values."""

from dataclasses import dataclass

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.parallel.links import measure_links
from kubesvm.parallel.route import Route
from kubesvm.parallel.shares import Division, transfers
from kubesvm.solver.balance import cache_travels, move_seconds
from kubesvm.solver.engine import Engine
from kubesvm.solver.level import Level
from kubesvm.solver.policy import Policy
from kubesvm.solver.probe import MARGIN, PROBE_ROWS, estimate_load
from kubesvm.solver.roll import Errand
from kubesvm.telemetry.record import Telemetry

_CACHE_ENTRIES_A_MESSAGE = 2**20


@dataclass(frozen=True)
class Rebalancer:
    """Every rank of a level calls it. The leader decides."""

    engine: Engine
    policy: Policy
    top: Level
    telemetry: Telemetry

    def __call__(self, level: Level, errand: Errand) -> None:
        comm, leader = level.comm, level.members[0]
        held, spare, behind, rows = comm.stack(
            np.array([len(level.backend.variables.rows), level.spare, level.behind, self.telemetry.rows])
        ).T
        plan = np.append(held, leader)
        if errand == Errand.REVIEW:
            if better := self._review(level, held, spare):
                plan = np.append(better.shares, better.leader)
        elif level.crew and (better := level.crew.balancer.plan):
            plan[level.members], plan[-1] = better.shares, level.members[better.leader]
        comm.broadcast(plan, leader)

        moves = transfers(held.astype(np.int64), plan[:-1])
        if moves.any():
            self._move(level, moves)
            self.telemetry.rebalances += 1
            if level is self.top:  # a column is taken to stand for as many repeats as its rank's average
                moved = np.rint(moves * (rows / np.maximum(held, 1))[:, None])
                self.telemetry.rows += int(moved[:, comm.rank].sum() - moved[comm.rank].sum())
        level.behind = bool(behind[leader])
        level.muster(held + moves.sum(axis=0) - moves.sum(axis=1), int(plan[-1]))
        self.telemetry.lap("communication")

    def _review(self, level: Level, held: Vector, spare: Vector) -> Division | None:
        """Return a division that brings idle ranks in, if it would be repaid before the next review."""
        comm, columns = level.comm, level.backend.variables.rows
        level.links = measure_links(comm)
        counts = np.minimum(held, PROBE_ROWS).astype(np.int64) * (np.arange(comm.size) == held.argmax())
        rows = columns[: counts[comm.rank]].carry(Route(comm, None, counts))
        load = estimate_load(
            self.engine, rows, held.sum(), (held + spare)[comm.rank], self.policy, comm, level.links
        )
        now = Division(held / held.sum(), level.members[0])
        better = load.best(now.leader, MARGIN)
        gain = 1 - load.seconds(better) / load.seconds(now)
        cost = move_seconds(held, better.shares, len(level.backend.cached_ids()), level.links, self.policy)
        joins = better.shares[held == 0].any()
        return better if gain * level.postpone_review() > cost and joins else None

    def _move(self, level: Level, moves: Indices) -> None:
        backend, comm = level.backend, level.comm
        route = Route(comm, moves[comm.rank], moves[:, comm.rank])
        held, given = len(backend.variables.rows), int(moves[comm.rank].sum())
        leaving = np.arange(held - given, held)
        arrived = backend.variables.of_columns(leaving).carry(route)
        if len(arrived.rows):
            backend.gain(arrived)
        if cache_travels(level.links, self.policy):
            _move_cache(level, moves, leaving)
        if given:
            backend.shed(given)
        level.spare, level.rearranged = max(0, level.spare + given - len(arrived.rows)), True


def _move_cache(level: Level, moves: Indices, leaving: Indices) -> None:
    """Send on the rows that every giver has cached."""
    backend, comm = level.backend, level.comm
    sent, received, given = moves[comm.rank], moves[:, comm.rank], moves.sum(axis=1)
    own = backend.cached_ids() if len(leaving) else np.empty(0, np.int64)
    ids, holders = np.unique(comm.concatenate(own), return_counts=True)
    ids = ids[holders == np.count_nonzero(given)]
    step = max(1, _CACHE_ENTRIES_A_MESSAGE // max(given.max(), moves.sum(axis=0).max()))
    for first in range(0, len(ids), step):
        some = ids[first : first + step]
        parts = [
            backend.cached_rows(some, x).ravel() for x in np.split(leaving, sent.cumsum()[:-1]) if len(x)
        ]
        flat = (
            parts[0]
            if len(parts) == 1
            else np.concatenate([np.empty(0, backend.arithmetic.precision), *parts])
        )
        flat = comm.exchange(flat, len(some) * sent, len(some) * received)
        if received.any():
            parts = np.split(flat, len(some) * received.cumsum()[:-1])
            backend.preload(some, [part.reshape(len(some), -1) for part in parts])
