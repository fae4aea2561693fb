"""Seeded problems over kernels and layouts."""

from functools import partial

import numpy as np
import scipy.sparse

from kubesvm.model.dual import Dual
from kubesvm.model.kernel import Kernel
from tests.solver.reference import blobs, words

LAYOUTS = ["float64", "float32", "fortran", "full-csr", "one-hot", "one-hot-dense", "words", "pixels"]
CONVEX = ["linear", "polynomial", "rbf"]


def pixels(rows, features, seed=0):
    """256 shades from 0 to 1."""
    X, y = blobs(rows, features, seed)
    return np.rint(np.clip(80 * X + 100, 0, 255)) / 255, y


def problem(layout, kind, rows, seed):
    """Return (X, y, C, kernel)."""
    rng = np.random.default_rng(seed)
    features = int(rng.choice([1, 3, 17, 150]))
    if layout == "words":
        (X, y), scale = words(rows, 5000, seed), 1.0
    elif layout == "pixels":
        (X, y), scale = pixels(rows, 12 + features, seed), 4 / (12 + features)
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


def _task(pose):
    """Return (dual, X, kernel) on 600 rows, of which 100 are repeats."""
    X, y = blobs(600, 4, overlap=0.7)
    X[301:401] = X[:100]
    return pose(X, y), X, Kernel("rbf", 0.3)


def _regression(X, _):
    rows, signs = np.tile(np.arange(600), 2), np.repeat([1.0, -1.0], 600)
    return Dual(
        0.1 * signs - np.sin(X).sum(axis=1)[rows], np.minimum(0, 3 * signs), np.maximum(0, 3 * signs), rows
    )


def _nu(_, y):
    return Dual(0 * y, np.minimum(0, y), np.maximum(0, y), groups=y < 0, start=y * (np.arange(600) < 400))


TASKS = {
    "classes": partial(_task, lambda _, y: Dual(-y, np.minimum(0, 3 * y), np.maximum(0, 3 * y))),
    "regression": partial(_task, _regression),
    "one class": partial(_task, lambda _, y: Dual(0 * y, 0 * y, abs(y), start=np.arange(600) < 120)),
    "two groups": partial(_task, _nu),
}
