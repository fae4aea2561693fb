"""Train a model: a problem for each of its functions, and five more each if it is to give probabilities."""

from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from kubesvm.arrays import Indices, Vector
from kubesvm.errors import InputError
from kubesvm.learners.calibration import FOLDS, calibrate
from kubesvm.learners.duals import functions_of, pose, values_of
from kubesvm.learners.folds import stratified_folds
from kubesvm.learners.functions import Figures, Functions
from kubesvm.learners.questions import Question, Questions, Truth
from kubesvm.learners.xi_alpha import FIRST_KEY, suspects_of
from kubesvm.model.kernel import Kernel
from kubesvm.model.linear import linear_model
from kubesvm.model.task import CLASSIFIERS, Task
from kubesvm.model.trained import Model
from kubesvm.solver.bench import Bench, Worker
from kubesvm.solver.methods import bench_for
from kubesvm.solver.radius import squared_radius
from kubesvm.solver.solution import ENDINGS, Ending, Solutions
from kubesvm.solver.stock import Stock
from kubesvm.solver.warm import warm_start
from kubesvm.solver.workshop import Batch, Workshop

_LARGE_ROWS = 5000
_SINGLE_PASS = ENDINGS.index("single-pass")


@dataclass(frozen=True)
class Fit:
    model: Model
    """On a rank that did not want them, it lacks its vectors."""
    support: Indices
    """The row that each of its vectors was."""
    figures: Figures
    """In the order of the model's functions, or one for a model that was learnt as a whole."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """Fields of the report that only this kind of task has."""
    suspects: Vector = field(default_factory=lambda: np.empty(0))
    """What a classifier's ξα estimates are made from."""
    guesses: Indices | None = None
    """In transduction, each row's class, given or guessed."""

    @property
    def ending(self) -> Ending:
        """The worst of the functions'. A single pass was asked for, and so hides no other."""
        endings = self.figures.ending
        return ENDINGS[int(endings.max() if self.finished else endings[endings != _SINGLE_PASS].max())]

    @property
    def finished(self) -> bool:
        return set(self.figures.ending.tolist()) <= {0, _SINGLE_PASS}

    @property
    def approximate(self) -> bool:
        return bool((self.figures.ending == _SINGLE_PASS).any())

    @property
    def vectors(self) -> int:
        """How many the model has. One of weights has one for each function."""
        return int(self.model.coefficients.shape[1])

    @property
    def gap(self) -> float:
        return float(self.figures.gap.max())

    @property
    def objective(self) -> float:
        return float(self.figures.objective.sum())

    @property
    def rounds(self) -> int:
        return int(self.figures.rounds.sum())


def check(task: Task, truth: Truth) -> None:
    Questions(task, truth).check(task)


def fit(task: Task, kernel: Kernel, truth: Truth, workshop: Workshop, vectors_wanted: bool = True) -> Fit:
    """Every rank calls this."""
    # Keys stand for other pairs where those are bundled freely, so a run goes on as it began.
    classes = len(truth.labels)
    bundled = workshop.bundled_rows(kernel, classes) if classes > 2 and not workshop.resumes("fit") else 0
    questions = Questions(task, truth, bundled)
    questions.check(task)
    count, solves = len(questions), 1 + FOLDS * task.probability

    def work(number: int, worker: Worker, keys: list[int]) -> Iterator[tuple[int, Vector]]:
        question = questions[number]
        bench, weights = (
            bench_for(worker, worker.stock, kernel, question.rows, solves),
            questions.weights(question),
        )
        dual, solved = pose(task, question.targets, weights, question.parts), None
        if number in keys or task.type == "one-class":
            solved = bench.solve(dual, key=number if number in keys else None)
            if task.type in CLASSIFIERS and number in keys:
                radius = squared_radius(kernel, worker.stock)
                yield FIRST_KEY + number, suspects_of(task, question, dual, solved, radius)
            yield number, functions_of(task, kernel, question, weights, dual, solved, worker.stock).pack()
        if count + number not in keys:
            return
        if solved and task.type == "one-class":
            values = values_of(task, dual, solved)
        else:
            first_key = 2 * count + FOLDS * number
            values = yield from _unseen_values(task, question, weights, bench, solved, worker, first_key)
        used = weights.nonzero()[0]
        found = calibrate(task.type, values[used], question.targets[used], dual.parts[used], dual.part_count)
        yield count + number, np.column_stack([question.functions, found]).ravel()

    batches = [
        Batch(
            [number, count + number][: 1 + task.probability],
            questions.largest,
            cost * solves,
            partial(work, number),
        )
        for number, cost in enumerate(questions.costs.tolist())
    ]
    stage = "fit-pairs" if bundled and questions.by_pairs else "fit"
    results = workshop.run(stage, batches, kernel, classes=questions.classes if questions.by_pairs else None)
    functions = Functions.joined([Functions.unpack(results[number]) for number in range(count)])
    fitted = assemble(task, kernel, truth, questions, functions, workshop.stock, vectors_wanted)
    if suspects := [found for key, found in results.items() if key >= FIRST_KEY]:
        fitted = replace(fitted, suspects=np.concatenate(suspects))
    if not task.probability:
        return fitted
    found = np.concatenate([results[count + x] for x in range(count)]).reshape(len(fitted.figures.number), -1)
    found = found[np.argsort(found[:, 0]), 1:]
    calibration = found.T.copy() if task.type in CLASSIFIERS else found[0]
    return replace(fitted, model=replace(fitted.model, calibration=calibration))


def _unseen_values(
    task: Task,
    question: Question,
    weights: Vector,
    bench: Bench,
    whole: Solutions | None,
    worker: Worker,
    first_key: int,
) -> Generator[tuple[int, Vector], None, Vector]:
    """Return each row's value under a function that was trained without its fold.

    Each fold of a large problem yields its own, so that a stop does not lose it.
    """
    _, _, targets, parts = question
    strata = (weights > 0) * (targets if task.type in CLASSIFIERS else 1) + (
        0 if parts is None else 3 * parts
    )
    folds, values = stratified_folds(strata, FOLDS, worker.settings.seed), np.empty(len(targets))
    large = parts is None and len(targets) > _LARGE_ROWS
    for key, fold in enumerate(range(min(FOLDS, len(targets))), first_key):
        held_out, found = folds == fold, worker.recall(key)
        if found is None:
            dual = pose(task, targets, np.where(held_out, 0, weights), parts)
            solved = bench.solve(dual, warm_start(dual, whole) if whole else None, key if large else None)
            whole, found = whole or solved, values_of(task, dual, solved)[held_out]
            if large:
                yield key, found
        values[held_out] = found
    return values


def assemble(
    task: Task,
    kernel: Kernel,
    truth: Truth,
    questions: Questions,
    functions: Functions,
    stock: Stock | None,
    vectors_wanted: bool = True,
) -> Fit:
    """Make one model of the functions, with each support vector once. Every rank of the stock calls this.

    With no stock, the model lacks its vectors.
    """
    (table, rows, weights), classes = functions, questions.classes
    given, figures = Figures(*table), Figures(*table[:, np.argsort(table[0])])
    if not (np.isfinite(figures.intercept).all() and np.isfinite(weights).all()):
        raise InputError("the model's coefficients are not finite; scale the features, or lower C")
    if task.bias is not None:
        return Fit(_of_weights(task, truth, functions, figures, stock), np.empty(0, np.int64), figures)
    lines = np.repeat(given.number.astype(np.int64), given.support.astype(np.int64))
    support = np.flatnonzero(np.bincount(rows))
    support, place = support[np.argsort(classes[support], kind="stable")], np.empty(len(classes), np.int64)
    place[support] = np.arange(len(support))
    first, second = questions.sides
    if second is not None:
        lines = np.where(classes[rows] == first[lines], second[lines] - 1, first[lines])
    coefficients = np.zeros((len(first) if second is None else len(truth.labels) - 1, len(support)))
    coefficients[lines, place[rows]] = weights
    model = Model(
        task.type,
        kernel.plain(),
        stock and stock.fetch(support, vectors_wanted),
        coefficients,
        figures.intercept.copy(),
        truth.labels,
        np.bincount(classes[support], minlength=len(truth.labels))[: len(truth.labels)],
        "rest" if len(truth.labels) and second is None else "pairs",
        converged=not figures.ending.any(),
    )
    return Fit(model, support, figures)


def _of_weights(
    task: Task, truth: Truth, functions: Functions, figures: Figures, stock: Stock | None
) -> Model:
    weights = None
    if stock:
        width = stock.shard.samples.shape[1]
        places = np.divmod(functions.rows, width)
        weights = sparse.csr_array((functions.coefficients, places), (len(figures.number), width))
    intercepts, converged = figures.intercept.copy(), not figures.ending.any()
    return linear_model(task.type, weights, intercepts, truth.labels, task.multiclass, converged)
