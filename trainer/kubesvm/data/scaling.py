"""Scaling of features. Its memory follows the columns in use, not the highest index."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from kubesvm.arrays import Indices, Matrix, Vector
from kubesvm.errors import InputError

DENSE_BUDGET = 2**24
"""The zeros that may be filled in to shift sparse data: 128 MiB of them."""


@dataclass(frozen=True)
class Scaling:
    """Maps a sample x to (x[columns] − shift) / spread.

    Columns that were constant or absent in training have no scale, and are left out.
    """

    columns: Indices
    shift: Vector
    spread: Vector

    def apply(self, samples: Matrix) -> Matrix:
        """Return scaled samples, one column for each of `columns`: dense if there is a shift, or else CSR."""
        scaled = _select(sparse.csr_array(samples), self.columns)
        with np.errstate(over="ignore"):
            if self.shift.any():
                scaled = values = scaled.toarray()
                scaled -= self.shift
                scaled /= self.spread
            else:
                values = scaled.data
                values /= self.spread[scaled.indices]
        if not np.isfinite(values).all():
            raise InputError("a value lies so far outside the training data that scaling it overflows")
        return scaled


def fit_scaling(samples: Matrix, method: Literal["minmax", "standard"], shift_matters: bool) -> Scaling:
    """Map each column to [0, 1], or to mean 0 and variance 1.

    Shifting fills in the zeros of sparse data. Where they outnumber the values, it is done only if the
    kernel depends on it (`shift_matters`) and they fit `DENSE_BUDGET`.
    """
    samples = sparse.csr_array(samples)
    rows = samples.shape[0]
    columns = np.unique(samples.indices).astype(np.int64)
    used = _select(samples, columns).tocsc()
    if not used.nnz:
        raise InputError("every feature is zero, so there is nothing to scale")
    with np.errstate(over="ignore", invalid="ignore"):
        shift = used.min(axis=0).toarray().ravel()
        spread = used.max(axis=0).toarray().ravel() - shift
        varies = spread > 0
        if method == "standard":
            # Deviations are squared in units of the range, which neither overflows nor underflows.
            stored = np.diff(used.indptr)
            shift, unit = used.sum(axis=0) / rows, np.where(varies, spread, 1)
            used.data = ((used.data - shift.repeat(stored)) / unit.repeat(stored)) ** 2
            squares = used.sum(axis=0) + (rows - stored) * (shift / unit) ** 2
            spread = unit * np.sqrt(squares / rows)
    if not varies.any():
        raise InputError("every feature is constant, so there is nothing to scale")
    columns, shift, spread = columns[varies], shift[varies], spread[varies]
    if not np.isfinite(spread).all():
        raise InputError("a feature's values are so large that scaling them overflows")
    zeros = rows * len(columns) - used.nnz
    affordable = zeros <= max(used.nnz, DENSE_BUDGET if shift_matters else 0)
    return Scaling(columns, shift if affordable else np.zeros_like(shift), spread)


def _select(samples: Matrix, columns: Indices) -> Matrix:
    """Return `samples[:, columns]` in float64, without SciPy's table of one entry for every column."""
    kept = np.isin(samples.indices, columns)
    places = np.searchsorted(columns, samples.indices[kept]).astype(samples.indices.dtype)
    bounds = samples.indptr - np.searchsorted(np.flatnonzero(~kept), samples.indptr)
    parts = samples.data[kept].astype(np.float64, copy=False), places, bounds.astype(places.dtype)
    return sparse.csr_array(parts, shape=(samples.shape[0], len(columns)))
