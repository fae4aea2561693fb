"""Every program's model is judged by the same float64 arithmetic, none of it kubesvm's."""

import numpy as np
import scipy.sparse
from sklearn.metrics.pairwise import pairwise_kernels


def objective(case, result, X, y):
    """Return the sum of the duals' objectives."""
    vectors, targets = X[result.support].astype(np.float64), y[result.support]
    if scipy.sparse.issparse(X) and X.shape[1] <= 1000:
        vectors = vectors.toarray()
    settings = {"kernel": "rbf", "degree": 3, "coef0": 0} | case.settings | result.chosen
    if settings["gamma"] == "scale":
        settings["gamma"] = 1 / (X.shape[1] * X.var(dtype=np.float64))

    def quadratic(beta):
        own, beta = vectors[beta.nonzero()[0]], beta[beta != 0]
        parts = (slice(first, first + 2000) for first in range(0, len(beta), 2000))
        blocks = (
            (x, pairwise_kernels(own[x], own, settings["kernel"], filter_params=True, **settings))
            for x in parts
        )
        return sum(beta[x] @ block @ beta for x, block in blocks) / 2

    beta = result.coefficients[0]
    if case.estimator == "OneClassSVM":
        return quadratic(beta)
    if case.estimator == "NuSVC":  # the model is scaled by a margin that each program estimates
        return quadratic(beta / np.abs(beta).sum())
    if case.estimator.endswith("SVR"):
        return quadratic(beta) + settings.get("epsilon", 0) * np.abs(beta).sum() - targets @ beta
    classes, total = np.unique(y).searchsorted(targets), 0.0
    for a, b in zip(*np.triu_indices(len(result.coefficients) + 1, 1), strict=True):
        beta = result.coefficients[b - 1] * (classes == a) + result.coefficients[a] * (classes == b)
        total += quadratic(beta) - np.abs(beta).sum()
    return total
