"""How kernel values with the landmarks vary together, which preconditions the descent on them."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from threadpoolctl import ThreadpoolController

from kubesvm.arrays import Array, Matrix, Vector
from kubesvm.backends.cpu.device import CpuDevice
from kubesvm.learners.sgd.frame import scattered
from kubesvm.learners.sgd.landmarks import Landmarks

_FLOOR = 30  # times the penalty, as in `frame`
_UNSEEN = 3  # rows' worth of variance in each direction, since the sample may have missed some
_RIDGE = 1e-6  # covers the rounding of kernel values in float32


class Metric(NamedTuple):
    """A row of the sample has a squared length of about 1 in it."""

    centre: Vector
    inverse: Array
    gram: Array
    """K, or for a kernel that is not positive definite, K with its eigenvalues made positive."""
    steepest: Array
    """The largest eigenvalue that `inverse @ gram` can have."""
    intercept: Array
    """As `inverse`, for the intercept."""
    dimensions: Array
    """As a `Frame`'s."""


@cache
def _libraries() -> Any:
    return ThreadpoolController()


def blas_threads(threads: int) -> AbstractContextManager[Any]:
    limit: AbstractContextManager[Any] = _libraries().limit(limits=threads, user_api="blas")
    return limit


def measure(landmarks: Landmarks, sample: Matrix, penalty: float, intercept: bool, threads: int) -> Metric:
    count, kernel = len(landmarks), landmarks.kernel
    rows = min(sample.shape[0], 2 * count + 500)
    with CpuDevice(threads) as device:
        gram = landmarks.values(landmarks.vectors, np.arange(count), device, exact=True)
        values = landmarks.values(sample, scattered(rows, sample.shape[0]), device, exact=False)
    with blas_threads(1):
        if kernel.type == "sigmoid" or (kernel.type == "polynomial" and kernel.coef0 < 0):
            spectrum, vectors = np.linalg.eigh(gram)
            gram = (vectors * np.abs(spectrum)) @ vectors.T
        centre = values.mean(axis=1) if intercept else np.zeros(count)
        values -= centre[:, None]
        covariance = values @ values.T / rows
        size = gram.trace() / count or 1.0
        spread = max(size - intercept * gram.mean(), 1e-9 * size)
        damping = _UNSEEN * spread / rows + _FLOOR * penalty
        curvature = covariance + damping * gram
        ridge = _RIDGE * covariance.trace() / count + 1e-12 * (curvature.trace() or damping)
        curvature[np.diag_indices(count)] += ridge
        lower = linalg.cholesky(curvature.T, lower=True, overwrite_a=True, check_finite=False)
        inverse = linalg.lapack.dpotri(lower, lower=True, overwrite_c=True)[0].T
        inverse += np.triu(inverse, 1).T
        length = float(np.vdot(inverse, covariance)) + 1
    inverse /= length
    return Metric(centre, inverse, gram, *map(np.array, (1 / (damping * length), intercept / length, length)))
