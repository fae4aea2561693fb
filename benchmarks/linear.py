"""Time LinearSVC and LinearSVR beside scikit-learn's, and the linear kernel beside the full loop."""

import warnings
from functools import partial

import numpy as np
from sklearn import svm
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize, scale

import kubesvm
from benchmarks.datasets import FASHION, idx_set, libsvm_set
from benchmarks.harness import arguments, best_time


def news20(unit=True, halves=False):
    X, y = libsvm_set("news20")
    return normalize(X) if unit else X, y <= 10 if halves else y


def dense(name, standard=False):
    X, y = libsvm_set(name)
    return scale(X.toarray()) if standard else X.toarray(), y


def shirts():
    pixels, labels = idx_set(FASHION)
    return pixels[:30_000] / 255, labels[:30_000] == 6


def housing():
    X, y = dense("cadata", standard=True)
    return X, y / 1e5


CASES = {
    "news20": news20,
    "news20-counts": partial(news20, unit=False),
    "news20-halves": partial(news20, halves=True),
    "adult": partial(libsvm_set, "a9a"),
    "fashion": shirts,
    "generated": partial(make_classification, 50_000, 60, n_informative=30, random_state=0),
    "letter": partial(dense, "letter.scale"),
    "ijcnn1": partial(dense, "ijcnn1"),
    "shuttle": partial(dense, "shuttle"),
    "housing": housing,
}
_LOSSES = {"LinearSVC": ("squared_hinge", "hinge"), "LinearSVR": ("epsilon_insensitive",)}


def objective(model, X, y):
    """Return the primal objective, summed over functions, in float64 and without kubesvm."""
    weights, intercepts = np.atleast_2d(model.coef_), np.asarray(model.intercept_)
    values = X @ weights.T + intercepts
    if hasattr(model, "classes_"):
        errors = 1 - np.where(y[:, None] == model.classes_[-len(weights) :], values, -values)
    else:
        errors = np.abs(y[:, None] - values) - model.epsilon
    losses = np.maximum(errors, 0) ** (1 + model.loss.startswith("squared"))
    return ((weights**2).sum() + (intercepts**2).sum()) / 2 + model.C * losses.sum()


def compare(name):
    X, y = CASES[name]()
    kind = "LinearSVR" if name == "housing" else "LinearSVC"
    for loss in _LOSSES[kind]:
        theirs, ours = (getattr(x, kind)(loss=loss, random_state=0) for x in (svm, kubesvm))
        ours.fit(X, y)  # which loads compiled code
        slow, quick = (best_time(partial(model.fit, X, y), 7, 2)[0] for model in (theirs, ours))
        limit = "†" if theirs.n_iter_ >= theirs.max_iter else ""
        change = objective(ours, X, y) / objective(theirs, X, y) - 1
        yield f"| {name} | {loss} | {slow:.3f}{limit} | {quick:.3f} | {slow / quick:.1f}x | {change:+.0e} |"


def compare_exact(name):
    X, y = CASES[name]()
    kind = kubesvm.SVR if name == "housing" else kubesvm.SVC
    models = [kind(kernel="linear", algorithm=algorithm, time_limit=20) for algorithm in ("smo", "auto")]
    slow, quick = (best_time(partial(model.fit, X, y), 3, 2)[0] for model in models)
    limit, change = "†" * models[0].fit_status_, 1 - models[1].objective_ / models[0].objective_
    return f"| {name} | {slow:.3f}{limit} | {quick:.3f} | {slow / quick:.1f}x | {change:+.0e} |"


if __name__ == "__main__":
    names = arguments("benchmarks.linear", __doc__, CASES).cases
    warnings.simplefilter("ignore", ConvergenceWarning)
    print("| Data | Loss | scikit-learn, s | kubesvm, s | Speed-up | Objective |\n|---|---|--:|--:|--:|--:|")
    for case in names:
        print(*compare(case), sep="\n", flush=True)
    print("\n| Data | `smo`, s | `auto`, s | Speed-up | Objective |\n|---|--:|--:|--:|--:|")
    for case in names:
        print(compare_exact(case), flush=True)
