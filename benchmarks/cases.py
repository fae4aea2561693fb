"""The problems that kubesvm was tuned on. All use the RBF kernel and a tolerance of 1e-3."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from sklearn.preprocessing import normalize, scale

from benchmarks.datasets import FASHION, idx_set, libsvm_set


@dataclass(frozen=True)
class Case:
    load: Callable
    """Returns (X, y, X_test, y_test)."""
    C: float | None = None
    gamma: float | str = "scale"
    estimator: str = "SVC"
    more: dict = field(default_factory=dict)
    grid: dict | None = None

    @property
    def settings(self):
        return {"gamma": self.gamma, **({} if self.C is None else {"C": self.C}), **self.more}


def published_split(name):
    X, y = libsvm_set(name)
    return X, y, *libsvm_set(f"{name}.t", X.shape[1])


def checker():
    """A 4×4 board on the unit square, with 2% of the labels flipped."""
    rng = np.random.default_rng(0)
    X = rng.random((120_000, 2))
    y = np.where(((X * 4).astype(int).sum(axis=1) % 2 == 0) ^ (rng.random(len(X)) < 0.02), 1.0, -1.0)
    return X[:100_000], y[:100_000], X[100_000:], y[100_000:]


def fashion(rotated=False):
    """Shirts against the rest. A rotation keeps the optimum, and leaves no zeros and no integer grid."""
    pixels, labels = idx_set(FASHION)
    X, y = pixels[:35_000] / 255, np.where(labels[:35_000] == 6, 1.0, -1.0)
    if rotated:
        X = X @ np.linalg.qr(np.random.default_rng(0).normal(size=(784, 784)))[0]
    return X[:30_000], y[:30_000], X[30_000:], y[30_000:]


def text():
    """Ten newsgroups against the other ten. There is no test file, so the score is on training rows."""
    X, labels = libsvm_set("news20")
    X, y = normalize(X), np.where(labels <= 10, 1.0, -1.0)
    return X, y, X[::5], y[::5]


def fashion_10():
    pixels, labels = idx_set(FASHION)
    return pixels[:20_000] / 255, labels[:20_000], pixels[20_000:30_000] / 255, labels[20_000:30_000]


def housing():
    """There is no test file, so the score is on the training rows."""
    X, y = libsvm_set("cadata")
    return (scale(X.toarray()), y / 1e5) * 2


TWO_CLASS = {
    "adult-hard": Case(partial(published_split, "a9a"), 100, 0.5),
    "adult": Case(partial(published_split, "a9a"), 1, 0.05),
    "web": Case(partial(published_split, "w8a"), 8, 0.125),
    "ijcnn1": Case(partial(published_split, "ijcnn1"), 32, 2),
    "checker": Case(checker, 10, 100),
    "fashion": Case(fashion, 10, 0.02),
    "real-dense": Case(partial(fashion, rotated=True), 10, 0.02),
    "text": Case(text, 4, 0.5),
}
"""Their labels are ±1."""
CASES = TWO_CLASS | {
    "letter": Case(partial(published_split, "letter.scale"), 16, 4),
    "fashion-10": Case(fashion_10, 10, 0.02),
    "housing": Case(housing, 10, 0.5, "SVR", {"epsilon": 0.1}),
    "grid": Case(lambda: libsvm_set("a6a") * 2, grid={"C": [0.25, 1, 4, 16], "gamma": [0.01, 0.04, 0.16]}),
}
