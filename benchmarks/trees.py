"""Time TreeCommittee beside scikit-learn's random forest, with as many trees and all cores for each."""

from functools import partial

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from benchmarks.datasets import FASHION, idx_set, libsvm_set
from benchmarks.harness import arguments, best_time
from kubesvm import TreeCommittee


def published(name):
    X, y = libsvm_set(name)
    test, truth = libsvm_set(f"{name}.t", X.shape[1])
    return X.toarray(), y, test.toarray(), truth


def divided(name, dense=True):
    X, y = libsvm_set(name)
    X, held_out = X.toarray() if dense else X, np.arange(len(y)) % 3 == 0
    return X[~held_out], y[~held_out], X[held_out], y[held_out]


def fashion():
    (X, y), (test, truth) = idx_set(FASHION), idx_set(FASHION, "t10k")
    return X[:10_000].astype(np.float32), y[:10_000], test.astype(np.float32), truth


CASES = {
    "letter": (partial(published, "letter.scale"), 100),
    "shuttle": (partial(published, "shuttle"), 100),
    "satimage": (partial(published, "satimage"), 100),
    "eeg": (partial(divided, "eeg_eye_state"), 100),
    "adult": (partial(published, "a9a"), 100),
    "ijcnn1": (partial(published, "ijcnn1"), 100),
    "fashion": (fashion, 100),
    "news20": (partial(divided, "news20", dense=False), 20),
}


def measure(model, X, y, test, truth):
    """Return the seconds of training and of prediction, and the accuracy."""
    training = best_time(partial(model.fit, X, y), 5, 2)[0]
    predicting, predicted = best_time(partial(model.predict, test), 5, 1)
    return training, predicting, np.mean(predicted == truth)


def compare(name):
    load, trees = CASES[name]
    data = load()
    TreeCommittee(2).fit(*data[:2]).predict(data[2])  # which loads compiled code
    theirs = measure(RandomForestClassifier(trees, n_jobs=-1, random_state=0), *data)
    ours = measure(TreeCommittee(trees), *data)
    times = [f"{a:.3f} | {b:.3f} | {a / b:.1f}x" for a, b in zip(theirs[:2], ours[:2], strict=True)]
    return f"| {name} | {trees} | {' | '.join(times)} | {theirs[2]:.2%} | {ours[2]:.2%} |"


if __name__ == "__main__":
    names = arguments("benchmarks.trees", __doc__, CASES).cases
    print(
        "| Data | Trees | Forest fits, s | kubesvm, s | Speed-up | Forest predicts, s | kubesvm, s "
        "| Speed-up | Forest's accuracy | kubesvm's |\n|---|" + "--:|" * 9
    )
    for case in names:
        print(compare(case), flush=True)
