"""The coordinates in which a linear model descends, so that raw data learns as fast as scaled data.

They are chosen from a sample. They change the path and not the optimum, since the penalty stays on the
features as they are given.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Indices, Matrix, Vector
from kubesvm.backends.blas import blas_threads
from kubesvm.backends.layout import DENSE_FROM
from kubesvm.errors import InputError

_ENTRIES, _LEAST_ROWS = 16_000, 256  # of the sample that are looked at
_MOST_TURNED = 64  # features; a row then costs their square
_FLOOR = 100  # times the penalty: a feature that varies less is held back by that, and is not magnified
_DENSE_RARITY, _SPARSE_RARITY = 0.2, 0.05  # a feature is scaled as if at least this share of rows had it
_SPARSE_INTERCEPT = 0.03  # its share of a row's squared length
_DISTANT = 0.8  # the share of a mean square that is due to the mean
_RIDGE = 1e-3


class Frame(NamedTuple):
    """A row of the sample has a squared length of about 1 in it."""

    head: Array
    """The features that are stored densely, ascending. It is empty where they are the first ones."""
    centre: Vector
    scales: Vector
    turn: Array
    """Makes a head of few features uncorrelated. It is empty for others."""
    heavy: Array
    """The features of the tail that have a scale of their own, ascending."""
    heavy_scales: Vector
    usual_scale: Array
    intercept_scale: Array
    dimensions: Array
    """The squared length of a row whose features each vary by 1."""

    @property
    def head_penalties(self) -> Vector:
        """What a penalty of 1 on the features' weights comes to on each of these coordinates."""
        squares: Vector = self.scales**2
        return squares @ self.turn**2 if len(self.turn) else squares


def scattered(count: int, among: int) -> Indices:
    """Return a place in each of `count` equal stretches. Even steps could keep in time with sorted data."""
    steps = np.arange(count)
    return steps * among // count + steps * 2654435761 % 65537 % (among // count)


@np.errstate(over="ignore", invalid="ignore")
def survey(sample: Matrix, penalty: float, intercept: bool) -> Frame:
    (rows, width), listed = sample.shape, sparse.issparse(sample)
    entries = sample.nnz if listed else sample.size
    if (wanted := max(_LEAST_ROWS, rows * _ENTRIES // max(1, entries))) < rows:
        sample = sample[scattered(wanted, rows)]
    if not np.abs(sample.data if listed else sample).max(initial=0) < np.float64(1e140):
        raise InputError("the features are so large that their squares overflow; scale them")
    floor, head = _FLOOR * penalty + 1e-280, np.empty(0, np.int64)
    if width and not (listed and width > _MOST_TURNED and entries < DENSE_FROM * rows * width):
        dense = np.asarray(sample.toarray() if listed else sample, np.float64)
        centre, scales, turn, length, usual = _of_dense(dense, floor, intercept)
        heavy, heavy_scales, constant = head, np.empty(0), 1.0
    else:
        sample = sample if listed else sparse.csr_array(sample)
        head, heavy, heavy_scales, length, usual = _of_sparse(sample, floor)
        centre, scales, turn = np.empty(0), np.empty(0), np.empty((0, 0))
        if len(head):
            centre, scales, turn, more, _ = _of_dense(_columns(sample, head), floor, intercept)
            length += more
        constant = min(1.0, max(_SPARSE_INTERCEPT * length, 0.1))
    shrink = (length + constant) ** -0.5
    ends = shrink * usual, shrink * intercept * constant**0.5, length + constant
    return Frame(head, centre, shrink * scales, turn, heavy, shrink * heavy_scales, *map(np.array, ends))


def _typical(squares: Vector) -> float:
    some = squares[squares > 0]
    return float(np.partition(some, (len(some) - 1) // 2)[(len(some) - 1) // 2]) if len(some) else 1.0


def _moments(sample: Array, intercept: bool) -> tuple[Vector, Array, Vector]:
    """Return the centre, the rows less that, and each feature's spread, without a few far outliers.

    A feature that is seldom set would be huge when it is, if only its variance scaled it.
    """
    least = 0.97 * len(sample)
    while True:
        rows, width = sample.shape
        centre = sample.mean(axis=0) if intercept else np.zeros(width)
        centred = sample - centre
        variances = np.einsum("ij,ij->j", centred, centred) / rows
        sizes = variances * rows / np.maximum(np.einsum("ij->j", sample != 0, dtype=np.float64), 1)
        varies = sizes > 1e-24 * centre**2
        sizes = np.where(varies, sizes, np.maximum(centre**2, _typical(sizes[varies])))
        spreads = variances + max(_DENSE_RARITY, 1 / rows) * (sizes - variances)
        far = np.unique(np.flatnonzero(np.abs(centred) > np.sqrt(spreads * rows / 8)) // width)
        if not least <= rows - len(far) < rows:
            return centre, centred, spreads
        sample = np.delete(sample, far, axis=0)


def _of_dense(sample: Array, floor: float, intercept: bool) -> tuple[Vector, Vector, Array, float, float]:
    """Return the centre, the scales, the turn, a row's squared length, and a scale for other features."""
    centre, centred, spreads = _moments(sample, intercept)
    (rows, width), scales, turn = centred.shape, (spreads + floor) ** -0.5, np.empty((0, 0))
    centred *= scales
    if 1 < width <= min(_MOST_TURNED, rows // 4):
        with blas_threads(1):  # waking others would take longer
            covariance = centred.T @ centred / rows
            values, vectors = np.linalg.eigh(covariance + np.diag(1 + _RIDGE - covariance.diagonal()))
            turn = vectors / np.sqrt(values)
            # Of the turns that whiten, this one keeps the penalty a sum over coordinates.
            turn = turn @ np.linalg.svd(scales[:, None] * turn)[2].T
        length = float(((covariance @ turn) * turn).sum())
    else:
        length = float(np.einsum("ij,ij->", centred, centred)) / rows
    return centre, scales, turn, max(length, 1.0, width / rows**2), (_typical(spreads) + floor) ** -0.5


def _of_sparse(sample: Matrix, floor: float) -> tuple[Indices, Indices, Vector, float, float]:
    """Return the head, the heavy features, their scales, a tail's squared length, and the usual scale.

    The head is for amounts that vary little beside their mean, such as a year: they are useless uncentred.
    """
    (rows, width), features = sample.shape, None
    which, values = sample.indices.astype(np.int64), sample.data.astype(np.float64)
    if width > 16 * sample.nnz:
        features, which = np.unique(which, return_inverse=True)
    squares = np.bincount(which, values**2)
    found = np.flatnonzero(squares > 0)
    squares, sums, counts = squares[found], np.bincount(which, values)[found], np.bincount(which)[found]
    features = found if features is None else features[found]
    distant = (sums**2 > _DISTANT * rows * squares) & (sums**2 < (1 - 1e-13) * counts * squares)
    distant &= rows >= _LEAST_ROWS // 8
    usual = _SPARSE_RARITY * _typical(squares / counts) + floor
    spreads = np.maximum(squares / rows, usual)
    heavy, length = spreads > usual, float((squares / spreads)[~distant].sum()) / rows
    return features[distant], features[heavy], spreads[heavy] ** -0.5, length or 1.0, usual**-0.5


def _columns(sample: Matrix, features: Indices) -> Array:
    """SciPy's indexing would take memory for every column."""
    entries, out = sample.tocoo(), np.zeros((sample.shape[0], len(features)))
    wanted = np.isin(entries.col, features)
    out[entries.row[wanted], features.searchsorted(entries.col[wanted])] = entries.data[wanted]
    return out
