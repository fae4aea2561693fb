"""Time the linear RankSVM beside LIBLINEAR on explicit pairs. Making those is not timed."""

import lzma
import warnings
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import ndcg_score
from sklearn.svm import LinearSVC

import kubesvm
from benchmarks.datasets import SHARED, libsvm_set
from benchmarks.harness import arguments, best_time


def mq2008(part):
    with lzma.open(SHARED / "data" / "sets" / f"mq2008_fold1.{part}.xz") as file:
        X, y, qid = load_svmlight_file(file, n_features=46, query_id=True)
    return X.toarray(), y, qid


def dealt(name, rows, size, part):
    """Make queries of a set that has none."""
    X, y = libsvm_set(name)
    own = np.random.default_rng(0).permutation(len(y))[part == "test" :: 2][:rows]
    return X[own] if X.shape[1] > 100 else X[own].toarray(), y[own], np.arange(len(own)) // size


CASES = {
    "mq2008": mq2008,
    "abalone": partial(dealt, "abalone_scale", 2000, 200),
    "adult": partial(dealt, "a9a", 10_000, 50),
    "reuters": partial(dealt, "reuters", 4000, 100),
}


def explicit_pairs(X, y, qid):
    """Return each pair's difference once. Every other one is turned, since LIBLINEAR needs two classes."""
    queries = (np.flatnonzero(qid == query) for query in np.unique(qid))
    upper, lower = np.concatenate([rows[np.argwhere(y[rows, None] > y[rows])] for rows in queries]).T
    signs = 1 - 2 * (np.arange(len(upper)) % 2)
    return sparse.diags_array(signs * 1.0) @ (X[upper] - X[lower]), signs


def objective(model, pairs, signs):
    weights = sparse.csr_array(model.coef_).toarray()[0]
    losses = np.maximum(1 - signs * (pairs @ weights), 0) ** (1 + model.loss.startswith("squared"))
    return weights @ weights / 2 + model.C * losses.sum()


def ndcg(model, X, y, qid):
    """At 10, over the queries that have a gain."""
    scores, gains = X @ sparse.csr_array(model.coef_).toarray()[0], 2 ** (y - min(0, y.min())) - 1
    queries = (qid == query for query in np.unique(qid[gains > 0]))
    return np.mean([ndcg_score([gains[rows]], [scores[rows]], k=10) for rows in queries])


def compare(name):
    (X, y, qid), test = CASES[name]("train"), CASES[name]("test")
    pairs, signs = explicit_pairs(X, y, qid)
    for loss in "hinge", "squared_hinge":
        theirs = LinearSVC(loss=loss, fit_intercept=False, random_state=0)
        ours = kubesvm.RankSVM(kernel="linear", loss=loss).fit(X, y, qid=qid)  # which loads compiled code
        slow = best_time(partial(theirs.fit, pairs, signs), 7, 2)[0]
        quick = best_time(partial(ours.fit, X, y, qid=qid), 7, 2)[0]
        limit = "†" if theirs.n_iter_ >= theirs.max_iter else ""
        change = objective(ours, pairs, signs) / objective(theirs, pairs, signs) - 1
        yield (
            f"| {name} | {len(signs):,} | {loss} | {slow:.3f}{limit} | {quick:.3f} | {slow / quick:.1f}x | "
            f"{change:+.0e} | {ndcg(theirs, *test):.4f} | {ndcg(ours, *test):.4f} |"
        )


if __name__ == "__main__":
    names = arguments("benchmarks.ranking", __doc__, CASES).cases
    warnings.simplefilter("ignore", ConvergenceWarning)
    print("| Data | Pairs | Loss | LIBLINEAR, s | kubesvm, s | Speed-up | Objective | Its NDCG@10 | Ours |")
    print("|---|--:|---|--:|--:|--:|--:|--:|--:|")
    for case in names:
        print(*compare(case), sep="\n", flush=True)
