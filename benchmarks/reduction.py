"""Size, prediction time and test score before and after reduction: `python -m benchmarks.reduction`.

A loss is measured on the training data, so the test data chooses nothing.
"""

from functools import partial

import numpy as np

from benchmarks.datasets import libsvm_set
from benchmarks.harness import best_time
from kubesvm import SVC, SVR

TARGETS = {"a tenth": {"share": 0.1}, "0.3 point": {"max_loss": 0.3}}
CASES = {
    "a9a": (123, SVC(C=1, gamma=0.05)),
    "w8a": (300, SVC(C=8, gamma=0.05)),
    "ijcnn1": (22, SVC(C=32, gamma=2)),
    "letter.scale": (16, SVC(C=16, gamma=2)),
    "abalone_scale": (8, SVR(C=16, gamma=0.5)),
}


def split(name, features):
    """A set with no test file gives up a random quarter."""
    X, y = libsvm_set(name, features)
    try:
        return X, y, *libsvm_set(f"{name}.t", features)
    except FileNotFoundError:
        test, train = np.split(np.random.default_rng(0).permutation(len(y)), [len(y) // 4])
        return X[train], y[train], X[test], y[test]


def main():
    print("| Data | Target | Support vectors | Predict, ms | Accuracy or R², % | Train or reduce, s |")
    print("|---|---|--:|--:|--:|--:|")
    for name, (features, estimator) in CASES.items():
        X, y, X_test, y_test = split(name, features)
        steps = {"trained": partial(estimator.fit, X, y)}
        steps |= {title: partial(estimator.reduced, X, y, **target) for title, target in TARGETS.items()}
        for title, step in steps.items():
            seconds, model = best_time(step, runs=2)
            predicting, _ = best_time(partial(model.predict, X_test))
            print(
                f"| {name} | {title} | {len(model.support_):,} | {1000 * predicting:.1f} "
                f"| {100 * model.score(X_test, y_test):.2f} | {seconds:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
