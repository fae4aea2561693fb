"""Models whose functions are weights on the features."""

import numpy as np
from scipy import sparse

from kubesvm.arrays import Matrix, Vector
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import Multiclass, TaskType
from kubesvm.model.trained import Model, class_pairs, layout_of


def linear_model(
    task: TaskType,
    weights: Matrix,
    intercepts: Vector,
    labels: Vector,
    multiclass: Multiclass,
    converged: bool,
) -> Model:
    """Each function's row of `weights` is its one vector, so every format can hold it."""
    classes, multiclass = len(labels), multiclass if len(labels) > 2 else "pairs"
    rows, count = layout_of(classes, multiclass)
    owners = lines = np.arange(count)
    if classes and multiclass == "pairs":
        owners, second = class_pairs(classes)
        lines = second - 1
    coefficients = np.zeros((rows, count))
    coefficients[lines, np.arange(count)] = 1
    counts = np.bincount(owners, minlength=classes)[:classes]
    return Model(
        task,
        Kernel("linear"),
        weights,
        coefficients,
        intercepts,
        labels,
        counts,
        multiclass,
        converged=converged,
    )


def weights_of(model: Model) -> Matrix:
    """Return a row for each function of a model with the linear kernel, as sparse as its vectors are."""
    vectors, count = model.vectors, len(model.intercepts)
    mixture = model.terms().matrix(count, vectors.shape[0])
    if not sparse.issparse(vectors):
        return mixture @ vectors
    # SciPy's product would take memory for every column, used or not.
    used, places = np.unique(vectors.indices, return_inverse=True)
    packed = mixture @ sparse.csr_array((vectors.data, places, vectors.indptr), (vectors.shape[0], len(used)))
    packed.sort_indices()
    return sparse.csr_array((packed.data, used[packed.indices], packed.indptr), (count, vectors.shape[1]))
