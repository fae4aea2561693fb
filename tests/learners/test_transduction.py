import copy
import pickle
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.datasets import make_moons
from sklearn.exceptions import ConvergenceWarning

from kubesvm import TransductiveSVC
from kubesvm.errors import InputError
from kubesvm.learners import transduction
from kubesvm.learners.questions import UNLABELLED
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import Task
from kubesvm.solver.checkpointing import Paused
from kubesvm.solver.ledger import Keeping, Ledger
from kubesvm.telemetry.record import Telemetry
from tests.learners.training import RBF, data, truth_of, values, workshop_of

TASK = Task("transductive", c=3)
X, CLASSES = data(Task(), 300, classes=2)
Y = np.where(np.arange(300) < 20, 2 * CLASSES - 1, 0)


def transduce(kernel=RBF, **others):
    truth = replace(truth_of(TASK, CLASSES), targets=np.where(Y, CLASSES, UNLABELLED))
    return transduction.fit(TASK, kernel, truth, workshop_of(X, **others))


def loss(signs, scores, weights):
    return weights @ np.maximum(0, 1 - signs * scores)


@settings(max_examples=12)
@given(st.integers(0, 999), st.sampled_from(["linear", "rbf", "poly"]), st.floats(0.1, 0.9), st.booleans())
def test_it_ends_at_the_svm_of_its_guesses_and_no_switch_would_help(seed, kernel, share, weighted):
    X, classes = data(Task(), 60, classes=2, seed=seed)
    y, weights = np.zeros(60, int), 1.0 + weighted * (np.arange(60) % 3)
    y[classes.argsort()[[0, 1, -2, -1]]] = -1, -1, 1, 1
    shared = {"kernel": kernel, "gamma": 0.2, "C": 2, "tol": 1e-7}
    found = TransductiveSVC(positive_share=share, **shared).fit(X, y, weights)
    signs, scores = found.transduction_, found.decision_function(X)
    assert_array_equal(signs[y != 0], y[y != 0])
    assert (signs[y == 0] == 1).sum() == round(share * 56)
    assert_allclose(scores, svm.SVC(**shared).fit(X, signs, weights).decision_function(X), atol=1e-3)
    gains = np.array([loss(signs, scores, x) - loss(-signs, scores, x) for x in np.diag(weights)])
    assert sum(gains[(y == 0) & (signs == side)].max() for side in (1, -1)) < 1e-4


def test_a_few_labels_find_two_moons():
    X, truth = make_moons(400, noise=0.06, random_state=0)
    y = np.where(np.arange(400) < 10, truth, -1)
    found = TransductiveSVC(C=10, gamma=5, unlabelled=-1, positive_share=0.5).fit(X, y)
    assert svm.SVC(C=10, gamma=5).fit(X[:10], y[:10]).score(X, truth) < 0.96
    assert np.mean(found.transduction_ == truth) > 0.99
    assert found.score(X, y) == 1


@pytest.mark.parametrize(("mark", "kind"), [("?", str), (-1, str), (-1, object), (None, object)])
def test_words_come_back_as_words(mark, kind):
    found = TransductiveSVC(unlabelled=mark).fit(X, np.array([mark, "spam", "ham"], kind)[Y])
    words, plain = np.array(["", "spam", "ham"]), TransductiveSVC().fit(X, Y)
    assert_array_equal(found.transduction_, words[plain.transduction_])
    assert_array_equal(pickle.loads(pickle.dumps(found)).predict(X), words[plain.predict(X)])


BAD = {
    "labels of 0 and 1": (
        np.maximum(Y, 0),
        {},
        None,
        r"only one class \(1\).*label 0 marks an unlabelled row",
    ),
    "no label": (0 * Y, {}, None, "no labelled row"),
    "three classes": (np.append(2, Y[1:]), {}, None, "has 3 classes"),
    "a weightless class": (Y, {}, Y >= 0, "every labelled sample of class -1 has zero weight"),
    "a percentage": (Y, {"positive_share": 50}, None, "positive_share"),
}


@pytest.mark.parametrize(("y", "parameters", "weights", "message"), BAD.values(), ids=BAD)
def test_bad_input_is_named(y, parameters, weights, message):
    with pytest.raises(InputError, match=message):
        TransductiveSVC(**parameters).fit(X, y, weights)


def test_with_every_row_labelled_it_is_an_svc():
    with pytest.warns(UserWarning, match="ordinary SVC"):
        found = TransductiveSVC(unlabelled=-1, tol=1e-6).fit(X, CLASSES)
    assert_allclose(
        found.decision_function(X), svm.SVC(tol=1e-6).fit(X, CLASSES).decision_function(X), atol=1e-4
    )


def test_rows_of_no_weight_change_nothing_and_still_get_a_label():
    weights, shared = np.arange(300) < 200, {"gamma": 0.2, "tol": 1e-6}
    found, without = (
        TransductiveSVC(**shared).fit(X, Y, weights),
        TransductiveSVC(**shared).fit(X[:200], Y[:200]),
    )
    assert_array_equal(found.transduction_, np.append(without.transduction_, without.predict(X[200:])))


@pytest.mark.parametrize("parameters", [{"kernel": "sigmoid", "gamma": 2}, {"C": 1e12}, {"C": 1e-9}])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_it_ends_on_awkward_settings(parameters):
    found = TransductiveSVC(**parameters).fit(X, Y)
    assert np.isfinite(found.decision_function(X)).all()
    assert (found.transduction_[20:] == 1).sum() == round(280 * np.mean(Y[:20] == 1))


@pytest.mark.parametrize("limit", [{"max_iter": 5}, {"time_limit": 1e-9}])
def test_a_limit_covers_all_solves_together(limit):
    with pytest.warns(ConvergenceWarning):
        found = TransductiveSVC(**limit).fit(X, Y)
    assert found.n_iter_ <= 5
    assert set(found.transduction_) == {-1, 1}


@pytest.mark.parametrize("kernel", [RBF, Kernel("linear")], ids=["rbf", "linear"])
def test_a_run_that_is_stopped_again_and_again_ends_as_one_that_is_not(kernel, monkeypatch):
    monkeypatch.setattr("kubesvm.solver.linear.form.Form.burst_cycles", 0)  # so that each round is shown
    saved, steps, whole = [Ledger()], [], transduce(kernel)
    for _ in range(200):
        steps.clear()
        keeping = Keeping(saved.append, stop_wanted=lambda: len(steps) >= 6, ledger=copy.deepcopy(saved[-1]))
        with suppress(Paused):
            found = transduce(kernel, keeping=keeping, telemetry=Telemetry(on_round=steps.append))
            break
    assert len(saved) > 3
    assert_array_equal(found.guesses, whole.guesses)
    assert_allclose(values(found.model, X), values(whole.model, X), atol=1e-2)


def test_progress_only_rises():
    steps = []
    found = transduce(telemetry=Telemetry(on_round=steps.append))
    assert found.facts["transduction"]["switches"] > 0
    assert [step.round for step in steps] == list(range(1, len(steps) + 1))
    assert sorted(done := [step.done for step in steps]) == done
    assert done[0] == 0 < done[-1] < 1
