"""Seeded problems over kernels and layouts."""

import numpy as np
import scipy.sparse

from kubesvm.model.kernel import Kernel
from tests.solver.reference import blobs, words

LAYOUTS = ["float64", "float32", "fortran", "full-csr", "one-hot", "one-hot-dense", "words"]
CONVEX = ["linear", "polynomial", "rbf"]


def problem(layout, kind, rows, seed):
    """Return (X, y, C, kernel)."""
    rng = np.random.default_rng(seed)
    features = int(rng.choice([1, 3, 17, 150]))
    if layout == "words":
        (X, y), scale = words(rows, 5000, seed), 1.0
    elif layout.startswith("one-hot"):
        picks = (8 * rng.random((rows, 4)) ** 4).astype(int)
        X, scale = np.eye(8)[picks].reshape(rows, -1), 0.25
        y = np.where(picks.sum(axis=1) + 2 * rng.normal(size=rows) > 4, 1.0, -1.0)
        y[:2] = 1, -1
        X = X if layout == "one-hot-dense" else scipy.sparse.csr_array(X)
    else:
        (X, y), scale = blobs(rows, features, seed), 1 / features
        convert = {"float32": np.float32, "fortran": np.asfortranarray, "full-csr": scipy.sparse.csr_array}
        X = convert.get(layout, np.asarray)(X)
    gamma = scale * float(rng.choice([0.03, 0.3] if kind in ("polynomial", "sigmoid") else [0.01, 0.3, 3]))
    kernel = Kernel(kind, gamma, degree=int(rng.integers(1, 5)), coef0=float(rng.choice([0, 1])))
    return X, y, float(rng.choice([0.1, 1, 10])), kernel
