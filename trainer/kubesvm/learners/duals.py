"""Each task as a dual problem, and the function that its solution stands for."""

from typing import NamedTuple, get_args

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.errors import InputError
from kubesvm.model.dual import Dual, fill
from kubesvm.model.task import REGRESSORS, Task
from kubesvm.solver.solution import Ending, Solution

ENDINGS: tuple[Ending, ...] = get_args(Ending)


def pose(task: Task, targets: Vector, weights: Vector) -> Dual:
    """A classifier's targets are ±1, and its β is yα. A regressor has α and then −α* on each row.

    A row of weight zero keeps its variables, fixed at zero, so its decision value comes with the solution.
    """
    caps = _caps(task, weights)
    if task.type == "one-class":
        zeros = np.zeros(len(caps))
        return Dual(zeros, zeros, caps, start=fill(zeros, caps, task.nu * caps.sum()))
    signs, rows, linear = targets, None, -targets
    if task.type in REGRESSORS:
        signs, rows = np.tile([1.0, -1.0], len(caps)), np.repeat(np.arange(len(caps)), 2)
        caps, linear = caps[rows], linear[rows] + (task.epsilon * signs if task.type == "epsilon-svr" else 0)
    ends = signs * caps
    box = np.minimum(ends, 0), np.maximum(ends, 0)
    if task.type in ("c-svc", "epsilon-svr"):
        return Dual(linear, *box, rows)

    start, sides = np.zeros(len(caps)), (signs > 0, signs < 0)
    # A fold may have a little less of a class than ν asks for.
    total = min(
        task.nu * weights.sum() / 2 * (1 if rows is None else task.c), *(caps[x].sum() for x in sides)
    )
    for side in sides:
        start[side] = fill(start[side], ends[side], total)
    return Dual(linear * (rows is not None), *box, rows, sides[1], start)


def _caps(task: Task, weights: Vector) -> Vector:
    if task.type in ("nu-svc", "one-class"):
        return weights
    if not np.isfinite(task.c * float(weights.max())):
        raise InputError("C times a weight is not finite")
    return task.c * weights


class Figures(NamedTuple):
    """What is known of a function besides its terms. Every field is a number, so that it can be sent."""

    intercept: float
    objective: float
    """As LIBSVM prints it."""
    gap: float
    rounds: float
    ending: float
    """Its place in `ENDINGS`."""
    exact: float
    """Whether it ended in float64."""
    bounded: float
    implied: float
    """The ν that a task with C came to, the C of ν-SVC, or the ε of ν-SVR."""


class Function(NamedTuple):
    """f(x) = Σ coefficients · K(rows, x) + intercept."""

    figures: Figures
    rows: Indices
    coefficients: Vector

    def pack(self) -> Vector:
        return np.concatenate([self.figures, self.rows, self.coefficients])

    @classmethod
    def unpack(cls, packed: Vector) -> "Function":
        head = len(Figures._fields)
        rows, coefficients = packed[head:].reshape(2, -1)
        return cls(Figures(*packed[:head].tolist()), rows.astype(np.int64), coefficients)


def function_of(task: Task, solution: Solution, rows: Indices, weights: Vector) -> Function:
    """`rows` are the places in the whole data set of the rows that the dual was posed on."""
    (factor, intercept), coefficients, caps = (
        _line(task, solution),
        solution.coefficients,
        _caps(task, weights),
    )
    support = coefficients.nonzero()[0]
    sizes = np.abs(coefficients[support])
    if task.type == "nu-svr":
        implied = (solution.thresholds[1] - solution.thresholds[0]) / 2
    else:
        implied = factor if task.type == "nu-svc" else sizes.sum() / (caps.sum() or 1)
    figures = Figures(
        intercept,
        solution.objective * factor**2,
        solution.gap,
        solution.rounds,
        ENDINGS.index(solution.ending),
        solution.precision == "float64",
        int(np.count_nonzero(sizes >= caps[support])),
        implied,
    )
    return Function(figures, rows[support], factor * coefficients[support])


def values_of(task: Task, solution: Solution) -> Vector:
    """Return the function's value at each row that the dual was posed on."""
    factor, intercept = _line(task, solution)
    return factor * solution.sums + intercept


def _line(task: Task, solution: Solution) -> tuple[float, float]:
    """Return the factor on the kernel sums, and the intercept."""
    thresholds = solution.thresholds.tolist()
    margin = abs(thresholds[0] - thresholds[-1]) / 2 if task.type == "nu-svc" else 1.0
    factor = 1 / margin if margin > 1e-100 else 1.0
    return factor, -factor * sum(thresholds) / len(thresholds)
