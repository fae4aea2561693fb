"""Joachims's ξα estimates of what leaving out each row in turn would show.

A row is a suspect if ρ·α·R² + ξ ≥ 1, where ξ is its slack, R² is the largest K(x, x), and ρ is 1.
"""

from typing import NamedTuple

import numpy as np

from kubesvm.arrays import Array, Vector
from kubesvm.learners.duals import lines_of
from kubesvm.learners.questions import Question
from kubesvm.model.dual import Dual
from kubesvm.model.task import Task
from kubesvm.solver.solution import Solutions

FIRST_KEY = 10**9
"""In a ledger, a question's suspects have this key plus its number."""


class Estimates(NamedTuple):
    """Each has an entry for each function. It is NaN where the function is not at its optimum."""

    error: Vector
    precision: Vector
    recall: Vector


def suspects_of(task: Task, question: Question, dual: Dual, solved: Solutions, radius: float) -> Vector:
    """Return, for each function that converged, its number and four counts.

    They are the rows of its first side and of its second, and then the suspects among each.
    """
    (factors, intercepts, endings), count = lines_of(task, dual, solved), dual.part_count
    support, sides = solved.beta.nonzero()[0], 2 * dual.parts + (question.targets < 0)
    parts, signs, radius = dual.parts[support], question.targets[support], radius + (task.bias or 0) ** 2
    # A row that is not a support vector has no slack, and for the others ξ − 1 is minus the margin.
    without = factors[parts] * (solved.sums[support] - radius * solved.beta[support]) + intercepts[parts]
    rows, suspects = (
        np.bincount(x, minlength=2 * count).reshape(-1, 2)
        for x in (sides[dual.lower < dual.upper], sides[support[signs * without <= 0]])
    )
    table = np.concatenate([question.functions[:, None], rows, suspects], axis=1, dtype=np.float64)
    return np.ravel(table[endings == 0])


def estimates_of(suspects: Array, functions: int, side: int = 0) -> Estimates:
    """Precision and recall are those of each function's first `side`, or with 1 of its second."""
    table, found = suspects.reshape(-1, 5), np.full((3, functions), np.nan)
    rows, missed = table[:, 1:3], table[:, 3:]
    hits = rows[:, side] - missed[:, side]
    wholes = [rows.sum(axis=1), hits + missed[:, 1 - side], rows[:, side]]
    found[:, table[:, 0].astype(np.int64)] = np.array([missed.sum(axis=1), hits, hits]) / np.maximum(
        wholes, 1
    )
    return Estimates(*found)
