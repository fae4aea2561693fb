"""Time to a test accuracy, beside scikit-learn's SGDClassifier: `python -m benchmarks.sgd [CASE...]`.

The goal is the best accuracy that the peer reaches within `EPOCHS`, with or without averaging, less `SLACK`.
Each side is then timed at its quickest setting that reaches the goal. Ours has two as well: the automatic
rate, and the peer's own 1 / (alpha t). Both have the same loss and penalty, and two cores. With an RBF kernel
the peer is Nystroem and SGDClassifier, with as many landmarks.

On some sets the peer's best accuracy comes far from the optimum, and is above the optimum's. If we do not
reach it, a second row has as its goal the peer's accuracy after its last epoch without averaging.
"""

from functools import partial

import numpy as np
from sklearn import linear_model
from sklearn.kernel_approximation import Nystroem
from sklearn.preprocessing import normalize

from benchmarks.datasets import FASHION, idx_set, libsvm_set
from benchmarks.harness import arguments, best_time
from kubesvm import SGDClassifier

EPOCHS = 1, 2, 3, 4, 6, 8, 12
SLACK = 0.001
LANDMARKS = 1000


def held_out(name, features, dense=False):
    sets = [libsvm_set(part, features) for part in (name, f"{name}.t")]
    return [(X.toarray() if dense else X, y) for X, y in sets]


def news20():
    X, y = libsvm_set("news20")
    test = np.random.default_rng(0).random(len(y)) < 0.25
    return [(normalize(X[rows]), y[rows]) for rows in (~test, test)]


def fashion(dtype, shirts=False):
    sets = [idx_set(FASHION, part) for part in ("train", "t10k")]
    return [(X.astype(dtype) / 255, y == 6 if shirts else y) for X, y in sets]


CASES = {
    "news20": (news20, 1e-4, None),
    "reuters": (partial(held_out, "reuters", 9947), 1e-4, None),
    "adult": (partial(held_out, "a9a", 123), 1e-4, None),
    "web": (partial(held_out, "w8a", 300), 1e-4, None),
    "ijcnn1": (partial(held_out, "ijcnn1", 22, dense=True), 1e-4, None),
    "letter": (partial(held_out, "letter.scale", 16, dense=True), 1e-4, None),
    "fashion": (partial(fashion, np.float32), 1e-4, None),
    "fashion-shirts": (partial(fashion, np.float64, shirts=True), 1e-4, None),
    "adult-rbf": (partial(held_out, "a9a", 123), 3e-5, 0.05),
    "ijcnn1-rbf": (partial(held_out, "ijcnn1", 22, dense=True), 1e-6, 2.0),
}
"""The data, alpha, and gamma if the kernel is RBF."""


def seconds(work):
    return best_time(work, 30, 0.5)[0]


def ladder(make, train, test):
    for epochs in EPOCHS:
        model = make(max_iter=epochs).fit(*train)
        yield model, model.score(*test)


def first_to(goal, rungs):
    return next(((model, score) for model, score in rungs if score >= goal), None)


def quickest(goal, ladders, train):
    """Return the seconds, model and accuracy of the quickest way to the goal, if there is one."""
    ways = filter(None, (first_to(goal, rungs) for rungs in ladders))
    timed = [(seconds(partial(model.fit, *train)), model, score) for model, score in ways]
    return min(timed, key=lambda way: way[0], default=None)


def peer(train, test, alpha, gamma):
    """Yield the two goals, each with the peer's quickest way to it."""
    mapping = 0.0
    if gamma:
        features = Nystroem(gamma=gamma, n_components=LANDMARKS, random_state=0)
        single = train[0].astype(np.float32)  # which is quicker
        mapping = seconds(lambda: features.fit_transform(single))
        train, test = [(features.transform(X.astype(np.float32)), y) for X, y in (train, test)]
    make = partial(linear_model.SGDClassifier, alpha=alpha, tol=None, random_state=0, n_jobs=2)
    ladders = [list(ladder(partial(make, average=average), train, test)) for average in (False, True)]
    for accuracy in max(score for rungs in ladders for _, score in rungs), ladders[0][-1][1]:
        time, model, score = quickest(accuracy - SLACK, ladders, train)
        yield accuracy - SLACK, mapping + time, model, score


def compare(name):
    load, alpha, gamma = CASES[name]
    train, test = load()
    kernel = {"kernel": "rbf", "gamma": gamma, "landmarks": LANDMARKS} if gamma else {}
    make = partial(SGDClassifier, alpha=alpha, tol=None, threads=2, **kernel)
    for goal, theirs, rival, rival_score in peer(train, test, alpha, gamma):
        averaged = ", averaged" if rival.average else ""
        row = f"| {name} | {goal:.2%} | {theirs:.4f} s, {rival.max_iter}{averaged} | {rival_score:.2%} |"
        ladders = [ladder(partial(make, rate=rate), train, test) for rate in (None, 1 / alpha)]
        if reached := quickest(goal, ladders, train):
            ours, model, score = reached
            rate = ", rate 1/α" if model.rate else ""
            yield f"{row} {ours:.4f} s, {model.max_iter}{rate} | {score:.2%} | {theirs / ours:.1f}x |"
            return
        yield f"{row} not reached | {make(max_iter=EPOCHS[-1]).fit(*train).score(*test):.2%} | |"


if __name__ == "__main__":
    print(
        "| Data | Goal | scikit-learn: time, epochs | Accuracy | Ours: time, epochs | Accuracy | Speed-up |"
    )
    print("|---|---|---|---|---|---|---|")
    for case in arguments("benchmarks.sgd", __doc__, CASES).cases:
        print(*compare(case), sep="\n", flush=True)
