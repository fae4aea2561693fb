"""A first pass over the chunks, and then violators fed back until all variables meet the tolerance."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from time import perf_counter

import numpy as np

from kubesvm.arrays import Indices
from kubesvm.model.dual import Dual
from kubesvm.model.kernel import Kernel
from kubesvm.solver.assessment import assess
from kubesvm.solver.bench import Worker
from kubesvm.solver.checkpointing import Checkpointing, Paused, Pauses, Snapshot
from kubesvm.solver.chunks.first_pass import FirstPass
from kubesvm.solver.chunks.passing import fed_back
from kubesvm.solver.chunks.pieces import Pieces
from kubesvm.solver.chunks.sums import kernel_sums
from kubesvm.solver.solution import ENDINGS, Ending, Solutions
from kubesvm.telemetry.record import Progress

_CHUNKS, _LEAST_SIZE, _MOST_SIZE = 8, 4000, 50_000
_REDUCTION = 0.02  # of the gap, in a pass
_MOST_ERROR = 0.3  # of the tolerance
_PATIENCE = 5  # passes that do not lower the objective
_SWEEP_ENTRIES = 2e9  # between two chances to stop


class Chunked:
    """Every rank of the worker's stock makes one, and calls `solve`. `rows` are the dual's, in the stock."""

    def __init__(
        self, dual: Dual, rows: Indices, kernel: Kernel, worker: Worker, checkpointing: Checkpointing
    ) -> None:
        settings, self._comm = worker.settings, worker.stock.comm
        self._dual, self._rows, self._kernel, self._worker = dual, rows, kernel, worker
        self._pieces = Pieces(dual, rows[dual.rows], kernel, settings.chunks, settings.tolerance)
        self._size = settings.chunks.size or min(max(-(-len(rows) // _CHUNKS), _LEAST_SIZE), _MOST_SIZE)
        self._resume, self._pauses = checkpointing.resume, Pauses(checkpointing, self._comm)
        self._rounds = self._resume.rounds if self._resume else 0
        self._beta, self._base, self._sums = dual.start, np.zeros(len(dual.start)), np.zeros(len(rows))
        self._progress, self._error = Progress(0, 0.0, 0.0, 0, 0, 0.0), 0.0

    def solve(self, warm: Snapshot | None, all_sums: bool) -> Solutions:
        """A single pass takes no `warm` start, and gives every row's kernel sum only if asked to."""
        single, start = self._pieces.chunks.single_pass, self._resume or warm
        first = FirstPass(self._pieces, self._worker, self._size)
        with self._attended():
            if start and not single and (start is warm or self._rounds >= first.steps):
                self._beta, self._rounds = start.beta, max(self._rounds, first.steps)
                if start.precision == "float64":
                    self._base, self._sums = start.base, start.sums
            elif (ending := self._pass(first)) or single:
                return self._as_it_stands(first, ending or "single-pass", all_sums)
            return self._feed_back()

    def _pass(self, first: FirstPass) -> Ending | None:
        if resume := self._resume:
            first.resume(resume.beta, resume.base, self._rounds)
        self._beta, self._base = first.state.beta, first.state.coefficients
        part = 1 if self._pieces.chunks.single_pass else 0.5
        while self._rounds < first.steps:
            self._progress = replace(self._progress, done=part * self._rounds / first.steps)
            first.take(self._rounds)
            self._rounds += 1
            if (ending := self._limit()) and (ending == "time-limit" or self._rounds < first.steps):
                return ending
            self._pauses.offer(self._snapshot)
        self._base = np.zeros(len(self._beta))
        return None

    def _feed_back(self) -> Solutions:
        dual, tolerance, lowest, waited = self._dual, self._pieces.tolerance, np.inf, 0
        while True:
            self._sweep()
            beta, gradient = self._beta, self._sums[dual.rows] + dual.linear
            found, sure = assess(dual, beta, gradient), tolerance - 2 * self._error
            gap, objective = found.gaps.item(), found.objectives.item()
            lowest, waited = (objective, 0) if objective < lowest else (lowest, waited + 1)
            if ending := self._limit() or ("stalled" if gap < sure or waited > _PATIENCE else None):
                rounds, exact = np.array([float(self._rounds)]), np.array([not self._error])
                return Solutions.at(dual, beta, self._sums, sure, ending)._replace(rounds=rounds, exact=exact)
            chosen, support = fed_back(dual, beta, gradient, self._size), int(np.count_nonzero(beta))
            self._progress = Progress(self._progress.round, gap, objective, len(chosen), support)
            part, moved = (chosen, beta[chosen], gradient[chosen]), beta.copy()
            moved[chosen] = self._pieces.improve(self._worker, *part, max(0.8 * sure, _REDUCTION * gap))[0]
            self._beta, self._rounds = moved, self._rounds + 1

    def _sweep(self) -> None:
        """Bring every row's kernel sum up to date."""
        steps = self._beta - self._base
        moved, self._base = steps.nonzero()[0], self._beta
        parts = np.array_split(moved, 1 + int(len(moved) * len(self._rows) / _SWEEP_ENTRIES))
        allowed, squares = (_MOST_ERROR * self._pieces.tolerance - self._error) / 2 / len(parts) ** 0.5, 0.0
        for part in parts:
            rows = self._pieces.rows[part]
            sums, error = kernel_sums(self._worker, self._kernel, rows, steps[part], self._rows, allowed)
            self._sums, squares = self._sums + sums, squares + error**2
            self._pauses.offer(self._snapshot)
            if show := self._worker.telemetry.on_round:
                show(self._progress)
        self._error += squares**0.5

    def _as_it_stands(self, first: FirstPass, ending: Ending, all_sums: bool) -> Solutions:
        """The gap is that of the last solve's variables and of one chunk, unless all sums are wanted."""
        dual, (beta, coefficients, live, gradient) = self._dual, first.state
        coefficients = coefficients / first.functions(self._rounds)
        known = live & (ending == "single-pass") & (self._resume is None or self._resume.rounds < first.steps)
        wanted = np.arange(len(beta)) if all_sums else np.union1d(first.members(0), np.flatnonzero(live))
        fresh, used = np.unique(dual.rows[wanted[~known[wanted]]]), coefficients.nonzero()[0]
        self._sums[dual.rows[known]] = (gradient - dual.linear)[known]
        terms, tolerance = (self._pieces.rows[used], coefficients[used]), self._pieces.tolerance
        self._sums[fresh] = kernel_sums(
            self._worker, self._kernel, *terms, self._rows[fresh], tolerance / 10
        )[0]
        gradient, live = self._sums[dual.rows] + dual.linear, np.flatnonzero(live) if live.any() else wanted
        own, seen = (assess(self._pieces.part(x), beta[x], gradient[x]) for x in (live, wanted))
        objective = np.array([(coefficients * (gradient - dual.linear) / 2 + beta * dual.linear).sum()])
        exact = len(wanted) == len(beta) and first.steps == 1 and seen.gaps.item() < tolerance
        facts = float(self._rounds), ENDINGS.index("converged" if exact else ending), False
        return Solutions(
            coefficients, self._sums, own.thresholds, objective, seen.gaps, *(np.array([x]) for x in facts)
        )

    def _limit(self) -> Ending | None:
        if self._comm.total(np.array(perf_counter() > self._worker.deadline)):
            return "time-limit"
        return "round-limit" if self._rounds >= (self._worker.settings.max_rounds or np.inf) else None

    def _snapshot(self) -> Snapshot:
        """It has no sums. In the first pass, its `base` holds the coefficients that stand for β."""
        return replace(Snapshot.at(self._dual.rows, self._beta.copy(), self._rounds), base=self._base.copy())

    @contextmanager
    def _attended(self) -> Iterator[None]:
        """Show the inner solves' rounds as the whole problem's, and save its snapshot when one is paused."""
        telemetry, show = self._worker.telemetry, self._worker.telemetry.on_round

        def on_round(inner: Progress) -> None:
            assert show
            self._progress = whole = replace(self._progress, round=self._progress.round + 1)
            show(whole if whole.done is None else replace(inner, round=whole.round, done=whole.done))

        telemetry.on_round = show and on_round
        try:
            yield
        except Paused:
            self._pauses.offer(self._snapshot, stop=True)
        finally:
            telemetry.on_round = show
