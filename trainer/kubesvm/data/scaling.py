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

_SUMMARIES = np.minimum, np.maximum, np.add
_TILE = 2**16


@dataclass(frozen=True)
class Scaling:
    """Maps a sample x to (x[columns] − shift) / spread.

    Columns that were constant or absent in training have no scale, and are left out.
    """

    columns: Indices
    shift: Vector
    spread: Vector

    def apply(self, samples: Matrix) -> Matrix:
        """Return scaled samples, one column for each of `columns`: CSR if they were, and have no shift."""
        with np.errstate(over="ignore"):
            if sparse.issparse(samples) and not self.shift.any():
                scaled = _select(sparse.csr_array(samples), self.columns)
                values = scaled.data
                values /= self.spread[scaled.indices]
            else:
                scaled = values = _select_dense(samples, self.columns)
                scaled -= self.shift
                scaled /= self.spread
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
    with np.errstate(over="ignore", invalid="ignore"):
        used = _Sparse(samples) if sparse.issparse(samples) else _Dense(samples)
        gathered = peers.gather(
            np.array([samples.shape[0]], np.int64), used.columns, used.stored, used.nonzero, *used.summaries
        )
        heights, listed, counts, nonzero, lows, highs, sums = map(np.concatenate, gathered)
        if not nonzero.any():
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
            own = np.searchsorted(columns, used.columns)
            [parts] = peers.gather(used.squares(shift[own], unit[own]))
            squares = np.bincount(which, np.concatenate(parts)) + (rows - stored) * (shift / unit) ** 2
            spread = unit * np.sqrt(squares / rows)
    if not varies.any():
        raise InputError("every feature is constant, so there is nothing to scale")
    columns, shift, spread = columns[varies], shift[varies], spread[varies]
    if not np.isfinite(spread).all():
        raise InputError("a feature's values are so large that scaling them overflows")
    values = int(nonzero.sum())
    affordable = rows * len(columns) - values <= max(values, DENSE_BUDGET if shift_matters else 0)
    return Scaling(columns, shift if affordable else np.zeros_like(shift), spread)


class _Sparse:
    """The columns that hold values: how many are stored in each, and their least, greatest and sum."""

    def __init__(self, samples: Matrix) -> None:
        samples = sparse.csr_array(samples)
        self.columns = np.unique(samples.indices).astype(np.int64)
        self._used = used = _select(samples, self.columns).tocsc()
        self.stored = self.nonzero = np.diff(used.indptr).astype(np.int64)
        self.summaries = [way.reduceat(used.data, used.indptr[:-1]) for way in _SUMMARIES]

    def squares(self, shift: Vector, unit: Vector) -> Vector:
        """Return each column's sum of ((x − shift) / unit)² over its stored values. Call this once."""
        values = self._used.data
        values -= shift.repeat(self.stored)
        values /= unit.repeat(self.stored)
        values **= 2
        sums: Vector = np.add.reduceat(values, self._used.indptr[:-1])
        return sums


class _Dense:
    """As `_Sparse`, where zeros are stored too."""

    def __init__(self, samples: Matrix) -> None:
        self._samples = samples = samples if len(samples) else np.empty((1, 0))
        self.columns = np.arange(samples.shape[1], dtype=np.int64)
        self.stored = np.full(samples.shape[1], len(samples), np.int64)
        self.nonzero = np.array([np.count_nonzero(samples)], np.int64)
        self.summaries = [way.reduce(samples, dtype=np.float64) for way in _SUMMARIES]

    def squares(self, shift: Vector, unit: Vector) -> Vector:
        sums, step = np.zeros(len(shift)), _TILE // (len(shift) + 1) + 1
        for start in range(0, len(self._samples), step):
            tile = self._samples[start : start + step] - shift
            tile /= unit
            sums += np.einsum("ij,ij->j", tile, tile)
        return sums


def _select_dense(samples: Matrix, columns: Indices) -> Matrix:
    """Return a dense copy of `samples[:, columns]` in float64. Columns beyond the samples' own are zero."""
    if sparse.issparse(samples):
        return _select(sparse.csr_array(samples), columns).toarray()
    present = columns[columns < samples.shape[1]]
    whole = len(present) == samples.shape[1]
    chosen = (samples if whole else samples.take(present, axis=1)).astype(np.float64, "C", copy=whole)
    absent = len(columns) - len(present)
    return np.pad(chosen, ((0, 0), (0, absent))) if absent else chosen


def _select(samples: Matrix, columns: Indices) -> Matrix:
    """Return `samples[:, columns]` in float64, without SciPy's table of one entry for every column."""
    kept = np.isin(samples.indices, columns)
    places = np.searchsorted(columns, samples.indices[kept]).astype(samples.indices.dtype)
    bounds = samples.indptr - np.searchsorted(np.flatnonzero(~kept), samples.indptr)
    parts = samples.data[kept].astype(np.float64, copy=False), places, bounds.astype(places.dtype)
    return sparse.csr_array(parts, shape=(samples.shape[0], len(columns)))
