"""Transduction: two classes, and rows with no label that the boundary is to keep clear of.

It minimises C-SVC's objective over the function and over the guessed labels, of which a fixed number are
positive. Solves alternate with switches of the guesses, while the cost of those rows is raised to C.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.errors import InputError
from kubesvm.learners.duals import functions_of, pose, values_of
from kubesvm.learners.fitting import Fit, assemble
from kubesvm.learners.functions import Functions
from kubesvm.learners.questions import UNLABELLED, Question, Questions, Truth
from kubesvm.model.dual import Dual
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import Task
from kubesvm.solver.bench import Worker
from kubesvm.solver.checkpointing import Snapshot
from kubesvm.solver.methods import bench_for
from kubesvm.solver.solution import ENDINGS, Solutions
from kubesvm.solver.warm import feasible, warm_start
from kubesvm.solver.workshop import Batch, Workshop
from kubesvm.telemetry.record import Progress

_FIRST_PULL = 0.1  # of the labelled rows' coefficients, which the others may have between them at first
_LEAST_COST, _GROWTH = 1e-15, 2.0
_ROUGH = 0.02  # the tolerance of solves that only lead to other guesses
_PASSES, _LAST_PASSES = 10, 200  # of switches, at one cost and at the full one
_SOLVES = 40  # about
_BITS = 32  # guesses in a number of a stored state


@dataclass
class _State:
    """What the next solve is to be. Each one is stored in the ledger, under the number of solves so far."""

    signs: Vector
    """Each row's label or guess: 1 for the first class, and −1 for the second."""
    cost: float = 0.0
    """That of an unlabelled row, as a share of C."""
    fine: float = 0
    """Whether the solve is to the user's tolerance."""
    passes: float = 0
    """Those at this cost."""
    switches: float = 0
    rounds: float = 0

    def pack(self) -> Vector:
        bits = np.packbits(np.append(self.signs > 0, np.zeros(-len(self.signs) % _BITS, bool)))
        return np.append([self.cost, self.fine, self.passes, self.switches, self.rounds], bits.view("<u4"))

    @classmethod
    def unpack(cls, packed: Vector, rows: int) -> "_State":
        bits = np.unpackbits(packed[5:].astype("<u4").view(np.uint8))[:rows]
        return cls(2.0 * bits - 1, *packed[:5].tolist())


def check(task: Task, truth: Truth) -> None:
    known = truth.targets != UNLABELLED
    totals = np.bincount(truth.targets[known].astype(np.int64), truth.weights[known], 2)
    if not totals.all():
        name = truth.names[int(totals.argmin())]
        raise InputError(
            f"every labelled sample of class {name} has zero weight, and training needs each class"
        )
    Questions(task, replace(truth, targets=np.where(known, truth.targets, 0))).check(task)


def fit(task: Task, kernel: Kernel, truth: Truth, workshop: Workshop, vectors_wanted: bool = True) -> Fit:
    """Every rank calls this."""
    check(task, truth)
    rows, annealing = len(truth.targets), _Annealing(task, kernel, truth)
    results = workshop.run("fit", [Batch([0], rows, _SOLVES * float(rows) ** 2, annealing.work)], kernel)
    state, functions = _State.unpack(results[max(results)], rows), Functions.unpack(results[0])
    guessed = replace(truth, targets=(1 - state.signs) / 2)
    fitted = assemble(
        task, kernel, guessed, Questions(task, guessed), functions, workshop.stock, vectors_wanted
    )
    facts = {
        "unlabelled": len(annealing.open),
        "positives": int((state.signs[annealing.open] == annealing.positive).sum()),
        "positive_share": annealing.share,
        "switches": int(state.switches),
        "solves": max(results),
    }
    return replace(fitted, facts={"transduction": facts}, guesses=guessed.targets.astype(np.int64))


class _Annealing:
    def __init__(self, task: Task, kernel: Kernel, truth: Truth) -> None:
        self._task, self._kernel, self._truth = replace(task, type="c-svc"), kernel, truth
        self._unknown, used, higher = truth.targets == UNLABELLED, truth.weights > 0, truth.labels.argmax()
        self.open: Indices = np.flatnonzero(self._unknown & used)
        """The rows whose guesses count."""
        self.positive = -1.0 if higher else 1.0
        """The sign of the higher label."""
        among_known = float(np.mean(truth.targets[used & ~self._unknown] == higher))
        self.share = among_known if task.positive_share is None else task.positive_share
        self._shown, self._done, self._tried = 0, 0.0, set[tuple[float, float, int]]()

    def work(self, worker: Worker, _: list[int]) -> Iterator[tuple[int, Vector]]:
        """Yield the state after each solve, and at last the function, whose key is 0."""
        show = worker.telemetry.on_round

        def on_round(progress: Progress) -> None:
            assert show
            self._shown += 1
            show(replace(progress, round=self._shown, done=self._done))

        worker.telemetry.on_round = show and on_round
        try:
            yield from self._solves(worker)
        finally:
            worker.telemetry.on_round = show

    def _solves(self, worker: Worker) -> Iterator[tuple[int, Vector]]:
        task, truth, settings = self._task, self._truth, worker.settings
        rows, key = np.arange(len(truth.targets)), 1
        state = _State(np.where(truth.targets == 1, -1.0, 1.0), fine=1)
        while (stored := worker.recall(key)) is not None:
            state, key = _State.unpack(stored, len(rows)), key + 1
        bench = bench_for(worker, worker.stock, self._kernel, rows, _SOLVES)
        last, first_cost, self._shown = None, 0.0, int(state.rounds)
        while True:
            worker.settings = replace(
                settings,
                tolerance=settings.tolerance if state.fine else max(settings.tolerance, _ROUGH),
                max_rounds=settings.max_rounds and max(1, settings.max_rounds - int(state.rounds)),
            )
            weights = truth.weights * np.where(self._unknown, state.cost, 1)
            dual = pose(task, state.signs, weights)
            solved = bench.solve(dual, last and _start(dual, *last), key)
            last, state.rounds = (dual, solved), state.rounds + solved.rounds.item()
            more = self._advance(state, values_of(task, dual, solved), solved)
            if more and not worker.cut_short and state.rounds >= (settings.max_rounds or np.inf):
                worker.cut_short, solved.endings[0] = True, ENDINGS.index("round-limit")
            yield key, state.pack()
            if worker.cut_short or not more:
                break
            first_cost, key = first_cost or state.cost, key + 1
            self._done = 0.9 * float(np.log(2 * state.cost / first_cost) / np.log(2 / first_cost))
        solved, question = (
            solved._replace(rounds=np.array([state.rounds])),
            Question(rows[:1], rows, state.signs),
        )
        yield 0, functions_of(task, self._kernel, question, weights, dual, solved, worker.stock).pack()

    def _advance(self, state: _State, values: Vector, solved: Solutions) -> bool:
        """Set up the next solve, and say whether one is needed.

        The passes at a cost are limited, and so are the costs, so this ends whatever the kernel.
        """
        weights, idle = self._truth.weights[self.open], self._unknown & (self._truth.weights == 0)
        state.signs[idle] = np.where(values[idle] > 0, 1, -1)
        if not len(self.open):
            return False
        if not state.cost:
            ranked = self.open[np.argsort(-self.positive * values[self.open], kind="stable")]
            state.signs[ranked] = -self.positive
            state.signs[ranked[: round(self.share * len(ranked))]] = self.positive
            pull = _FIRST_PULL * np.abs(solved.beta).sum() / (self._task.c * weights.sum())
            state.cost, state.fine = float(np.clip(pull, _LEAST_COST, 1)), 0
            return True
        if ENDINGS[solved.endings[0]].endswith("limit"):
            return False
        signs = state.signs[self.open]
        switched = self.open[switches(signs, values[self.open], weights, solved.gaps.item())]
        # A kernel that is not positive definite can lead back to the same guesses.
        again = (tried := (state.cost, state.fine, zlib.crc32(signs.tobytes()))) in self._tried
        self._tried.add(tried)
        if len(switched) and not again and state.passes < (_PASSES if state.cost < 1 else _LAST_PASSES):
            state.signs[switched] *= -1
            state.switches, state.passes = state.switches + len(switched) // 2, state.passes + 1
        elif state.cost < 1:
            held = np.abs(solved.beta[self.open]) >= 0.99 * self._task.c * state.cost * weights
            # If no row is at its bound, a higher cost changes nothing.
            state.cost, state.passes = min(1.0, _GROWTH * state.cost) if held.any() else 1.0, 0
        elif not state.fine:
            state.fine = 1
        else:
            if len(switched):
                solved.endings[0] = ENDINGS.index("stalled")
            return False
        return True


def switches(signs: Vector, values: Vector, weights: Vector, doubt: float) -> Indices:
    """Return the rows of all pairs of unlike guesses that lose less if they are exchanged.

    A gain that an error of `doubt` in the values could explain does not count.
    """
    margins = signs * values
    gains = weights * (np.maximum(0, 1 - margins) - np.maximum(0, 1 + margins) - doubt)
    sides: list[Array] = [np.flatnonzero(signs == sign) for sign in (1, -1)]
    pairs = min(map(len, sides))
    best = np.array([side[np.argsort(-gains[side], kind="stable")[:pairs]] for side in sides])
    rows: Indices = best[:, gains[best].sum(axis=0) > 0].ravel()
    return rows


def _start(dual: Dual, before: Dual, last: Solutions) -> Snapshot:
    """A row that was at its bound is likely to be at its new one, even on the other side."""
    bounds, old = dual.lower + dual.upper, before.lower + before.upper
    near = np.where(last.beta == old, bounds, np.where(bounds * old < 0, -last.beta, last.beta))
    near[old == 0] = 0
    return replace(warm_start(dual, last), beta=feasible(dual, near, last.sums + dual.linear))
