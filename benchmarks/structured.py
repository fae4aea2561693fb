"""Time the multiclass learner beside LIBLINEAR's Crammer–Singer solver, and tag CoNLL-2000."""

import lzma
import warnings
from functools import partial

import numpy as np
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

import kubesvm
from benchmarks.datasets import SHARED, libsvm_set
from benchmarks.harness import arguments, best_time
from benchmarks.linear import dense, news20

CASES = {
    "example4": partial(libsvm_set, "svmlight/example4/train.dat"),
    "letter": partial(dense, "letter.scale"),
    "satimage": partial(dense, "satimage", standard=True),
    "news20": news20,
}


def conll(sentences=None):
    """Return (X, y, qid) for training and for testing, of the first so many sentences of each.

    A token has the words and parts of speech within two places of it, and those parts' adjacent pairs.
    """
    folder, numbers, parts = SHARED / "data" / "sets", {}, []
    training = lzma.decompress((folder / "conll2000.train.txt.xz").read_bytes()).decode()
    for text in training, (folder / "conll2000.test.txt").read_text():
        rows, tags, qid = [], [], []
        for number, sentence in enumerate(text.strip().split("\n\n")[:sentences]):
            words, kinds, own = zip(*map(str.split, sentence.splitlines()), strict=True)
            words, kinds = (("", "", *x, "", "") for x in (map(str.lower, words), kinds))
            for t in range(len(own)):
                pairs = (kinds[t + k : t + k + 2] for k in range(4))
                names = enumerate(["", *words[t : t + 5], *kinds[t : t + 5], *pairs])
                rows.append(sorted(numbers.setdefault(name, len(numbers)) for name in names))
            tags += own
            qid += [number] * len(own)
        parts.append((np.array(rows, np.int32), np.array(tags), np.array(qid)))

    def matrix(rows):
        starts = np.arange(0, rows.size + 1, rows.shape[1], dtype=np.int32)
        return sparse.csr_array((np.ones(rows.size), rows.ravel(), starts), (len(rows), len(numbers)))

    return [(matrix(rows), tags, qid) for rows, tags, qid in parts]


def objective(model, X, y, weights=1.0):
    """Return Crammer and Singer's primal objective, in float64 and without kubesvm."""
    coef, intercepts = model.coef_, np.broadcast_to(model.intercept_, len(model.coef_))
    if len(coef) == 1:
        coef, intercepts = np.vstack([-coef, coef]) / 2, np.append(-intercepts, intercepts) / 2
    right, values = y[:, None] == model.classes_, X @ coef.T + intercepts
    slacks = (values + ~right).max(axis=1) - values[right]
    return ((coef**2).sum() + (intercepts**2).sum()) / 2 + model.C * (weights * slacks).sum()


def compare(name):
    X, y = CASES[name]()
    theirs, ours = (x.LinearSVC(multi_class="crammer_singer", random_state=0) for x in (svm, kubesvm))
    ours.fit(X[::20], y[::20])  # which loads compiled code
    slow, quick = (best_time(partial(model.fit, X, y), 5, 2)[0] for model in (theirs, ours))
    change = objective(ours, X, y) / objective(theirs, X, y) - 1
    return f"| {name} | {slow:.3f} | {quick:.3f} | {slow / quick:.1f}x | {change:+.0e} |"


def tagging():
    (X, y, qid), (test, truth, test_qid) = conll()
    for name, model, given, test_given in (
        ("scikit-learn's `LinearSVC`, token by token", svm.LinearSVC(C=0.1, dual=True), {}, {}),
        ("`multiclass`, token by token", kubesvm.StructuredSVM(C=0.1), {}, {}),
        ("`sequence`", kubesvm.StructuredSVM("sequence", C=0.1), {"qid": qid}, {"qid": test_qid}),
    ):
        seconds, _ = best_time(partial(model.fit, X, y, **given), 1)
        wrong = model.predict(test, **test_given) != truth
        whole = np.mean(np.bincount(test_qid, wrong) == 0)
        yield f"| {name} | {seconds:.1f} | {1 - wrong.mean():.2%} | {whole:.1%} |"


if __name__ == "__main__":
    names = arguments("benchmarks.structured", __doc__, [*CASES, "conll"]).cases
    warnings.simplefilter("ignore", ConvergenceWarning)
    print("| Data | LIBLINEAR, s | kubesvm, s | Speed-up | Objective |\n|---|--:|--:|--:|--:|")
    for case in filter(CASES.get, names):
        print(compare(case), flush=True)
    if "conll" in names:
        print("\n| CoNLL-2000 | Seconds | Tokens right | Sentences right |\n|---|--:|--:|--:|")
        for line in tagging():
            print(line, flush=True)
