"""Two-class C-SVC."""

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.errors import InputError
from kubesvm.model.dual import Dual
from kubesvm.model.kernel import Kernel
from kubesvm.model.trained import Model
from kubesvm.solver.solution import Solution


def check_two_classes(classes: Array, name: str) -> None:
    """`classes` are the distinct labels of the data called `name`."""
    shown = ", ".join(str(label).removesuffix(".0") for label in classes[:5]) + (
        ", ..." if len(classes) > 5 else ""
    )
    if len(classes) < 2:
        raise InputError(f"{name} has only one class ({shown}), and training needs two")
    if len(classes) > 2:
        raise InputError(
            f"{name} has {len(classes)} classes ({shown}). Only binary classification is supported."
        )


def libsvm_classes(labels: Vector, name: str) -> Vector:
    """Return the two labels as LIBSVM orders them: by first appearance, except that 1 goes before −1."""
    classes = np.unique(labels)
    check_two_classes(classes, name)
    return classes[::-1] if labels[0] == classes[1] or classes.tolist() == [-1, 1] else classes


def svc_dual(positive: Array, c: float, weights: Vector) -> Dual:
    """Pose C-SVC with β = yα and 0 ≤ α ≤ c × weights, where y is 1 on `positive` rows and −1 elsewhere."""
    with np.errstate(over="ignore"):
        costs = c * weights
    if not np.isfinite(costs).all():
        raise InputError("C times a weight is not finite")
    return Dual(
        linear=np.where(positive, -1.0, 1.0),
        lower=np.where(positive, 0.0, -costs),
        upper=np.where(positive, costs, 0.0),
    )


def svc_model(solution: Solution, kernel: Kernel, labels: Vector) -> tuple[Model, Indices]:
    """Return the model whose positive class is `labels[0]`, and the row that each of its vectors was."""
    order = np.lexsort([solution.support, solution.coefficients < 0])
    model = Model(
        kernel,
        solution.vectors[order],
        solution.coefficients[order],
        -float(solution.thresholds[0]),
        labels,
        converged=solution.converged,
    )
    return model, solution.support[order]
