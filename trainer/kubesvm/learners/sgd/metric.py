"""How kernel values with the landmarks vary together, which preconditions the descent on them."""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from kubesvm.arrays import Array, Matrix, Vector
from kubesvm.backends.blas import blas_threads
from kubesvm.errors import InputError
from kubesvm.learners.sgd.frame import scattered
from kubesvm.learners.sgd.landmarks import Landmarks

_FLOOR = 30  # times the penalty, as in `frame`
_UNSEEN = 3  # rows' worth of variance in each direction, since the sample may have missed some
_RIDGE, _LEVEL_RIDGE = 1e-6, 1e-9  # these cover the rounding of kernel values in float32


class Metric(NamedTuple):
    """A row of the sample has a squared length of about 1 in it."""

    centre: Vector
    triangle: Array
    """The entries of a lower triangular R that whitens. float32 could not hold RᵀR, but does for R."""
    steepest: Array
    """The largest eigenvalue that RᵀRK can have."""
    intercept: Array
    """As RᵀR, for the intercept."""
    dimensions: Array
    """As a `Frame`'s."""

    def root(self) -> Array:
        """Return R, in the order that BLAS takes."""
        upper = np.zeros((len(self.centre),) * 2, np.float32)
        upper[~np.tri(len(upper), k=-1, dtype=bool)] = self.triangle
        return upper.T


def gram_of(landmarks: Landmarks) -> Array:
    """Return K, or for a kernel that is not positive definite, K with its eigenvalues made positive."""
    kernel = landmarks.kernel
    with blas_threads(1):
        gram = landmarks.values(landmarks.vectors, np.arange(len(landmarks)), 1, exact=True)
        if kernel.type == "sigmoid" or (kernel.type == "polynomial" and kernel.coef0 < 0):
            spectrum, vectors = np.linalg.eigh(gram)
            gram = (vectors * np.abs(spectrum)) @ vectors.T
    return gram


def measure(
    landmarks: Landmarks, gram: Array, sample: Matrix, penalty: float, intercept: bool, threads: int
) -> Metric:
    count, rows = len(landmarks), min(sample.shape[0], 2 * len(landmarks) + 500)
    values = landmarks.values(sample, scattered(rows, sample.shape[0]), threads, exact=False)
    centre = values.mean(axis=1) if intercept else np.zeros(count)
    values -= centre[:, None]
    size = gram.trace() / count or 1.0
    damping = _UNSEEN * max(size - intercept * gram.mean(), 1e-9 * size) / rows + _FLOOR * penalty
    with blas_threads(1):
        curvature = blas.dsyrk(1 / rows, values.T, damping, gram.T, trans=True, lower=True)
        ridge = _RIDGE * np.einsum("ij,ij->", values, values) / values.size
        # What is left of nearly equal values is rounding, unless they are RBF's and held less 1.
        level = np.minimum(centre, 1 - centre) if landmarks.kernel.type == "rbf" else centre
        ridge += _LEVEL_RIDGE * np.square(level).mean()
        curvature[np.diag_indices(count)] += ridge + 1e-12 * (curvature.trace() or damping)
        lower = linalg.cholesky(curvature, lower=True, overwrite_a=True, check_finite=False)
        root = lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]
        some = values[:, scattered(min(rows, 128), rows)]
        length = float(np.square(blas.dtrmm(1.0, root, some, lower=True)).sum()) / some.shape[1] + 1
    triangle = root.T[~np.tri(count, k=-1, dtype=bool)] / np.sqrt(length)
    if not 1e-30 < np.abs(triangle).max() < 1e30:
        raise InputError(
            f"the {landmarks.kernel.type} kernel's values are too far from 1; scale the features"
        )
    return Metric(
        centre,
        triangle.astype(np.float32),
        *map(np.array, (1 / (damping * length), intercept / length, length)),
    )
