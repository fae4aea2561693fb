"""Scaling of features. Its memory follows the columns in use, not the highest index."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from kubesvm.arrays import Indices, Matrix, Vector
from kubesvm.data.peers import ALONE, Peers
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


def fit_scaling(
    samples: Matrix, method: Literal["minmax", "standard"], shift_matters: bool, peers: Peers = ALONE
) -> Scaling:
    """Map each column to [0, 1], or to mean 0 and variance 1. Each of `peers` passes its own rows.

    Shifting fills in the zeros of sparse data. Where they outnumber the values, it is done only if the
    kernel depends on it (`shift_matters`) and they fit `DENSE_BUDGET`.
    """
    samples = sparse.csr_array(samples)
    own_columns = np.unique(samples.indices).astype(np.int64)
    used = _select(samples, own_columns).tocsc()
    own_stored = np.diff(used.indptr).astype(np.int64)
    with np.errstate(over="ignore", invalid="ignore"):
        summaries = (way.reduceat(used.data, used.indptr[:-1]) for way in (np.minimum, np.maximum, np.add))
        gathered = peers.gather(np.array([samples.shape[0]], np.int64), own_columns, own_stored, *summaries)
        heights, listed, counts, lows, highs, sums = map(np.concatenate, gathered)
        if not len(listed):
            raise InputError("every feature is zero, so there is nothing to scale")
        columns, which = np.unique(listed, return_inverse=True)
        rows, stored = int(heights.sum()), np.bincount(which, counts)
        shift, top = np.where(stored < rows, 0, np.inf), np.where(stored < rows, 0, -np.inf)
        np.minimum.at(shift, which, lows)
        np.maximum.at(top, which, highs)
        spread = top - shift
        varies = spread > 0
        if method == "standard":
            # Deviations are squared in units of the range, which neither overflows nor underflows.
            shift, unit = np.bincount(which, sums) / rows, np.where(varies, spread, 1)
            own = np.searchsorted(columns, own_columns)
            used.data -= shift[own].repeat(own_stored)
            used.data /= unit[own].repeat(own_stored)
            used.data **= 2
            [parts] = peers.gather(np.add.reduceat(used.data, used.indptr[:-1]))
            squares = np.bincount(which, np.concatenate(parts)) + (rows - stored) * (shift / unit) ** 2
            spread = unit * np.sqrt(squares / rows)
    if not varies.any():
        raise InputError("every feature is constant, so there is nothing to scale")
    columns, shift, spread = columns[varies], shift[varies], spread[varies]
    if not np.isfinite(spread).all():
        raise InputError("a feature's values are so large that scaling them overflows")
    values = int(counts.sum())
    affordable = rows * len(columns) - values <= max(values, DENSE_BUDGET if shift_matters else 0)
    return Scaling(columns, shift if affordable else np.zeros_like(shift), spread)


def _select(samples: Matrix, columns: Indices) -> Matrix:
    """Return `samples[:, columns]` in float64, without SciPy's table of one entry for every column."""
    kept = np.isin(samples.indices, columns)
    places = np.searchsorted(columns, samples.indices[kept]).astype(samples.indices.dtype)
    bounds = samples.indptr - np.searchsorted(np.flatnonzero(~kept), samples.indptr)
    parts = samples.data[kept].astype(np.float64, copy=False), places, bounds.astype(places.dtype)
    return sparse.csr_array(parts, shape=(samples.shape[0], len(columns)))
