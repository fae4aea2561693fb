"""Time LinearSVC and LinearSVR beside scikit-learn's, and the linear kernel beside its peers."""

import multiprocessing
import warnings
from functools import partial

import numpy as np
from sklearn import svm
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize, scale

import kubesvm
from benchmarks.datasets import FASHION, MNIST, idx_set, libsvm_set
from benchmarks.harness import arguments, best_time


def news20(unit=True, halves=False):
    X, y = libsvm_set("news20")
    return normalize(X) if unit else X, y <= 10 if halves else y


def dense(name, standard=False):
    X, y = libsvm_set(name)
    return scale(X.toarray()) if standard else X.toarray(), y


def shirts():
    pixels, labels = idx_set(FASHION)
    return pixels[:10_000] / 255, labels[:10_000] == 6


def housing():
    X, y = dense("cadata", standard=True)
    return X, y / 1e5


def digits():
    pixels, labels = idx_set(MNIST, suffix=".gz" * any(MNIST.glob("*.gz")))
    return pixels[:10_000] / 255, labels[:10_000]


def embeddings(rows=10_000, width=384):
    """Unit rows in float32 about a common direction, with a falling spectrum, as a sentence encoder's."""
    rng = np.random.default_rng(0)
    y, common, shift = rng.integers(2, size=rows), *rng.normal(size=(2, width))
    X = (rng.normal(size=(rows, width)) + 0.2 * np.outer(y, shift)) / np.sqrt(np.arange(1, width + 1))
    turn = np.linalg.qr(rng.normal(size=(width, width)))[0]
    return normalize((X + 0.1 * common) @ turn).astype(np.float32), y


def generated(rows, **flaws):
    X, y = make_classification(rows, 20, n_informative=10, random_state=0, **flaws)
    return scale(X), y


unbalanced, noisy = partial(generated, weights=[0.99], flip_y=0.002), partial(generated, flip_y=0.5)
EXACT_CASES = {
    "mnist": (digits, "SVC", {}),
    "shuttle": (partial(dense, "shuttle", standard=True), "SVC", {}),
    "satimage": (partial(dense, "satimage", standard=True), "SVC", {}),
    "letter": (partial(dense, "letter.scale"), "SVC", {}),
    "reuters": (partial(libsvm_set, "reuters"), "SVC", {}),
    "reuters-hard": (partial(libsvm_set, "reuters"), "SVC", {"C": 1e4}),
    "reuters-one": (partial(libsvm_set, "reuters"), "OneClassSVM", {}),
    "cpusmall": (partial(dense, "cpusmall_unit"), "SVR", {}),
    "cpusmall-nu": (partial(dense, "cpusmall_unit"), "NuSVR", {}),
    "embeddings": (embeddings, "SVC", {}),
    "embeddings-nu": (embeddings, "NuSVC", {}),
    "unbalanced-soft": (partial(unbalanced, 5000), "SVC", {"C": 0.01}),
    "unbalanced-hard": (partial(unbalanced, 5000), "SVC", {"C": 1e4}),
    "noisy": (partial(noisy, 5000), "SVC", {}),
    "noisy-large": (partial(noisy, 500_000), "SVC", {}),
}
CASES = {
    "news20": news20,
    "news20-counts": partial(news20, unit=False),
    "news20-halves": partial(news20, halves=True),
    "reuters": partial(libsvm_set, "reuters"),
    "adult": partial(libsvm_set, "a9a"),
    "fashion": shirts,
    "generated": partial(make_classification, 10_000, 60, n_informative=30, random_state=0),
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
        slow, quick = (best_time(partial(model.fit, X, y), 7, 0.7)[0] for model in (theirs, ours))
        limit = "†" if theirs.n_iter_ >= theirs.max_iter else ""
        change = objective(ours, X, y) / objective(theirs, X, y) - 1
        yield f"| {name} | {loss} | {slow:.3f}{limit} | {quick:.3f} | {slow / quick:.1f}x | {change:+.0e} |"


def dual_objective(model, y):
    """Return what LIBSVM minimises, summed over pairs. ν-SVC's is freed of its margin's scale."""
    weights, coefficients = (
        (x.toarray() if hasattr(x, "toarray") else x).astype(float) for x in (model.coef_, model.dual_coef_)
    )
    half, size, kind = (weights**2).sum() / 2, np.abs(coefficients).sum(), type(model).__name__
    if kind.endswith("SVR"):
        return half + (model.epsilon * size if kind == "SVR" else 0) - coefficients[0] @ y[model.support_]
    return {"SVC": half - size, "NuSVC": half / size**2}.get(kind, half)


def timed(model, X, y):
    return best_time(partial(model.fit, X, y), 5, 0.5)[0], dual_objective(model, y)


def timed_within(limit, *job):
    """Return no objective if the `limit` passes first. A peer can take hours."""
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            return pool.apply_async(timed, job).get(limit)
        except multiprocessing.TimeoutError:
            return limit, None


def compare_exact(name):
    """Return the speed-up, and a row of the table."""
    import sklearnex.svm  # here, since other benchmarks take data from this module

    load, kind, options = EXACT_CASES[name]
    (X, y), options = load(), {"kernel": "linear", **options}
    quick, ours = timed(getattr(kubesvm, kind)(**options).fit(X, y), X, y)
    peers = [
        timed_within(
            max(2.5, 10 * quick), getattr(module, kind)(cache_size=2000, **options), X.astype(dtype), y
        )
        if hasattr(module, kind)
        else (np.inf, None)
        for module, dtype in ((svm, np.float64), (sklearnex.svm, np.float32))
    ]
    times = ("" if slow == np.inf else f"{slow:.3f}{'†' * (theirs is None)}" for slow, theirs in peers)
    ratio, ended = min(slow for slow, _ in peers) / quick, [x for _, x in peers if x is not None]
    speed, change = (
        f"{'' if ended else 'over '}{ratio:.1f}x",
        f"{(ours - ended[0]) / abs(ours):+.0e}" if ended else "",
    )
    model = f"`{kind}`" + (f", C {options['C']:g}" if "C" in options else "")
    return (
        ratio,
        f"| {name} | {X.shape[0]:,} | {model} | {' | '.join(times)} | {quick:.4f} | {speed} | {change} |",
    )


if __name__ == "__main__":
    names, ratios = arguments("benchmarks.linear", __doc__, CASES | EXACT_CASES).cases, []
    warnings.simplefilter("ignore", ConvergenceWarning)
    print("| Data | Loss | scikit-learn, s | kubesvm, s | Speed-up | Objective |\n|---|---|--:|--:|--:|--:|")
    for case in filter(names.__contains__, CASES):
        print(*compare(case), sep="\n", flush=True)
    print("\n| Data | Rows | Model | LIBSVM, s | intelex, s | kubesvm, s | Speed-up | Objective |")
    print("|---|--:|---|--:|--:|--:|--:|--:|")
    for case in filter(names.__contains__, EXACT_CASES):
        ratio, row = compare_exact(case)
        ratios.append(ratio)
        print(row, flush=True)
    if ratios:
        print(f"| Geometric mean | | | | | | {np.exp(np.log(ratios).mean()):.1f}x | |")
