"""Models whose functions are weights on the features."""

import numpy as np
from scipy import sparse

from kubesvm.arrays import Matrix, Vector
from kubesvm.model.coarse import coarse_columns, exact_products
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
    return mixed(model.terms().matrix(len(model.intercepts), model.vectors.shape[0]), model.vectors)


def mixed(mixture: Matrix, vectors: Matrix) -> Matrix:
    """Return `mixture @ vectors`, for a CSR mixture. Sums over coarse features are exact."""
    columns, values = coarse_columns(vectors)
    if np.abs(values).max(initial=0) > 1e150:  # their products overflow, which callers report
        columns = columns[:0]
    exact = np.zeros((mixture.shape[0], len(columns)))
    for line in range(len(exact) if len(columns) else 0):
        own = slice(*mixture.indptr[line : line + 2])
        exact[line] = exact_products(mixture.data[own], values[mixture.indices[own]])
    if not sparse.issparse(vectors):
        weights = mixture @ vectors
        weights[:, columns] = exact
        return weights
    # SciPy's product would take memory for every column, used or not.
    used, places = np.unique(vectors.indices, return_inverse=True)
    fine = np.where(np.isin(vectors.indices, columns), 0, vectors.data) if len(columns) else vectors.data
    packed = mixture @ sparse.csr_array((fine, places, vectors.indptr), (vectors.shape[0], len(used)))
    if len(columns):
        lines, which = exact.nonzero()
        packed += sparse.csr_array(
            (exact[lines, which], (lines, used.searchsorted(columns)[which])), packed.shape
        )
    packed.sort_indices()
    return sparse.csr_array(
        (packed.data, used[packed.indices], packed.indptr), (len(exact), vectors.shape[1])
    )
