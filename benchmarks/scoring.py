"""Every program's model is judged by the same float64 arithmetic, none of it kubesvm's."""

import numpy as np
import scipy.sparse
from sklearn.metrics.pairwise import rbf_kernel


def _sums(vectors, coefficients, X, gamma):
    if scipy.sparse.issparse(X) and X.shape[1] <= 1000:
        vectors, X = vectors.toarray(), X.toarray()
    parts = (X[first : first + 2000] for first in range(0, X.shape[0], 2000))
    return np.concatenate([rbf_kernel(part, vectors, gamma=gamma) @ coefficients for part in parts])


def objective(result, X, gamma):
    vectors, beta = X[result.support], result.coefficients
    return beta @ _sums(vectors, beta, vectors, gamma) / 2 - np.abs(beta).sum()


def accuracy(result, X, gamma, X_test, y_test):
    values = _sums(X[result.support], result.coefficients, X_test, gamma) + result.intercept
    return np.mean((values > 0) == (y_test > 0))
