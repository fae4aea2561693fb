"""Each task as a dual problem, and the functions that its solution stands for."""

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.errors import InputError
from kubesvm.learners.functions import Functions
from kubesvm.learners.questions import Question
from kubesvm.learners.remainders import add_remainders
from kubesvm.model.coarse import COARSE
from kubesvm.model.dual import Dual, Primal, fill
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import REGRESSORS, Task
from kubesvm.solver.solution import ENDINGS, Solutions
from kubesvm.solver.stock import Stock

_LEAST_MARGIN = 1e-13


def pose(task: Task, targets: Vector, weights: Vector, parts: Indices | None = None) -> Dual:
    """A classifier's targets are ±1, and its β is yα. A regressor has α and then −α* on each row.

    A row of weight zero keeps its variables, fixed at zero, so its decision value comes with the solution.
    """
    caps, signs, rows, linear = _caps(task, weights), targets, None, -targets
    if task.type == "one-class":
        signs = np.ones(len(caps))
    elif task.type in REGRESSORS:
        signs, rows = np.tile([1.0, -1.0], len(caps)), np.repeat(np.arange(len(caps)), 2)
        caps, linear = caps[rows], linear[rows] + (task.epsilon * signs if task.type == "epsilon-svr" else 0)
    box = np.minimum(signs * caps, 0), np.maximum(signs * caps, 0)
    if task.type in ("c-svc", "epsilon-svr"):
        return Dual(linear, *box, rows, parts=parts, primal=_primal(task, targets, weights))

    dual = Dual(linear if task.type == "nu-svr" else np.zeros(len(caps)), *box, rows, signs < 0, parts=parts)
    totals = np.bincount(dual.equalities, caps).reshape(dual.part_count, -1)
    share = task.nu * totals.mean(axis=1) / (2 if task.type == "nu-svr" else 1)
    # A fold may have a little less of a class than ν asks for.
    sums = np.outer(np.minimum(share, totals.min(axis=1)), [1, -1][: dual.group_count])
    fill(dual.start, *box, dual.equalities, sums.ravel())
    return dual


def _primal(task: Task, targets: Vector, weights: Vector) -> Primal | None:
    """A regression's tolerance follows the spread of its targets, as it does in LIBLINEAR."""
    if task.bias is None:
        return None
    unit, used = 1.0, targets[weights > 0]
    if task.type in REGRESSORS and len(used):
        unit = max(float(np.abs(used - np.median(used)).mean()), 1e-6 * float(np.abs(used).max())) or 1.0
    return Primal(task.bias, task.loss == "squared-hinge", unit)


def _caps(task: Task, weights: Vector) -> Vector:
    if task.type in ("nu-svc", "one-class"):
        return weights
    if not np.isfinite(task.c * float(weights.max())):
        raise InputError("C times a weight is not finite")
    return task.c * weights


def functions_of(
    task: Task,
    kernel: Kernel,
    question: Question,
    weights: Vector,
    dual: Dual,
    solved: Solutions,
    stock: Stock,
) -> Functions:
    (factors, intercepts, endings), caps, count = (
        lines_of(task, dual, solved),
        _caps(task, weights),
        dual.part_count,
    )
    coefficients, parts = np.asarray(np.bincount(dual.rows, solved.beta), float), dual.parts[: len(caps)]
    if (
        kernel.type == "linear"
        and not dual.primal
        and stock.comm.size == 1
        and stock.largest_norm(kernel) > COARSE**2
    ):
        endings = endings.copy()
        for part in np.flatnonzero(solved.exact):
            own = slice(*parts.searchsorted([part, part + 1]))
            if not add_remainders(
                coefficients[own], factors[part], solved.sums[own], stock.fetch(question.rows[own])
            ):
                endings[part] = endings[part] or ENDINGS.index("stalled")
    support = coefficients.nonzero()[0]
    owners, sizes = parts[support], np.abs(coefficients[support])
    if task.type == "nu-svr":
        implied = np.diff(solved.thresholds)[:, 0] / 2
    elif task.type == "nu-svc":
        implied = factors
    else:
        implied = np.bincount(owners, sizes, count) / np.maximum(np.bincount(parts, caps), 1e-300)
    bounded = (sizes >= caps[support]) & (task.loss == "hinge")
    counts = np.bincount(owners, minlength=count), np.bincount(owners, bounded, count)
    course = solved.objectives * factors**2, solved.gaps, solved.rounds, endings, solved.exact
    figures = np.array([question.functions, intercepts, *course, *counts, implied])
    if solved.weights is not None:
        features, values = stock.as_features(solved.weights)
        return Functions(figures, question.functions[0] * stock.shard.samples.shape[1] + features, values)
    return Functions(figures, question.rows[support], factors[owners] * coefficients[support])


def values_of(task: Task, dual: Dual, solved: Solutions) -> Vector:
    """Return, at each row that the dual was posed on, the value of its function."""
    (factors, intercepts, _), parts = lines_of(task, dual, solved), dual.parts[: len(solved.sums)]
    return factors[parts] * solved.sums + intercepts[parts]


def lines_of(task: Task, dual: Dual, solved: Solutions) -> tuple[Vector, Vector, Indices]:
    """Return each function's factor on the kernel sums, its intercept and its ending."""
    first, last, endings = solved.thresholds[:, 0], solved.thresholds[:, -1], solved.endings
    if task.type != "nu-svc":
        return np.ones(len(first)), (first + last) / -2, endings
    # A fold that has lost one side says the other everywhere, as it does in C-SVC.
    positive, negative = (np.bincount(dual.parts, bounds) != 0 for bounds in (dual.upper, dual.lower))
    margins, both = (first - last) / 2, positive & negative
    factors = 1 / np.where(np.abs(margins) > _LEAST_MARGIN, np.abs(margins), 1)
    lost = both & (endings == 0) & (margins <= np.maximum(solved.gaps, _LEAST_MARGIN))
    intercepts = np.where(both, factors * (first + last) / -2, 1.0 * positive - negative)
    return factors, intercepts, np.where(lost, ENDINGS.index("no-margin"), endings)
