"""The decomposition loop: select a working set, solve its block, update the gradient, and shrink."""

import math
from collections.abc import Callable
from time import perf_counter

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.solver.level import Crew, Level, State
from kubesvm.solver.policy import (
    BLOCK_REDUCTION,
    FIRST_PATIENCE,
    ROWS_A_MESSAGE,
    SHRINK_BELOW,
    SHRINK_EVERY,
    WHOLE_REDUCTION,
    Policy,
    restoring_gap,
)
from kubesvm.solver.roll import Answers, Errand, Roll, Stopwatch, call_roll
from kubesvm.solver.round import Rounds
from kubesvm.solver.settings import Settings
from kubesvm.solver.snapshot import Keeper
from kubesvm.solver.working_set import Kept, Margins, WorkingSet, assemble, places
from kubesvm.telemetry.record import Progress, Telemetry

_SHOW_SECONDS = 0.5
_REARRANGING = Errand.BALANCE, Errand.REVIEW


class Search:
    """One rank's part in the loop. Every branch is taken on values that all ranks share to the bit."""

    def __init__(
        self,
        policy: Policy,
        settings: Settings,
        state: State,
        keeper: Keeper,
        rebalance: Callable[[Level, Errand], None],
        stopwatch: Stopwatch,
        telemetry: Telemetry,
    ) -> None:
        self._policy, self._settings, self._state, self._keeper = policy, settings, state, keeper
        self._rebalance, self._stopwatch, self._telemetry = rebalance, stopwatch, telemetry
        self._deadline = perf_counter() + (math.inf if settings.time_limit is None else settings.time_limit)
        self._patience, self._show_at, self._first_round = FIRST_PATIENCE, 0.0, state.rounds
        self._levels: list[Level] = []

    def optimise(self, level: Level, target: float) -> Margins:
        """Work on the level's variables until their gap is below `target`, or stops falling, or a stop.

        The gradient is then up to date. Each time that the gap stops falling, the next search waits twice
        as long for it.
        """
        self._state.stuck = False
        self._optimise(level, target)
        self._patience *= 2 if self._state.stuck else 1
        return self._state.margins

    def _optimise(self, level: Level, target: float) -> None:
        self._levels.append(level)
        errand = Errand.NONE
        while errand != Errand.DONE:
            errand = level.summon(
                self._work(level, level.crew, target) if level.crew else errand, self._state
            )
            self._telemetry.lap("select")
            if errand in _REARRANGING:
                self._rebalance(level, errand)
            elif errand != Errand.DONE:
                self._attend(errand)
        self._levels.pop()

    def _work(self, level: Level, crew: Crew, target: float) -> Errand:
        """Run rounds until the level is done, or its crew is to change."""
        policy, state, backend = self._policy, self._state, level.backend
        held = crew.comm.stack(np.array(len(backend.variables))).astype(np.int64)
        live = int(held.sum())
        all_fit, rounds = live <= policy.size, Rounds(backend, crew, policy, self._telemetry)
        kept, next_look = Kept.none(crew.comm.size), state.rounds + SHRINK_EVERY
        lowest, waited = math.inf, 0
        crew.store.stock(backend.variables, live * policy.profile.row_bytes)
        self._stopwatch.split()
        while True:
            while level.behind:
                if errand := self._heed(self._catch_up(level, crew, rounds), rounds):
                    return errand
            chosen, roll = self._select(level, crew, rounds, kept, held)
            state.margins, state.live, gap = chosen.margins, live, chosen.margins.gap
            lowest, waited = (gap, 0) if gap < 0.9 * lowest else (lowest, waited + 1)
            state.stuck |= waited > self._patience * (1 + live // policy.size)
            if roll.late[0] and state.rounds > self._first_round:
                state.stopped = state.stopped or "time-limit"
            if gap < target or state.stuck or state.stopped:
                rounds.settle()
                if not roll.owing.any():
                    return Errand.DONE
                continue
            if errand := self._heed(roll, rounds):
                return errand
            if self._settings.shrinking and state.rounds >= next_look and not all_fit:
                next_look = state.rounds + SHRINK_EVERY
                if self._optimise_shrunken(level, crew, rounds, bool(roll.owing.any()), target):
                    if state.margins.gap < target and level is not self._levels[0]:
                        return Errand.DONE  # a wider level checks these variables along with its own
                    kept, next_look = Kept.none(crew.comm.size), state.rounds + 1
                    continue
            self._show()
            reduction = WHOLE_REDUCTION if all_fit else BLOCK_REDUCTION
            beta, change = rounds.run(chosen, roll, max(0.5 * target, reduction * gap))
            state.rounds, state.objective = state.rounds + 1, state.objective + change
            state.support += int(np.count_nonzero(beta) - np.count_nonzero(chosen.table.beta))
            if state.rounds >= policy.round_limit:
                state.stopped = "round-limit"
            elif (beta == chosen.table.beta).all():
                state.stopped = "stalled"
            kept = chosen.keep(beta, policy.staying(chosen.free(beta), live))

    def _select(
        self, level: Level, crew: Crew, rounds: Rounds, kept: Kept, held: Indices
    ) -> tuple[WorkingSet, Roll]:
        rank, groups = crew.comm.rank, level.backend.variables.group_count
        counts = places(self._policy.size, kept, held, 2 * groups)
        offer = rounds.offer(kept, int(counts[rank]))
        lengths = (kept.counts + 2 * groups * counts) * offer.facts.shape[1]
        roll, answers = self._call_roll(level, crew, rounds, rounds.owing, offer.facts.ravel(), lengths)
        chosen = assemble(*answers, rank, groups)
        self._telemetry.lap("select")
        return chosen, roll

    def _catch_up(self, level: Level, crew: Crew, rounds: Rounds) -> Roll:
        """Add to the gradient some of the changes that it lacks."""
        variables, comm, telemetry = level.backend.variables, crew.comm, self._telemetry
        columns, steps = variables.by_column(variables.beta - variables.base)
        free = np.zeros(len(variables.rows), bool)
        free[variables.column[variables.free()]] = True
        telemetry.lap("gradient")
        roll, _ = self._call_roll(
            level, crew, rounds, len(columns), np.empty(0), np.zeros(comm.size, np.int64)
        )
        messages = max(1, math.ceil(roll.owing.sum() / ROWS_A_MESSAGE))
        counts = -(-roll.owing.astype(np.int64) // messages)
        sent, level.behind = columns[: counts[comm.rank]], messages > 1
        if counts.any():
            own = np.array([variables.ids[sent], steps[: len(sent)], free[sent]]).T
            ids, steps, lasting = comm.concatenate(own, counts).T
            ids = ids.astype(np.int64)
            rows = crew.store.fetch(variables.rows[sent], ids, np.repeat(np.arange(comm.size), counts))
            telemetry.lap("communication" if comm.size > 1 else "gradient")
            level.backend.update(rows, ids, steps.copy(), lasting > 0)
        done = variables.column <= sent.max(initial=-1) if level.behind else slice(None)
        variables.base[done] = variables.beta[done]
        if not level.behind and math.isnan(self._state.objective):
            totals = comm.total(np.array([variables.objective(), np.count_nonzero(variables.beta)]))
            self._state.objective, self._state.support = float(totals[0]), int(totals[1])
        return roll

    def _optimise_shrunken(
        self, level: Level, crew: Crew, rounds: Rounds, owing: bool, target: float
    ) -> bool:
        """If most variables look settled, optimise the others alone for a while, and return True."""
        variables, margins = level.backend.variables, self._state.margins
        for _ in range(1 + owing):  # a first look is enough to say no, even at a gradient that lags
            in_play = level.backend.gradient.live(margins.greatest, margins.least)
            count = int(crew.comm.total(np.array(len(in_play))))
            if count > SHRINK_BELOW * self._state.live:
                return False
            rounds.settle()
        narrower = level.narrower(in_play, count)
        self._telemetry.lap("prepare")
        self._optimise(narrower, restoring_gap(margins.gap, target))
        which, (beta,), _ = narrower.homeward(narrower.backend.variables.beta)
        narrower.disband()
        variables.move(which, beta)
        level.behind = True
        self._stopwatch.split()
        return True

    def _call_roll(
        self, level: Level, crew: Crew, rounds: Rounds, owing: int, payload: Vector, lengths: Indices
    ) -> tuple[Roll, Answers]:
        now, errand = perf_counter(), self._keeper.errand(leading=crew.comm.rank == 0)
        balancing = self._settings.shares == "speed"
        if crew.comm.rank == 0 and not errand:
            if balancing and level.has_idle_ranks and level.review_is_due():
                errand = Errand.REVIEW
            elif not level.shows_progress and now > self._show_at:
                errand, self._show_at = Errand.SHOW, now + _SHOW_SECONDS
        own = [errand, now >= self._deadline, owing, len(level.backend.variables.rows), level.spare]
        roll, answers = call_roll(crew.comm, own + self._stopwatch.split(), payload, lengths)
        if balancing and crew.comm.size > 1 and crew.balancer.observe(roll):
            if crew.comm.rank == 0:
                crew.balancer.look(rounds.spread, crew.links, self._policy, level.backend)
            verdict = np.array([Errand.BALANCE if crew.balancer.plan else Errand.NONE], np.int64)
            crew.comm.broadcast(verdict)
            roll.errand[0] = max(roll.errand[0], verdict[0])
        return roll, answers

    def _heed(self, roll: Roll, rounds: Rounds) -> Errand:
        """Do what the roll asks for, or return it if it changes the crew."""
        if errand := Errand(int(max(roll.errand.tolist()))):
            rounds.settle()
            if errand in _REARRANGING:
                return errand
            self._attend(errand)
        return Errand.NONE

    def _attend(self, errand: Errand) -> None:
        """Bring in the idle ranks of every level, for an errand that needs the whole world."""
        news = None
        for level in reversed(self._levels):
            if level.crew:
                level.summon(errand, self._state)
            if errand != Errand.SHOW:
                news = self._keeper.collect(level, news, top=level is self._levels[0])
        if news is None:
            self._show()
        else:
            self._keeper.save(news, self._levels[0], self._state.rounds, stop=errand == Errand.STOP)
            self._telemetry.lap("prepare")
            self._stopwatch.split()

    def _show(self) -> None:
        if self._telemetry.on_round and self._state.live:
            state = self._state
            self._telemetry.on_round(
                Progress(state.rounds, state.margins.gap, state.objective, state.live, state.support)
            )
