"""Using a trained model."""

import numpy as np
from scipy import sparse

from kubesvm.arrays import Matrix, Vector
from kubesvm.backends.expansion import expand
from kubesvm.data.scaling import DENSE_BUDGET
from kubesvm.errors import InputError
from kubesvm.model.device import DeviceName
from kubesvm.model.trained import Model


def decision_values(
    model: Model, samples: Matrix, threads: int | None = None, device: DeviceName = "cpu"
) -> Vector:
    """Return f(x) for each sample. A feature that only one side has is zero on the other, as in LIBSVM."""
    rows = samples.shape[0]
    values = np.full(rows, model.intercept)
    if not rows or not len(model.coefficients):
        return values
    if model.scaling is None:
        return _expand(model, samples, threads, device)
    step = max(1, DENSE_BUDGET // len(model.scaling.columns)) if model.scaling.shift.any() else rows
    for start in range(0, rows, step):
        part = slice(start, start + step)
        values[part] = _expand(model, model.scaling.apply(samples[part]), threads, device)
    return values


def predicted_labels(model: Model, decisions: Vector) -> Vector:
    labels: Vector = np.where(decisions > 0, model.labels[0], model.labels[-1])
    return labels


def _expand(model: Model, samples: Matrix, threads: int | None, device: DeviceName) -> Vector:
    width = max(model.vectors.shape[1], samples.shape[1])
    vectors, samples = _widened(model.vectors, width), _widened(samples, width)
    values = expand(model.kernel, vectors, model.coefficients, model.intercept, samples, threads, device)
    if not np.isfinite(values).all():
        raise InputError("the kernel overflows on these samples; scale them as the training data was scaled")
    return values


def _widened(matrix: Matrix, width: int) -> Matrix:
    if matrix.shape[1] == width:
        return matrix
    matrix = sparse.csr_array(matrix)
    return sparse.csr_array((matrix.data, matrix.indices, matrix.indptr), shape=(matrix.shape[0], width))
