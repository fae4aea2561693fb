"""The trained model, as data."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Indices, Matrix, Vector
from kubesvm.data.scaling import Scaling
from kubesvm.data.schema import Schema
from kubesvm.model.forest import Forest
from kubesvm.model.kernel import Kernel
from kubesvm.model.parts import Part
from kubesvm.model.task import CLASSIFIERS, Multiclass, TaskType
from kubesvm.model.transitions import Transitions

MARKS = 10
PARTS: dict[str, type[Part]] = {"forest": Forest, "transitions": Transitions}
"""Each is a field of `Model`. Its default of None also serves the models that were pickled without it."""


class Terms(NamedTuple):
    """The coefficients that are not zero, each with its function and its support vector."""

    functions: Indices
    vectors: Indices
    weights: Vector

    def matrix(self, functions: int, vectors: int) -> Matrix:
        return sparse.csr_array((self.weights, (self.functions, self.vectors)), (functions, vectors))


@dataclass(frozen=True)
class Model:
    """Functions f(x) = Σ coefficient · K(vector, x) + intercept, of x after `scaling`.

    With `pairs` there is one for each two classes a < b, in the order of `class_pairs`, and it is positive
    for a. With `rest`, which needs three classes, there is one for each class. Other tasks have one.
    """

    task: TaskType
    kernel: Kernel
    vectors: Matrix
    """The support vectors, scaled. Each is stored once, and they stand class by class."""
    coefficients: Array
    """A column for each vector, and a row for each function. Pairs are laid out as in LIBSVM: a vector has a
    row for each class other than its own."""
    intercepts: Vector
    labels: Vector = field(default_factory=lambda: np.empty(0))
    """Each class's. Only classifiers have any, and LIBSVM's files may have only one."""
    counts: Indices = field(default_factory=lambda: np.empty(0, np.int64))
    """How many vectors each class has."""
    multiclass: Multiclass = "pairs"
    calibration: Array | None = None
    """For probabilities. A classifier's has the slope of each function's sigmoid and, below, its offset.
    A regressor's is the scale of its Laplace errors. One class has ten marks in its decision values."""
    schema: Schema = field(default_factory=Schema)
    scaling: Scaling | None = None
    converged: bool = True
    task_known: bool = True
    """SVMlight's files do not name theirs. Such a model is a regression until the user says otherwise."""
    forest: Forest | None = None
    """With one there are no vectors, and the functions' values are shares of its votes."""
    transitions: Transitions | None = None
    """With these it is a tagger, which predicts whole sequences of rows."""

    @property
    def by_pairs(self) -> bool:
        return len(self.labels) > 0 and self.multiclass == "pairs"

    def terms(self) -> Terms:
        rows, vectors = np.nonzero(self.coefficients)
        weights = self.coefficients[rows, vectors]
        if self.by_pairs:
            own = np.repeat(np.arange(len(self.labels)), self.counts)[vectors]
            first, second = np.minimum(own, rows), np.maximum(own, rows + 1)
            rows = first * (2 * len(self.labels) - first - 3) // 2 + second - 1
        return Terms(rows, vectors, weights)


def layout_of(classes: int, multiclass: Multiclass) -> tuple[int, int]:
    """Return the rows of a model's coefficients, and its functions."""
    if classes == 0 or multiclass == "rest":
        return max(1, classes), max(1, classes)
    return classes - 1, classes * (classes - 1) // 2


def calibration_shape(task: TaskType, functions: int) -> tuple[int, ...]:
    return (2, functions) if task in CLASSIFIERS else (MARKS,) if task == "one-class" else (1,)


def class_pairs(classes: int) -> tuple[Indices, Indices]:
    """Return the first and the second class of (0, 1), (0, 2), ..., (1, 2), ..."""
    first, second = np.nonzero(np.arange(classes)[:, None] < np.arange(classes))
    return first, second
