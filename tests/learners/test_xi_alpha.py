import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels

from kubesvm import SVC, NuSVC
from kubesvm.learners.xi_alpha import FIRST_KEY
from kubesvm.model.task import Task
from kubesvm.solver.ledger import Keeping, Ledger
from tests.learners.training import data, train


def by_the_formula(peer, gram, y, radius):
    """Return the error, precision and recall for the higher of two labels."""
    peer.set_params(kernel="precomputed", tol=1e-9).fit(gram, y)
    positive, alphas = y == y.max(), np.zeros(len(y))
    alphas[peer.support_] = np.abs(peer.dual_coef_[0])
    slacks = np.maximum(0, 1 - np.where(positive, 1, -1) * peer.decision_function(gram))
    said = positive ^ (alphas * radius + slacks >= 1)
    hits = (said & positive).sum()
    return np.mean(said != positive), hits / max(1, said.sum()), hits / positive.sum()


@settings(max_examples=16)
@given(st.integers(0, 999), st.sampled_from(["linear", "rbf", "poly", "precomputed"]), st.booleans())
def test_the_estimates_follow_the_formula(seed, kernel, with_nu):
    X, y = data(Task(), 81, classes=2, seed=seed)
    formula = {"metric": kernel.replace("precomputed", "linear"), "gamma": 0.1, "coef0": 1}
    gram = pairwise_kernels(X, filter_params=True, **formula)
    ours, peer = (NuSVC(nu=0.8), svm.NuSVC(nu=0.8)) if with_nu else (SVC(C=0.1), svm.SVC(C=0.1))
    ours.set_params(kernel=kernel, gamma=0.1, coef0=1, tol=1e-9).fit(
        gram if kernel == "precomputed" else X, y
    )
    assert_allclose(np.ravel(ours.xi_alpha_), by_the_formula(peer, gram, y, gram.diagonal().max()))


@pytest.mark.parametrize("rows", [120, 400], ids=["bundled", "apart"])
def test_each_pair_of_classes_has_its_own(rows):
    X, y = data(Task(), rows, classes=4)
    found, gram = (
        np.array(SVC(gamma=0.2, tol=1e-9).fit(X, y).xi_alpha_),
        pairwise_kernels(X, metric="rbf", gamma=0.2),
    )
    for own, pair in zip(found.T, itertools.combinations(range(4), 2), strict=True):
        kept = np.isin(y, pair)
        assert_allclose(own, by_the_formula(svm.SVC(), gram[kept][:, kept], -y[kept], 1))


@pytest.mark.parametrize("seed", [0, 1])
def test_the_error_is_a_little_above_that_of_leaving_each_row_out(seed):
    X, y = data(Task(), 100, classes=2, seed=seed)
    shared = {"gamma": 0.2, "C": 0.5}
    missed = [svm.SVC(**shared).fit(X[x], y[x]).predict(X[~x]) != y[~x] for x in ~np.eye(100, dtype=bool)]
    assert np.mean(missed) <= SVC(**shared).fit(X, y).xi_alpha_.error.item() <= np.mean(missed) + 0.15


def test_rows_of_no_weight_are_not_counted():
    X, y = data(Task(), 100, classes=2)
    found = SVC(gamma=0.2, tol=1e-9).fit(X, y, np.arange(100) < 70).xi_alpha_
    assert_allclose(found, SVC(gamma=0.2, tol=1e-9).fit(X[:70], y[:70]).xi_alpha_)


def test_a_function_that_has_not_converged_has_none():
    with pytest.warns(ConvergenceWarning):
        assert np.isnan(SVC(max_iter=1, working_set=4).fit(*data(Task(), 100, classes=2)).xi_alpha_).all()


def test_a_resumed_run_has_them_unless_its_checkpoint_is_older_than_they_are():
    problem, ledger = data(Task(), 100), Ledger()
    whole = train(Task(), *problem, keeping=Keeping(ledger=ledger))
    assert len(whole.suspects)
    assert_array_equal(train(Task(), *problem, keeping=Keeping(ledger=ledger)).suspects, whole.suspects)
    del ledger.done[f"fit-pairs/{FIRST_KEY}"]
    older = train(Task(), *problem, keeping=Keeping(ledger=ledger))
    assert (len(older.suspects), older.objective) == (0, whole.objective)
