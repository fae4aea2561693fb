"""The coordinates in which a linear model descends, chosen from a sample so that raw data learns as fast as
scaled data. They change the path and not the optimum, since the penalty stays on the features as given."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Matrix, Vector
from kubesvm.backends.layout import DENSE_FROM

T = {"rare": 0.05, "ridge": 1e-3, "floor": 10.0, "turn": 64, "bs": 0.02, "srare": 0.05}
_ENTRIES, _LEAST_ROWS = 50_000, 256  # of the sample that are looked at


class Frame(NamedTuple):
    """A row of the sample has a squared length of about 1 in it."""

    centre: Vector
    """Of the head: the features that are stored densely, which are all of the sample's or none."""
    scales: Vector
    turn: Array
    """Makes a head of few features uncorrelated. It is empty for others."""
    heavy: Array
    """The features of the tail that have a scale of their own, ascending."""
    heavy_scales: Vector
    usual_scale: Array
    intercept_scale: Array

    @property
    def head_penalties(self) -> Vector:
        """What a penalty of 1 on the features' weights comes to on each of these coordinates."""
        squares: Vector = self.scales**2
        return squares @ self.turn**2 if len(self.turn) else squares


def survey(sample: Matrix, penalty: float, intercept: bool) -> Frame:
    rows, width = sample.shape
    entries = sample.nnz if sparse.issparse(sample) else sample.size
    if (step := min(entries // _ENTRIES, rows // _LEAST_ROWS)) > 1:
        sample = sample[::step]
    floor = T["floor"] * penalty
    if not sparse.issparse(sample):
        return _of_dense(np.asarray(sample, np.float64), floor, intercept)
    if entries >= DENSE_FROM * rows * width or width <= T["turn"]:
        return _of_dense(sample.toarray().astype(np.float64), floor, intercept)
    return _of_sparse(sample, floor, intercept)


def _typical(squares: Vector) -> float:
    some = squares[squares > 0]
    return float(np.partition(some, (len(some) - 1) // 2)[(len(some) - 1) // 2]) if len(some) else 1.0


def _of_dense(sample: Array, floor: float, intercept: bool) -> Frame:
    (rows, width), empty = sample.shape, np.empty(0)
    centre = sample.mean(axis=0) if intercept else np.zeros(width)
    centred = sample - centre
    variances = np.einsum("ij,ij->j", centred, centred) / rows
    # A feature that is seldom set would be huge when it is, if only its variance scaled it.
    sizes = variances * rows / np.maximum(np.count_nonzero(sample, axis=0), 1)
    varies = sizes > 1e-24 * centre**2
    usual = _typical(sizes[varies])
    sizes = np.where(varies, sizes, np.maximum(centre**2, usual))
    spreads = variances + (T["rare"] + 1 / rows) * np.maximum(sizes - variances, 0) + floor
    scales, turn = spreads**-0.5, np.empty((0, 0))
    length = float((variances / spreads).sum())
    if 1 < width <= min(T["turn"], rows // 4):
        centred *= scales
        covariance = centred.T @ centred / rows
        values, vectors = np.linalg.eigh(covariance + np.diag(1 + T["ridge"] - variances / spreads))
        turn = vectors / np.sqrt(values)
        # Of the turns that whiten, this one keeps the penalty a sum over coordinates.
        back = scales[:, None] * turn
        turn = turn @ np.linalg.svd(back)[2].T
        length = float(((covariance @ turn) * turn).sum())
    shrink = (max(length, rows**-1.0 * width, 1e-3) + 1) ** -0.5
    tail = shrink / np.sqrt(usual + floor)
    return Frame(centre, shrink * scales, turn, empty, empty, np.array(tail), np.array(shrink * intercept))


def _of_sparse(sample: Matrix, floor: float, intercept: bool) -> Frame:
    rows, width = sample.shape
    features, which = (
        (np.arange(width), sample.indices)
        if width <= 8 * sample.nnz
        else np.unique(sample.indices, return_inverse=True)
    )
    counts = np.bincount(which, minlength=len(features))
    sums = np.bincount(which, np.square(sample.data, dtype=np.float64), len(features))
    features, sums, counts = features[counts > 0], sums[counts > 0], counts[counts > 0]
    usual = T["srare"] * _typical(sums / counts) + floor
    spreads = np.maximum(sums / rows, usual)
    length = max(float((sums / spreads).sum()) / rows, 1e-3) + 1
    heavy, empty, shrink = spreads > usual, np.empty(0), length**-0.5
    scales = shrink / np.sqrt(spreads[heavy])
    ends = np.array(shrink / np.sqrt(usual)), np.array(shrink * intercept)
    return Frame(empty, empty, np.empty((0, 0)), features[heavy], scales, *ends)
