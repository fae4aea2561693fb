"""Make a linear function's support vectors add up to its weights, on features as large as a timestamp.

There the last bit of a coefficient is worth more than the tolerance. So a few other rows take what rounding
has left over, in coefficients of about 10⁻¹⁴.
"""

import numpy as np
from scipy import sparse

from kubesvm.arrays import Matrix, Vector
from kubesvm.data.narrowing import narrowed
from kubesvm.model.coarse import coarse_columns
from kubesvm.model.linear import mixed

_HARMLESS, _TOLERABLE = 1e-5, 1e-3  # errors in a kernel sum, or in a decision value if those are smaller
_SLIGHT = 1e-6  # of the largest coefficient


def add_remainders(coefficients: Vector, factor: float, sums: Vector, samples: Matrix) -> bool:
    """Return whether the `coefficients` now give the `sums`, once both are multiplied by the `factor`."""

    def errors() -> Vector:
        weights = mixed(sparse.csr_array(factor * coefficients[None]), samples)
        if sparse.issparse(weights):
            return np.asarray(sums - narrowed(samples, weights.indices) @ weights.data / factor)
        return np.asarray(sums - samples @ weights[0] / factor)

    if not (values := coarse_columns(samples)[1]).size:
        return True
    scales, unit = np.abs(values).max(axis=0), max(1, 1 / factor)
    values, lack = values / scales, errors()
    for _ in range(2):  # remainders round too
        if np.abs(lack).max() < _HARMLESS * unit or not len(spare := np.flatnonzero(coefficients == 0)):
            break
        spare = np.unique(spare[[values[spare].argmin(axis=0), values[spare].argmax(axis=0)]])
        due = np.linalg.lstsq(values, lack, rcond=None)[0] / scales**2
        remainders = np.linalg.lstsq(values[spare].T, due, rcond=None)[0]
        if np.abs(remainders).max() > _SLIGHT * np.abs(coefficients).max():
            break
        coefficients[spare] = remainders
        lack = errors()
    return bool(np.abs(lack).max() < _TOLERABLE * unit)
