"""Time small fits and the prediction of one row beside scikit-learn."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn import svm
from sklearn.datasets import make_blobs, make_classification, make_friedman1
from sklearn.metrics.pairwise import rbf_kernel

import kubesvm
from benchmarks.harness import arguments, best_time

_FIT_ROWS, _VECTORS, _FEATURES = (150, 1000), 1000, 20
_ROW = "{:14}" + " {:>9} {:>9} {:>6}" * 3


def classes(rows, count=2):
    return make_classification(rows, _FEATURES, n_informative=8, n_classes=count, random_state=0)


def blobs(rows, count=2):
    """These need few support vectors, which suits LIBSVM."""
    return make_blobs(rows, _FEATURES, centers=count, random_state=0)


def amounts(rows):
    return make_friedman1(rows, _FEATURES, noise=1, random_state=0)


def turned(turn):
    def load(rows):
        X, y = classes(rows)
        return turn(X), y

    return load


CASES = {
    "two-classes": (classes, "SVC", {}),
    "three-classes": (partial(classes, count=3), "SVC", {}),
    "ten-classes": (partial(classes, count=10), "SVC", {}),
    "easy": (blobs, "SVC", {}),
    "easy-ten": (partial(blobs, count=10), "SVC", {}),
    "nu-svc": (classes, "NuSVC", {}),
    "svr": (amounts, "SVR", {}),
    "nu-svr": (amounts, "NuSVR", {}),
    "one-class": (classes, "OneClassSVM", {}),
    "probability": (partial(classes, count=3), "SVC", {"probability": True}),
    "linear": (classes, "SVC", {"kernel": "linear"}),
    "polynomial": (classes, "SVC", {"kernel": "poly"}),
    "sigmoid": (classes, "SVC", {"kernel": "sigmoid"}),
    "precomputed": (turned(rbf_kernel), "SVC", {"kernel": "precomputed"}),
    "float32": (turned(np.float32), "SVC", {}),
    "fortran": (turned(np.asfortranarray), "SVC", {}),
    "sparse": (turned(scipy.sparse.csr_array), "SVC", {}),
    "pandas": (turned(lambda X: pd.DataFrame(X).add_prefix("x")), "SVC", {}),
}


def _seconds(call):
    call()
    return best_time(call, runs=200, patience=0.1)[0]


def _rows_for_vectors(load, estimator):
    """Return the rows that give about `_VECTORS` support vectors, or None if that would take too many."""
    rows = _VECTORS
    for _ in range(4):
        if (rows := rows * _VECTORS // len(estimator.fit(*load(rows)).support_)) > 10 * _VECTORS:
            return None
    return rows


def run_case(name):
    load, kind, settings = CASES[name]
    estimators = [getattr(module, kind)(**settings) for module in (kubesvm, svm)]
    times = []
    for rows in _FIT_ROWS:
        X, y = load(rows)
        times.append([1e3 * _seconds(partial(x.fit, X, y)) for x in estimators])
    if rows := _rows_for_vectors(load, estimators[0]):
        X, y = load(rows)
        method = "predict_proba" if settings.get("probability") else "predict"
        times.append([1e6 * _seconds(partial(getattr(x.fit(X, y), method), X[:1])) for x in estimators])
    cells = [cell for ours, peer in times for cell in (f"{ours:.2f}", f"{peer:.2f}", f"{peer / ours:.1f}x")]
    print(_ROW.format(name, *cells, "", "", "").rstrip(), flush=True)


def main():
    given = arguments("benchmarks.small", __doc__, CASES)
    warnings.simplefilter("ignore", FutureWarning)  # scikit-learn is giving up `probability`
    titles = *(f"fit on {rows:,} rows, ms" for rows in _FIT_ROWS), f"one row, {_VECTORS:,} vectors, µs"
    print(("{:14}" + " {:>26}" * 3).format("", *titles))
    print(_ROW.format("case", *("kubesvm", "sklearn", "ratio") * 3))
    for name in given.cases:
        run_case(name)


if __name__ == "__main__":
    main()
