"""Problems that check whether the speed carries over: other data, tasks and kernels, and awkward settings."""

from functools import partial

import numpy as np
from sklearn.datasets import make_classification, make_friedman1
from sklearn.preprocessing import normalize, scale

from benchmarks.cases import Case, published_split
from benchmarks.datasets import MNIST, idx_set, libsvm_set
from benchmarks.embeddings import embeddings


def _split(X, y, rows):
    return X[:rows], y[:rows], X[rows:], y[rows:]


def mnist(rows, classes):
    pixels, labels = idx_set(MNIST, suffix="")
    return _split(pixels[: rows + 10_000] / 255, labels[: rows + 10_000] % classes, rows)


def standardised(name, rows):
    parts = published_split(name)
    return _split(scale(np.vstack([x.toarray() for x in parts[::2]])), np.concatenate(parts[1::2]), rows)


def reuters():
    X, y, X_test, y_test = published_split("reuters")
    return normalize(X), y, normalize(X_test), y_test


def cpusmall():
    X, y = libsvm_set("cpusmall_unit")
    return _split(scale(X.toarray()), y, 6000)


def quotations(classes):
    X, y = embeddings()
    return _split(X, y % classes, 6000)


def generated(rows, features=24, flip_y=0.03, **shape):
    X, y = make_classification(
        rows + 20_000, features, n_informative=9, flip_y=flip_y, random_state=7, **shape
    )
    return _split(X, y, rows)


def friedman(rows):
    return _split(*make_friedman1(rows + 20_000, 12, noise=1, random_state=7), rows)


_MIDDLING = partial(generated, 15_000)
CASES = {
    "mnist": Case(partial(mnist, 40_000, 2), 10, 0.02),
    "mnist-10": Case(partial(mnist, 20_000, 10), 10, 0.02),
    "shuttle": Case(partial(standardised, "shuttle", 43_500), 100),
    "satimage": Case(partial(standardised, "satimage", 5000), 10),
    "reuters": Case(reuters, 10, 1),
    "cpusmall": Case(cpusmall, 10, estimator="SVR", more={"epsilon": 0.02}),
    "embeddings": Case(partial(quotations, 2), 1),
    "embeddings-10": Case(partial(quotations, 10), 1),
    "unbalanced": Case(partial(generated, 100_000, flip_y=0.002, weights=[0.99]), 1),
    "noisy": Case(partial(generated, 30_000, flip_y=0.5), 1),
    "small-c": Case(_MIDDLING, 0.01),
    "large-c": Case(_MIDDLING, 1e4),
    "polynomial": Case(_MIDDLING, 1, more={"kernel": "poly", "coef0": 1}),
    "nu-svc": Case(_MIDDLING, estimator="NuSVC", more={"nu": 0.25}),
    "nu-svr": Case(partial(friedman, 15_000), 10, estimator="NuSVR"),
    "one-class": Case(partial(generated, 50_000), estimator="OneClassSVM", more={"nu": 0.1}),
    "half-million": Case(partial(generated, 500_000, flip_y=0.002, class_sep=2), 1),
}
