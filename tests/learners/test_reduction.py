"""Reduced models, through the estimators that offer them."""

import pickle
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.metrics.pairwise import rbf_kernel

from benchmarks.datasets import libsvm_set
from kubesvm import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from kubesvm.errors import InputError
from kubesvm.learners.reduction import check_target, reduce_model
from kubesvm.model.task import Target
from kubesvm.solver import reduction


def blobs(rows, classes, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    angles = 2 * np.pi * y / classes
    return rng.normal(size=(rows, 2)) + 1.2 * np.column_stack([np.cos(angles), np.sin(angles)]), y


def wave(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 2))
    return X, 100 + np.sin(2 * X[:, 0]) + X[:, 1] + 0.3 * rng.normal(size=rows)


def by_attributes(svc, X):
    """Each pair's values, from the public attributes as scikit-learn lays them out."""
    K, ends = rbf_kernel(X, svc.support_vectors_, gamma=svc.gamma), np.cumsum(svc.n_support_)
    own = [slice(end - count, end) for end, count in zip(ends, svc.n_support_, strict=True)]
    pairs = [(a, b) for a in range(len(own)) for b in range(a + 1, len(own))]
    sums = [
        K[:, own[a]] @ svc.dual_coef_[b - 1, own[a]] + K[:, own[b]] @ svc.dual_coef_[a, own[b]]
        for a, b in pairs
    ]
    return np.column_stack(sums) + svc.intercept_


CLASSIFIERS = {
    "two classes": (SVC(), 2),
    "nu": (NuSVC(nu=0.4), 2),
    "pairs": (SVC(), 4),
    "rest": (SVC(multiclass="rest"), 4),
    "polynomial": (SVC(kernel="poly", coef0=1), 3),
    "indefinite sigmoid": (SVC(kernel="sigmoid", gamma=0.3, coef0=-1), 3),
    "huge coefficients": (SVC(C=1e5, gamma=1e-3), 2),
    "callable": (SVC(kernel=partial(rbf_kernel, gamma=0.4)), 3),
}


@pytest.mark.parametrize(("svc", "classes"), CLASSIFIERS.values(), ids=CLASSIFIERS)
def test_a_fifth_of_the_vectors_predict_as_all_did(svc, classes):
    (X, y), (new, _) = blobs(700, classes), blobs(1000, classes, 1)
    full = svc.fit(X, y)
    size, before = len(full.support_), full.predict(new)
    small = full.reduced(share=0.2)
    assert 0 < len(small.support_) == small.n_support_.sum() == small.dual_coef_.shape[1] <= size // 5
    assert_array_equal(np.repeat(small.classes_, small.n_support_), y[small.support_])
    assert np.mean(small.predict(new) == before) > 0.985
    assert len(full.support_) == full.dual_coef_.shape[1] == size
    assert_array_equal(pickle.loads(pickle.dumps(small)).decision_function(new), small.decision_function(new))


@settings(max_examples=15)
@given(st.integers(0, 99), st.integers(2, 6), st.integers(0, 30))
def test_every_pair_keeps_working_and_the_attributes_say_how(seed, classes, more):
    X, y = blobs(150, classes, seed)
    X, y = X[(y > 0) | (np.arange(150) < 9)], y[(y > 0) | (np.arange(150) < 9)]  # the first class is rare
    full = SVC(gamma=0.5, C=1 if classes > 2 else 5, decision_function_shape="ovo").fit(X, y)
    count = min(classes + more, len(full.support_) - 1)
    small = full.reduced(count=count)
    values = small.decision_function(X).reshape(len(X), -1)
    assert len(small.support_) <= count
    assert np.ptp(values, axis=0).all()
    assert_array_equal(small.support_vectors_, X[small.support_])
    assert_allclose(values, by_attributes(small, X), atol=1e-6)


def test_pairs_are_reduced_in_parts_too(monkeypatch):
    monkeypatch.setattr(reduction, "AT_ONCE", 60)
    X, y = blobs(900, 3)
    full = SVC(gamma=3).fit(X, y)
    small = full.reduced(count=170)
    assert 120 < len(small.support_) <= 170
    assert np.mean(small.predict(X) == full.predict(X)) > 0.97
    within = full.reduced(X, max_loss=0.5)
    assert 60 < len(within.support_) < len(full.support_)
    assert np.mean(within.predict(X) == full.predict(X)) >= 0.995


@pytest.mark.parametrize("svr", [SVR(), NuSVR()], ids=repr)
def test_a_regression_loses_no_more_r2_than_is_allowed(svr):
    X, y = wave(600)
    full = svr.fit(X, y)
    loose, tight = (full.reduced(X, y, max_loss=loss) for loss in (5, 0.2))
    assert len(loose.support_) < len(tight.support_) < len(full.support_) / 4
    assert full.score(X, y) - loose.score(X, y) <= 0.05
    assert full.score(X, y) - tight.score(X, y) <= 0.002
    assert r2_score(full.predict(X), full.reduced(max_loss=0.1).predict(X)) > 0.998


def test_one_class_keeps_its_boundary():
    (X, _), (new, _) = blobs(1500, 3), blobs(1500, 3, 1)
    full = OneClassSVM(nu=0.2).fit(X)
    small = full.reduced(new, max_loss=1)
    assert len(small.support_) < len(full.support_) / 4
    assert np.mean(small.predict(new) == full.predict(new)) >= 0.99
    assert_array_equal(small.offset_, -small.intercept_)
    with pytest.raises(InputError, match="give data"):
        full.reduced(max_loss=1)


def test_a_loss_is_measured_on_labels_of_any_type_or_on_none():
    X, y = blobs(800, 3)
    words = np.array(["cat", "ant", "dog"])[y]
    full = SVC().fit(X, words)
    small = full.reduced(X, words, max_loss=1)
    assert len(small.support_) < len(full.support_) / 5
    assert full.score(X, words) - small.score(X, words) < 0.0101
    assert np.mean(full.reduced(max_loss=1).predict(X) == full.predict(X)) >= 0.99
    with pytest.raises(InputError, match="none of the model's"):
        full.reduced(X, y, max_loss=1)


def test_a_rare_class_is_not_traded_for_accuracy():
    X, y = blobs(2000, 2)
    X, y = X[(y == 0) | (np.arange(2000) < 120)], y[(y == 0) | (np.arange(2000) < 120)]
    full = SVC(class_weight="balanced", gamma=2).fit(X, y)
    small = full.reduced(X, y, max_loss=0.3)
    assert small.predict(X[y == 1]).sum() >= full.predict(X[y == 1]).sum() - 0.003 * len(y)


def test_probabilities_are_kept():
    X, y = blobs(400, 3)
    full = SVC(probability=True).fit(X, y)
    assert_allclose(full.reduced(share=0.3).predict_proba(X), full.predict_proba(X), atol=0.03)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("multiclass", ["pairs", "rest"])
def test_a_linear_model_collapses_to_its_weights(container, multiclass):
    X, y = blobs(300, 4)
    full = SVC(kernel="linear", multiclass=multiclass).fit(X := container(X), y)
    small = full.reduced(share=0.5).reduced(max_loss=0)
    assert small.n_support_.sum() == len(full.intercept_)
    assert len(small.support_) == 0
    assert_allclose(small.decision_function(X), full.decision_function(X), atol=1e-9)


def test_a_precomputed_kernel_needs_its_training_matrix():
    (X, y), (new, _) = blobs(300, 3), blobs(300, 3, 1)
    K, rows = rbf_kernel(X, gamma=0.4), rbf_kernel(new, X, gamma=0.4)
    full = SVC(kernel="precomputed").fit(K, y)
    assert np.mean(full.reduced(K, count=45).predict(rows) == full.predict(rows)) > 0.98
    for wrong in None, rows, rows[:5]:
        with pytest.raises(InputError, match="the matrix that it was trained on"):
            full.reduced(wrong, count=45)


def test_a_target_that_cannot_be_met_says_so():
    X, y = blobs(120, 4)
    full = SVC().fit(X, y)
    with pytest.raises(InputError, match="Ask for 4 or more"):
        full.reduced(count=3)
    with pytest.warns(UserWarning, match="needs at least 4"):
        assert len(full.reduced(share=0.001).support_) == 4
    with pytest.warns(UserWarning, match="left as it was"):
        assert_array_equal(full.reduced(count=500).dual_coef_, full.dual_coef_)
    with pytest.warns(UserWarning, match="all are kept"):
        assert len(SVR(gamma=1e4, epsilon=0).fit(X, X[:, 0]).reduced(max_loss=0).support_) > 110
    with pytest.raises(InputError, match="the limit is 256"):
        check_target(Target(share=0.5), 257, "pairs")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "exactly one of count, share and max_loss"),
        ({"count": 5, "share": 0.5}, "exactly one"),
        ({"count": 0}, "count: "),
        ({"count": 0.5}, "count: "),
        ({"share": 10}, "share: "),
        ({"max_loss": np.nan}, "max_loss: "),
        ({"count": 5, "y": [0, 1]}, "give X"),
    ],
)
def test_bad_targets_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        SVC().fit(*blobs(30, 2)).reduced(**arguments)
    with pytest.raises(NotFittedError):
        SVC().reduced(**arguments)


def test_a_class_without_vectors_does_no_harm():
    X, y = blobs(400, 4)
    full = SVC().fit(X, y, sample_weight=y < 3)
    assert np.mean(full.reduced(share=0.3).predict(X) == full.predict(X)) > 0.98
    empty = replace(full._model, coefficients=0 * full._model.coefficients)
    assert len(reduce_model(empty, Target(count=9)).kept) == 0


def test_a_tenth_of_adult_s_vectors_lose_under_a_third_of_a_point(shared):
    (X, y), (new, truth) = libsvm_set("a6a", 123), libsvm_set("a6a.t", 123)
    full = SVC(gamma=0.05).fit(X, y)
    small = full.reduced(share=0.1)
    assert len(small.support_) == len(full.support_) // 10
    assert full.score(new, truth) - small.score(new, truth) < 0.003
