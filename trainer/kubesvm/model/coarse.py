"""Features so large, such as a timestamp, that float64 loses their weight in a sum over support vectors."""

import math

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Indices, Matrix, Vector
from kubesvm.data.narrowing import narrowed

COARSE = 3e4
"""The size from which a feature may be so. A decision value's error is its square times 10⁻¹⁶, or more."""
_SPLITTER = 2.0**27 + 1


def coarse_columns(samples: Matrix) -> tuple[Indices, Array]:
    """Return such features, and their values as a dense matrix. Sparse samples must be CSR."""
    if not sparse.issparse(samples):
        columns = np.flatnonzero(np.maximum(samples.max(0, initial=0), -samples.min(0, initial=0)) > COARSE)
        return columns, samples[:, columns].astype(float)
    columns = np.unique(samples.indices[np.abs(samples.data) > COARSE])
    if not len(columns):
        return columns, np.empty((samples.shape[0], 0))
    return columns, narrowed(samples, columns).toarray().astype(float)


def exact_products(factors: Vector, values: Array) -> Vector:
    """Return `factors @ values`, rounded once. Halves of two floats multiply without rounding."""
    halves = _halves(factors)
    return np.array([math.fsum((halves[:, None] * _halves(column)).ravel().tolist()) for column in values.T])


def _halves(values: Vector) -> Array:
    spread = _SPLITTER * values
    high = spread - (spread - values)
    return np.array([high, values - high])
