"""Time many classes, regression, a grid search and prediction beside the peers."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from multiprocessing import get_context

import numpy as np
import scipy.sparse
from joblib.externals.loky import get_reusable_executor
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.preprocessing import scale

from benchmarks.cases import published_split
from benchmarks.datasets import FASHION, idx_set, libsvm_set
from benchmarks.harness import arguments, best_time
from benchmarks.programs import CACHE_MB, PEERS

_MODULES = {"kubesvm": "kubesvm", "intelex": "sklearnex.svm", "libsvm": "sklearn.svm"}
_GIVE_UP_SECONDS = 900
_ROW = "{:9} {:>8} {:>7} {:>9} {:>7} {:>14} {:>8}"


@dataclass(frozen=True)
class Case:
    load: Callable
    """Returns (X, y, X_test, y_test)."""
    estimator: str
    settings: dict
    grid: dict | None = None
    peers: tuple = PEERS


def fashion_10():
    pixels, labels = idx_set(FASHION)
    return pixels[:20_000] / 255, labels[:20_000], pixels[20_000:30_000] / 255, labels[20_000:30_000]


def housing():
    """There is no test file, so the score is on the training rows."""
    X, y = libsvm_set("cadata")
    return (scale(X.toarray()), y / 1e5) * 2


CASES = {
    "letter": Case(partial(published_split, "letter.scale"), "SVC", {"C": 16, "gamma": 4}),
    "fashion-10": Case(fashion_10, "SVC", {"C": 10, "gamma": 0.02}),
    "housing": Case(housing, "SVR", {"C": 10, "gamma": 0.5, "epsilon": 0.1}),
    "grid": Case(
        lambda: libsvm_set("a6a") * 2, "SVC", {}, {"C": [0.25, 1, 4, 16], "gamma": [0.01, 0.04, 0.16]}
    ),
    "adult": Case(partial(published_split, "a9a"), "SVC", {"C": 5, "gamma": 1 / 123}, peers=("intelex",)),
    "ijcnn1": Case(partial(published_split, "ijcnn1"), "SVC", {"C": 32, "gamma": 2}, peers=("intelex",)),
}


def _objective(model, X, y):
    """Return the sum of the duals' objectives, in float64 and without kubesvm."""
    vectors, targets = X[model.support_], y[model.support_]
    coefficients = scipy.sparse.csr_array(model.dual_coef_).toarray().astype(np.float64)

    def quadratic(own, beta):
        parts = np.array_split(np.arange(len(own)), len(own) // 2000 + 1)
        return (
            sum(beta[x] @ rbf_kernel(vectors[own[x]], vectors[own], gamma=model.gamma) @ beta for x in parts)
            / 2
        )

    if not hasattr(model, "classes_"):
        (beta,) = coefficients
        return quadratic(np.arange(len(beta)), beta) + model.epsilon * np.abs(beta).sum() - targets @ beta
    classes, total = model.classes_.searchsorted(targets), 0.0
    for a, b in zip(*np.triu_indices(len(model.classes_), 1), strict=True):
        beta = coefficients[b - 1] * (classes == a) + coefficients[a] * (classes == b)
        total += quadratic(beta.nonzero()[0], beta[beta != 0]) - np.abs(beta).sum()
    return total


def _candidates(program, case):
    """Yield each way in which a user might run the program. A peer's search may use two processes."""
    module = import_module(_MODULES[program])
    estimator = getattr(module, case.estimator)(**case.settings, cache_size=CACHE_MB)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    if case.grid is None:
        yield estimator
    elif program == "kubesvm":
        yield module.SVMSearchCV(estimator, case.grid, cv=folds)
    else:
        yield from (
            GridSearchCV(estimator, case.grid, cv=folds, n_jobs=x)
            for x in (2, 1)[: 1 + (program == "intelex")]
        )


def measure(program, name):
    """Return the seconds to fit and to predict, the objective and the score."""
    case = CASES[name]
    X, y, X_test, y_test = case.load()
    layouts = [(X, X_test)]  # kubesvm gets the data as it was loaded, and a peer as suits it
    if program != "kubesvm" and scipy.sparse.issparse(X):
        both = [*layouts, (X.toarray(), X_test.toarray())]
        layouts = both if program == "intelex" else [both[int(X.nnz > 0.3 * np.prod(X.shape))]]
    fits, predictions = [], []
    for samples, test in layouts:
        if program == "intelex":
            samples, test = samples.astype(np.float32), test.astype(np.float32)
        for model in _candidates(program, case):
            fits.append(best_time(partial(model.fit, samples, y)))
            predictions.append(best_time(partial(model.predict, test))[0] if case.grid is None else np.nan)
            score = model.best_score_ if case.grid else model.score(test, y_test)
    get_reusable_executor().shutdown()  # or a search's idle processes would hold this one up
    seconds, model = min(fits, key=lambda fit: fit[0])
    X = X.toarray() if scipy.sparse.issparse(X) else X
    return seconds, min(predictions), _objective(getattr(model, "best_estimator_", model), X, y), score


def run_case(name, peers):
    results = {}
    for program in "kubesvm", *(peer for peer in peers if peer in CASES[name].peers):
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            results[program] = process.submit(measure, program, name).result(_GIVE_UP_SECONDS)
    fastest = np.min([result[:2] for program, result in results.items() if program != "kubesvm"], axis=0)
    print(f"\n{name}: ratios are to the faster peer")
    print(_ROW.format("program", "fit s", "ratio", "predict s", "ratio", "objective", "score"))
    for program, (fit, predict, objective, score) in results.items():
        times = f"{fit:.2f}", f"{fastest[0] / fit:.1f}x", f"{predict:.3f}", f"{fastest[1] / predict:.1f}x"
        times = times if CASES[name].grid is None else (*times[:2], "", "")
        print(_ROW.format(program, *times, f"{objective:.3f}", f"{score:.4f}"), flush=True)


def main():
    given = arguments("benchmarks.tasks", __doc__, CASES, PEERS)
    for name in given.cases:
        run_case(name, given.peers)


if __name__ == "__main__":
    main()
