"""Awkward data, and bad parameters."""

import tracemalloc
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import kubesvm
from kubesvm import SVC, SVR, NuSVC, NuSVR
from kubesvm.backends import devices
from kubesvm.estimators import training
from kubesvm.estimators.inputs import variance
from tests.estimators.problems import LAYOUTS, NAMES, dense, problem


@contextmanager
def memory_below(mib):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < mib * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("labels", [[7, -3, 100], ["pear", "apple", "=fig"]], ids=str)
@pytest.mark.parametrize("step", [1, -1])
def test_probability_columns_follow_the_sorted_classes(labels, step):
    centres = 6 * np.eye(3)
    X = centres.repeat(20, axis=0) + np.random.default_rng(0).normal(size=(60, 3))
    fitted = SVC(probability=True).fit(X[::step], np.repeat(labels, 20)[::step])
    assert fitted.classes_.tolist() == sorted(labels)
    assert fitted.predict(centres).tolist() == labels
    assert fitted.classes_[fitted.predict_proba(centres).argmax(axis=1)].tolist() == labels


def test_a_calibration_fold_that_loses_a_class():
    X, y = problem(rows=30)
    y[0] = "lone"
    chances = SVC(probability=True).fit(X, y).predict_proba(X)
    assert_allclose(chances.sum(axis=1), 1)
    assert (chances[:, 0] < chances[:, 1:].max(axis=1)).all()


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_class_weights_reach_the_calibration_folds():
    y = np.arange(400) < 20
    X = np.random.default_rng(0).normal(size=(400, 2)) + 1.2 * y[:, None]
    parameters = {"kernel": "linear", "class_weight": "balanced", "random_state": 0}
    ours, theirs = (kind(probability=True, **parameters).fit(X, y) for kind in (SVC, svm.SVC))
    assert_allclose([ours.probA_, ours.probB_], [theirs.probA_, theirs.probB_], rtol=0.25)
    assert_array_equal(ours.predict(X), SVC(**parameters).fit(X, y).predict(X))
    assert ours.predict(X)[y].mean() > 0.7


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_memory_follows_the_values_of_sparse_samples(kernel):
    X, y = problem(classes=3, rows=100)
    narrow = sparse.csr_array(X)
    wide = sparse.csr_array((narrow.data, narrow.indices * 25_000_000, narrow.indptr), (100, 10**8 + 1))
    estimator = SVC(kernel=kernel, gamma=0.2, tol=1e-6, decision_function_shape="ovo")
    expected = estimator.fit(narrow, y).decision_function(narrow)
    with memory_below(30):
        assert_allclose(estimator.fit(wide, y).decision_function(wide), expected, atol=1e-4)
        assert kernel != "linear" or estimator.coef_.shape == (3, 10**8 + 1)


def test_a_large_cache_is_not_allocated_for_few_rows():
    X, y = problem(rows=100)
    expected = SVC().fit(X, y).predict(X)
    with memory_below(10):
        assert_array_equal(SVC(cache_size=4096).fit(X, y).predict(X), expected)


def test_many_small_classes_within_a_budget():
    y = np.arange(200).repeat(3)
    rng = np.random.default_rng(0)
    X = 10 * rng.normal(size=(200, 8))[y] + rng.normal(size=(600, 8))
    fitted = SVC(cache_size=50, C=10).fit(X, y)
    assert len(fitted.support_vectors_) == len(set(fitted.support_)) <= 600
    assert np.shares_memory(fitted.support_vectors_, fitted._model.vectors)
    fitted.predict(X[:2])
    with memory_below(50):  # all the decision values would take 91 MiB
        assert_array_equal(fitted.predict(X), y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_polynomial_of_degree_30():
    X = 10 + np.random.default_rng(0).normal(size=(30, 5)) * 2
    y = X[:, 0] > X[:, 1]
    fitted = SVC(kernel="poly", degree=30, gamma=1, max_iter=20).fit(X, y)
    assert (fitted.fit_status_, fitted.score(X, y)) == (0, 1)
    with pytest.raises(ValueError, match="overflow"):
        SVC(kernel="poly", degree=30, gamma=1e9).fit(X, y)


def test_small_work_does_not_look_for_a_gpu(monkeypatch):
    monkeypatch.setattr(devices, "has_driver", lambda: True)
    monkeypatch.setattr(devices, "count_gpus", lambda: pytest.fail("a GPU was looked for"))
    X, y = problem(classes=3, rows=150)
    assert_array_equal(
        SVC(device="auto").fit(X, y).decision_function(X), SVC().fit(X, y).decision_function(X)
    )


@pytest.mark.parametrize("layout", ["dense", "float32", "columns", "csr"])
def test_the_solver_gets_the_caller_s_memory(monkeypatch, layout):
    X, y = problem()
    X, seen, workshop = LAYOUTS[layout](X), [], training.Workshop
    monkeypatch.setattr(
        training, "Workshop", lambda *given: seen.append(given[0].samples) or workshop(*given)
    )
    SVC().fit(X, y)
    assert np.shares_memory(*(each.data if layout == "csr" else each for each in (X, seen[0])))


def test_unsorted_and_repeated_sparse_entries_are_summed_in_a_copy():
    X = sparse.csr_matrix(([1.0, 2, 3, -1, 1], [1, 0, 1, 1, 0], [0, 3, 5]))
    expected = SVC().fit(X.toarray(), [0, 1]).decision_function(X.toarray())
    assert_allclose(SVC().fit(X, [0, 1]).decision_function(X), expected, atol=1e-5)
    assert X.indices.tolist() == [1, 0, 1, 1, 0]


@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize("layout", ["dense", "float32", "columns", "strided", "csr"])
def test_variance(layout, offset):
    X = LAYOUTS[layout](problem(rows=20_000)[0] + offset)
    assert variance(X) == pytest.approx(dense(X).var(dtype=np.float64), rel=1e-10)


@pytest.mark.parametrize("layout", [np.asarray, np.float32, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_the_last_entry_of_a_large_input_is_checked(layout, value, word):
    X = np.ones((2**16 + 1, 32))
    fitted = SVR().fit(X[:2], [0, 1])
    X[-1, -1] = value
    for call in fitted.predict, lambda X: SVR().fit(X, np.ones(X.shape[0])):
        with pytest.raises(ValueError, match=f"X contains {word}"):
            call(layout(X))


def test_one_row_of_a_frame_is_checked():
    X = pd.DataFrame({"a": [0.0, 1, 2], "b": [1, 0, 4]})
    fitted = SVR().fit(X, [0, 1, 2])
    assert fitted.predict(X[2:]) == pytest.approx(SVR().fit(X.to_numpy(), [0, 1, 2]).predict([[2, 4]]))
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(X[["b", "a"]][2:])
    with pytest.raises(ValueError, match="NaN"):
        fitted.predict(X[2:].assign(a=np.nan))


def test_a_parameter_is_not_taken_for_an_equal_one_that_was_checked():
    SVR(threads=1).fit([[0], [1]], [0, 1])
    for threads in True, 1.0, [1]:
        with pytest.raises(ValueError, match="threads"):
            SVR(threads=threads).fit([[0], [1]], [0, 1])


def test_a_limit_gives_a_warning():
    with pytest.warns(ConvergenceWarning, match=r"terminated early \(max_iter=2\)"):
        fitted = SVC(max_iter=np.int64(2), working_set=4, C=np.float32(1)).fit(*problem())
    assert (fitted.fit_status_, fitted.n_iter_.tolist()) == (1, [2])


def test_an_infinite_c_on_samples_that_cannot_be_separated():
    with pytest.warns(ConvergenceWarning, match="C is infinite"):
        assert SVC(C=np.inf, max_iter=5).fit([[0], [0], [1]], [0, 1, 1]).fit_status_ == 1


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (SVC(C=-1), "C: should be greater than 0"),
        (SVC(tol=0), "tol: should be greater than 0"),
        (SVC(kernel="gauss"), "kernel: should be"),
        (SVC(kernel="precomputed"), "a precomputed kernel should be 120 by 120"),
        (SVC(kernel=lambda x, z: x @ z.T * np.nan), "the kernel contains NaN"),
        (SVC(gamma="big"), "gamma: should be 'scale', 'auto' or a number"),
        (SVC(gamma=-1), "gamma: should be"),
        (SVC(cache_size=-1), "cache_size: should be"),
        (SVC(max_iter=0), "max_iter: should be"),
        (SVC(working_set=4, entering=6), "entering: should be at most the working set"),
        (SVC(probability="yes"), "probability: should be True or False"),
        (SVC(multiclass="ovr"), "multiclass: should be 'pairs' or 'rest'"),
        (SVC(multiclass="rest", decision_function_shape="ovo"), "'ovo' needs multiclass='pairs'"),
        (SVC(class_weight={"no": 0}), "every sample of class no has zero weight"),
        (SVC(class_weight={"no": -1}), "class_weight: should not be negative"),
        (SVC(class_weight={"no": 1e300}, C=1e10), "C times a weight is not finite"),
        (NuSVC(nu=2), "nu: should be less than or equal to 1"),
        (SVR(epsilon=-1), "epsilon: should be"),
        (NuSVR(C=np.inf), "C: should be a finite number"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_bad_parameters_are_named(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(*problem(type(estimator).__name__))


@pytest.mark.parametrize("name", NAMES)
def test_all_weights_zero(name):
    with pytest.raises(ValueError, match="all samples have zero or negative weights"):
        getattr(kubesvm, name)().fit(*problem(name), np.zeros(120))


def test_one_class_is_refused_and_the_old_model_goes():
    estimator = SVC().fit(np.eye(3), list("abc"))
    with pytest.raises(ValueError, match=r"only one class \(a\)"):
        estimator.fit(np.eye(3), list("aaa"))
    with pytest.raises(NotFittedError):
        estimator.predict(np.eye(3))


@pytest.mark.parametrize("missing", [None, np.nan, np.inf])
def test_a_missing_amount(missing):
    with pytest.raises(ValueError, match=r"NaN|infinity"):
        SVR().fit(np.eye(3), np.array([1, missing, 2], object))
