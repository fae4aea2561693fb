"""Small seeded problems for every estimator."""

from pathlib import Path

import numpy as np
from scipy import sparse

NAMES = "SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"
MANUAL = (Path(__file__).parents[2] / "docs/python.md").read_text()
LAYOUTS = {
    "dense": np.asarray,
    "float32": np.float32,
    "columns": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "csr": sparse.csr_matrix,
    "coo": sparse.coo_array,
}


def problem(name="SVC", classes=2, seed=0, rows=120):
    """Return samples, and amounts or classes of equal size that are words."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 5)) * (rng.random((rows, 5)) < 0.8)
    amounts = X[:, 0] + X[:, 1] ** 2 / 2 + rng.normal(size=rows) / 2
    words = np.array(["no", "yes", "maybe", "never"])
    return X, amounts if "SVR" in name else words[amounts.argsort().argsort() * classes // rows]


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def values(fitted, X):
    return getattr(fitted, "decision_function", fitted.predict)(X)
