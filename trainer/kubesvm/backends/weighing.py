"""Prediction by each function's weights on the features: with the linear kernel, or a precomputed one."""

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Matrix, Vector
from kubesvm.backends.blas import blas_threads
from kubesvm.data.narrowing import distinct, narrowed
from kubesvm.model.trained import Model

_MOST_WEIGHTS = 2**25
_BLOCK = 2**20  # values that are turned to float64 at once, and products that repay threads


class Weighing:
    """Check `suits` first."""

    def __init__(self, weights: Matrix, intercepts: Vector) -> None:
        self._intercepts = intercepts
        self._features = None
        """Those that have a weight, if they are few of all."""
        if sparse.issparse(weights) and weights.shape[1] > 4 * weights.nnz + 2**16:
            self._features = distinct(weights.indices)[0]
            weights = narrowed(weights, self._features)
        self._weights = np.ascontiguousarray(
            (weights.toarray() if sparse.issparse(weights) else weights).T, float
        )

    @staticmethod
    def suits(model: Model) -> bool:
        if model.kernel.type != "linear":
            return False
        vectors = model.vectors
        width = min(vectors.shape[1], 4 * vectors.size + 2**16)
        return bool(len(model.intercepts) * width <= max(_MOST_WEIGHTS, vectors.size))

    def values(self, samples: Matrix, threads: int) -> Array:
        """A feature that only one side has counts for nothing."""
        samples, weights = self._known(samples), self._weights
        if samples.shape[1] < len(weights):
            weights = weights[: samples.shape[1]]
        if sparse.issparse(samples) or samples.size * weights.shape[1] <= _BLOCK // 16:
            return np.asarray(samples @ weights + self._intercepts)
        out, step = np.empty((len(samples), weights.shape[1])), max(1, _BLOCK // max(1, len(weights)))
        with blas_threads(threads):
            for first in range(0, len(samples), step):
                np.matmul(samples[first : first + step], weights, out=out[first : first + step])
        out += self._intercepts
        return out

    def _known(self, samples: Matrix) -> Matrix:
        if (features := self._features) is None:
            return samples if samples.shape[1] <= len(self._weights) else samples[:, : len(self._weights)]
        return narrowed(sparse.csr_array(samples), features)
