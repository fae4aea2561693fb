"""Train a model: a problem for each of its functions, and five more each if it is to give probabilities."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.errors import InputError
from kubesvm.learners.calibration import FOLDS, calibrate
from kubesvm.learners.duals import ENDINGS, Function, function_of, pose, values_of
from kubesvm.learners.folds import stratified_folds
from kubesvm.learners.questions import Question, Questions, Truth
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import CLASSIFIERS, Task
from kubesvm.model.trained import Model
from kubesvm.solver.bench import Bench, Worker
from kubesvm.solver.solution import Ending, Solution
from kubesvm.solver.stock import Stock
from kubesvm.solver.warm import warm_start
from kubesvm.solver.workshop import Batch, Workshop


@dataclass(frozen=True)
class Fit:
    model: Model
    """On a rank that did not want them, it lacks its vectors."""
    support: Indices
    """The row that each of its vectors was."""
    functions: Sequence[Function]

    @property
    def ending(self) -> Ending:
        return ENDINGS[int(max(function.figures.ending for function in self.functions))]

    @property
    def gap(self) -> float:
        return max(function.figures.gap for function in self.functions)

    @property
    def objective(self) -> float:
        return sum(function.figures.objective for function in self.functions)


def fit(task: Task, kernel: Kernel, truth: Truth, workshop: Workshop, vectors_wanted: bool = True) -> Fit:
    """Every rank calls this."""
    questions = Questions(task, truth)
    questions.check(task)
    count, solves = len(questions), 1 + FOLDS * task.probability

    def work(number: int, worker: Worker, keys: list[int]) -> Iterator[tuple[int, Vector]]:
        rows, targets = question = questions[number]
        bench, weights = Bench(worker, worker.stock, kernel, rows, solves), truth.weights[rows]
        solution = None
        if number in keys:
            solution = bench.solve(pose(task, targets, weights), key=number)
            yield number, function_of(task, solution, rows, weights).pack()
        if count + number in keys:
            values = _unseen_values(task, question, weights, bench, solution, worker.settings.seed)
            yield count + number, calibrate(task.type, values[weights > 0], targets[weights > 0])

    batches = [
        Batch([number, count + number][: 1 + task.probability], size, size**2 * solves, partial(work, number))
        for number, size in enumerate(questions.sizes.tolist())
    ]
    results = workshop.run("fit", batches, kernel)
    functions = [Function.unpack(results[number]) for number in range(count)]
    fitted = assemble(task, kernel, truth, questions, functions, workshop.stock, vectors_wanted)
    if not task.probability:
        return fitted
    calibration = np.array([results[count + number] for number in range(count)])
    calibration = calibration.T.copy() if task.type in CLASSIFIERS else calibration[0]
    return replace(fitted, model=replace(fitted.model, calibration=calibration))


def _unseen_values(
    task: Task, question: Question, weights: Vector, bench: Bench, whole: Solution | None, seed: int
) -> Vector:
    """Return each row's value under a function that was trained without its fold."""
    targets = question.targets
    whole = whole or bench.solve(pose(task, targets, weights))
    if task.type == "one-class":
        return values_of(task, whole)
    strata = (weights > 0) * (targets if task.type in CLASSIFIERS else 1)
    folds, values = stratified_folds(strata, FOLDS, seed), np.empty(len(targets))
    for fold in range(min(FOLDS, len(targets))):
        held_out = folds == fold
        dual = pose(task, targets, np.where(held_out, 0, weights))
        values[held_out] = values_of(task, bench.solve(dual, warm_start(dual, whole)))[held_out]
    return values


def assemble(
    task: Task,
    kernel: Kernel,
    truth: Truth,
    questions: Questions,
    functions: Sequence[Function],
    stock: Stock | None,
    vectors_wanted: bool = True,
) -> Fit:
    """Make one model of the functions, with each support vector once. Every rank of the stock calls this.

    With no stock, the model lacks its vectors.
    """
    figures, rows_of, weights_of = zip(*functions, strict=True)
    rows, classes = np.concatenate(rows_of), questions.classes
    lines = np.repeat(np.arange(len(functions)), [len(own) for own in rows_of])
    support = np.flatnonzero(np.bincount(rows))
    support, place = support[np.argsort(classes[support], kind="stable")], np.empty(len(classes), np.int64)
    place[support] = np.arange(len(support))
    first, second = questions.sides
    if second is not None:
        lines = np.where(classes[rows] == first[lines], second[lines] - 1, first[lines])
    coefficients = np.zeros((len(functions) if second is None else len(truth.labels) - 1, len(support)))
    coefficients[lines, place[rows]] = np.concatenate(weights_of)
    intercepts = np.array([own.intercept for own in figures])
    if not (np.isfinite(intercepts).all() and np.isfinite(coefficients).all()):
        raise InputError("the model's coefficients are not finite; scale the features, or lower C")
    model = Model(
        task.type,
        kernel.plain(),
        stock and stock.fetch(support, vectors_wanted),
        coefficients,
        intercepts,
        truth.labels,
        np.bincount(classes[support], minlength=len(truth.labels))[: len(truth.labels)],
        "rest" if len(truth.labels) and second is None else "pairs",
        converged=not any(own.ending for own in figures),
    )
    return Fit(model, support, functions)
