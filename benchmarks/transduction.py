"""Test accuracy with a few labels: from those alone, and with the other rows unlabelled."""

import numpy as np

from benchmarks.datasets import FASHION, idx_set, libsvm_set
from benchmarks.harness import arguments, best_time
from kubesvm import SVC, TransductiveSVC


def example2():
    X, y = libsvm_set("svmlight/example2/train_transduction.dat", 9947)
    return X, y, *libsvm_set("svmlight/example1/test.dat", 9947)


def hidden(X, truth, labelled, rows=None, seed=0):
    """Keep so many labels, in the classes' proportions. The rows that lose theirs are the test data."""
    order = np.random.default_rng(seed).permutation(len(truth))[:rows]
    X, truth, y = X[order], np.where(truth[order] == truth.max(), 1, -1), np.zeros(len(order))
    for side in 1, -1:
        y[np.flatnonzero(truth == side)[: round(labelled * np.mean(truth == side))]] = side
    return X, y, X[y == 0], truth[y == 0]


def pair(X, y, *classes):
    return X[np.isin(y, classes)], y[np.isin(y, classes)]


def shoes():
    X, y = pair(*idx_set(FASHION), 7, 9)
    return hidden(X / 255, y, 20, 4000)


CASES = {
    "example2": (example2, {"kernel": "linear"}),
    "example1": (lambda: hidden(*libsvm_set("svmlight/example1/train.dat"), 20), {"kernel": "linear"}),
    "svmguide1": (lambda: hidden(*libsvm_set("svmguide1"), 20), {"C": 10}),
    "satimage": (lambda: hidden(*pair(*libsvm_set("satimage"), 1, 3), 6), {"C": 10}),
    "shoes": (shoes, {"C": 10}),
    "adult": (lambda: hidden(*libsvm_set("a6a"), 100), {}),
    "adult-linear": (lambda: hidden(*libsvm_set("a9a"), 100), {"kernel": "linear"}),
}


def compare(name):
    load, settings = CASES[name]
    X, y, *test = load()
    alone = SVC(**settings).fit(X[y != 0], y[y != 0])
    seconds, found = best_time(lambda: TransductiveSVC(**settings).fit(X, y), patience=3)
    cells = [
        f"{np.count_nonzero(y)}",
        f"{(y == 0).sum():,}",
        *(f"{x.score(*test):.1%}" for x in (alone, found)),
    ]
    return f"| {name} | {found.kernel} | {' | '.join(cells)} | {found.n_switches_:,} | {seconds:.2f} |"


if __name__ == "__main__":
    names = arguments("benchmarks.transduction", __doc__, CASES).cases
    print("| Data | Kernel | Labelled | Unlabelled | Labelled alone | Transductive | Switches | Seconds |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for case in names:
        print(compare(case), flush=True)
