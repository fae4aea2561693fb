import itertools
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

from benchmarks.structured import CASES, conll, objective
from kubesvm import LinearSVC, StructuredSVM
from kubesvm.errors import InputError
from kubesvm.learners.structured.tagging import best_paths, in_context
from kubesvm.model.task import Task
from tests.learners.training import data

pytestmark = pytest.mark.filterwarnings("ignore:Liblinear failed to converge")


def score_of(path, scores, transitions):
    return scores[np.arange(len(path)), path].sum() + transitions[path[:-1], path[1:]].sum()


def every_path(length, classes):
    return map(np.array, itertools.product(range(classes), repeat=length))


class Tags:
    """The built-in tagger, by brute force."""

    def __init__(self, classes, form=np.asarray):
        self.classes, self.form = classes, form

    def joint_features(self, x, y):
        return self.form(self._dense(x, y))

    def loss(self, truth, y):
        return np.count_nonzero(truth != y)

    def most_violated(self, x, truth, w):
        return max(
            every_path(len(x), self.classes), key=lambda y: self.loss(truth, y) + w @ self._dense(x, y)
        )

    def predict(self, x, w):
        return max(every_path(len(x), self.classes), key=lambda y: w @ self._dense(x, y))

    def _dense(self, x, y):
        marks = np.eye(self.classes)[y]
        return np.append(marks.T @ x, marks[:-1].T @ marks[1:])


def sequences(classes, count=12):
    rng = np.random.default_rng(classes)
    qid = np.repeat(rng.permutation(count), rng.integers(1, 4, count))
    y = np.cumsum(rng.random(len(qid)) < 0.8) % classes
    return np.eye(classes, 4)[y] + rng.normal(size=(len(y), 4)), y, qid


@settings(max_examples=60)
@given(st.integers(0, 2**32), st.sampled_from([2, 3, 9]), st.lists(st.integers(1, 4), min_size=1, max_size=3))
def test_the_decoder_agrees_with_brute_force(seed, classes, lengths):
    rng, lengths = np.random.default_rng(seed), np.minimum(lengths, 3 if classes > 3 else 4)
    scores, transitions = (
        rng.integers(-3, 4, (n, classes)) / 2 for n in (sum(lengths), classes)
    )  # with ties
    firsts = np.append(0, lengths.cumsum())
    paths = best_paths(scores, transitions, firsts)
    for start, end in itertools.pairwise(firsts):
        best = max(score_of(x, scores[start:end], transitions) for x in every_path(end - start, classes))
        assert score_of(paths[start:end], scores[start:end], transitions) == best
    assert_array_equal(in_context(scores, transitions, firsts).argmax(axis=1), paths)


def test_multiclass_reaches_liblinear_s_objective_on_example4(shared):
    X, y = CASES["example4"]()
    peer = svm.LinearSVC(multi_class="crammer_singer", fit_intercept=False, C=0.1, random_state=0).fit(X, y)
    ours = StructuredSVM(C=0.1).fit(X, y)
    assert ours.objective_ == pytest.approx(objective(ours, X, y), rel=1e-9)
    assert ours.objective_ == pytest.approx(objective(peer, X, y), rel=2e-5)


@pytest.mark.parametrize(("classes", "features", "kept"), [(2, 5, 1), (4, 8, 1), (2, 40, 0.1), (20, 40, 0.1)])
def test_crammer_singer_is_scikit_learn_s(classes, features, kept):
    (X, y), rng = data(Task(), 200, classes, features), np.random.default_rng(0)
    X, weights = sparse.csr_matrix(X * (rng.random(X.shape) < kept)), rng.integers(1, 3, len(y))
    options = {"multi_class": "crammer_singer", "intercept_scaling": 2, "tol": 1e-8, "class_weight": {1: 3}}
    ours, peer = (kind(**options).fit(X, y, weights) for kind in (LinearSVC, svm.LinearSVC))
    assert_allclose(ours.coef_, peer.coef_, atol=1e-3)
    assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=3e-3)


@pytest.mark.parametrize(("classes", "form", "spare"), [(2, np.asarray, 0), (3, sparse.coo_array, 30)])
def test_the_tagger_is_the_protocol_s_brute_force(classes, form, spare):
    X, y, qid = sequences(classes)
    xs, ys = (np.split(each, np.flatnonzero(np.diff(qid)) + 1) for each in (X, y))
    slow, X = StructuredSVM(Tags(classes, form), tol=1e-8).fit(xs, ys), np.pad(X, ((0, 0), (0, spare)))
    quick = StructuredSVM("sequence", tol=1e-8).fit(X, y, qid=qid)
    assert quick.objective_ == pytest.approx(slow.objective_, rel=1e-7)
    assert_allclose(quick.transitions_.ravel(), slow.coef_[-(classes**2) :], atol=1e-3)
    slow, quick = pickle.loads(pickle.dumps((slow, quick)))
    X, xs = X + 0.1, [x + 0.1 for x in xs]  # the optimum has ties on the training data
    assert_array_equal(quick.predict(X, qid), np.concatenate(slow.predict(xs)))
    assert slow.score(xs, ys) * len(xs) == pytest.approx((quick.score(X, y, qid=qid) - 1) * len(y))


def test_the_tagger_beats_token_by_token_on_conll(shared):
    (X, y, qid), (test, truth, test_qid) = conll(1000)
    tagger = StructuredSVM("sequence", C=0.1, tol=0.02).fit(X, y, qid=qid)
    alone = svm.LinearSVC(C=0.1, dual=True, random_state=0).fit(X, y)
    assert tagger.score(test, truth, qid=test_qid) > alone.score(test, truth) + 0.002


def test_the_manual_s_structure_runs(capsys):
    manual = (Path(__file__).parents[2] / "docs" / "structured.md").read_text()
    (code,) = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    exec(code, {})
    assert code.endswith(f"# {capsys.readouterr().out}")


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"time_limit": 1e-9}])
def test_a_limit_leaves_a_model_that_is_not_converged(limit):
    X, y = data(Task(), 100)
    with pytest.warns(ConvergenceWarning):
        model = StructuredSVM(**limit).fit(X, y)
    assert model.objective_ == pytest.approx(objective(model, X, y))


def test_sequences_must_be_named_and_whole():
    X, y, qid = sequences(3)
    model = StructuredSVM("sequence")
    for call in lambda **x: StructuredSVM("sequence").fit(X, y, **x), lambda **x: model.predict(X, **x):
        model.fit(X, y, qid=qid)
        with pytest.raises(InputError, match="has no qid"):
            call()
        with pytest.raises(InputError, match="not adjacent: the one of sample 1 comes back"):
            call(qid=np.append(qid[:-1], qid[0]))


def test_a_structure_needs_its_methods():
    with pytest.raises(InputError, match="or an object with the methods"):
        StructuredSVM(object()).fit([[0], [1]], [0, 1])


FAULTS = {
    "should be 0 for the true output": ("loss", lambda truth, y: 1),
    "from 0 up, not -1": ("loss", lambda truth, y: -int(any(truth != y))),
    "a vector of 1 values": ("joint_features", lambda x, y: np.ones(len(x))),
    r"a vector, not \(2, 2\)": ("joint_features", lambda x, y: np.eye(2)),
    "should be finite": ("joint_features", lambda x, y: [np.nan]),
}


@pytest.mark.parametrize(("message", "fault"), FAULTS.items())
def test_a_faulty_structure_is_named(message, fault):
    structure = Tags(2)
    structure.most_violated = lambda x, truth, w: 1 - truth
    setattr(structure, *fault)
    with pytest.raises(InputError, match=message):
        StructuredSVM(structure).fit([np.ones((1, 1)), np.ones((2, 1))], [np.array([0]), np.array([0, 1])])


def test_weights_that_would_not_fit_are_refused(monkeypatch):
    monkeypatch.setenv("KUBESVM_MEMORY_BYTES", str(2**20))
    with pytest.raises(InputError, match="weights of 100 classes on 200 features need"):
        StructuredSVM().fit(np.ones((300, 200)), np.arange(300) % 100)
