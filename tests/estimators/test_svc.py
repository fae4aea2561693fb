import pickle
import re
from pathlib import Path

import joblib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from kubesvm import SVC
from kubesvm.estimators import svc as module
from kubesvm.estimators.inputs import variance

LAYOUTS = {
    "dense": np.asarray,
    "float32": np.float32,
    "columns": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "csr": sparse.csr_matrix,
    "coo": sparse.coo_array,
}


def problem(seed=0, rows=120):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 5)) * (rng.random((rows, 5)) < 0.8)
    return X, np.where(X[:, 0] + X[:, 1] ** 2 + rng.normal(size=rows) > 1, "yes", "no")


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


@settings(max_examples=40)
@given(
    seed=st.integers(0, 1000),
    layout=st.sampled_from(list(LAYOUTS)),
    kernel=st.sampled_from(["linear", "poly", "rbf"]),
    gamma=st.sampled_from(["scale", "auto", 0.1]),
    class_weight=st.sampled_from([None, "balanced", {"yes": 3}]),
    weighted=st.booleans(),
)
def test_decisions_agree_with_libsvm(seed, layout, kernel, gamma, class_weight, weighted):
    X, y = problem(seed)
    weights = np.random.default_rng(seed).integers(0, 4, len(y)) if weighted else None
    parameters = {"kernel": kernel, "gamma": gamma, "coef0": 1, "class_weight": class_weight, "tol": 1e-6}
    ours = SVC(**parameters).fit(LAYOUTS[layout](X), y, weights)
    theirs = svm.SVC(**parameters).fit(X, y, weights)
    assert_allclose(ours.decision_function(LAYOUTS[layout](X)), theirs.decision_function(X), atol=2e-3)


@pytest.mark.parametrize("layout", ["dense", "csr"])
def test_fitted_attributes_are_scikit_learn_s(layout):
    X, y = problem(rows=60)
    X = LAYOUTS[layout](X)
    ours, theirs = (kind(kernel="linear", tol=1e-7).fit(X, y) for kind in (SVC, svm.SVC))
    for name in "classes_", "support_", "n_support_", "class_weight_", "shape_fit_", "fit_status_":
        assert_array_equal(getattr(ours, name), getattr(theirs, name), strict=True)
    for name in "support_vectors_", "dual_coef_", "intercept_", "coef_":
        assert sparse.issparse(getattr(ours, name)) == sparse.issparse(getattr(theirs, name))
        assert_allclose(dense(getattr(ours, name)), dense(getattr(theirs, name)), atol=1e-3, strict=True)
    assert_array_equal(ours.predict(X), theirs.predict(X))


def test_scikit_learn_s_parameters_are_accepted_and_have_its_defaults():
    theirs = svm.SVC().get_params()
    differing = {name for name, value in theirs.items() if SVC().get_params()[name] != value}
    assert differing <= {"cache_size", "probability"}
    assert SVC(**theirs).fit(*problem()).fit_status_ == 0


# Weights equal repeats to seven digits only at a tight tolerance, and with a gamma that ignores the data.
@parametrize_with_checks([SVC(gamma="auto", tol=1e-11)])
def test_scikit_learn_s_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # without it, one check skips
    check(estimator)


def test_a_weight_is_a_repeat():
    X, y = problem()
    counts = np.arange(len(y)) % 3
    weighted = SVC(gamma=0.2, tol=1e-7).fit(X, y, counts)
    repeated = SVC(gamma=0.2, tol=1e-7).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-4)
    assert counts[weighted.support_].all()


@pytest.mark.parametrize("layout", ["dense", "float32", "columns", "csr"])
def test_the_solver_gets_the_caller_s_memory(monkeypatch, layout):
    X, y = problem()
    X, seen, solve = LAYOUTS[layout](X), [], module.solve
    monkeypatch.setattr(module, "solve", lambda *given: seen.append(given[1].samples) or solve(*given))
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


def test_pickle_and_joblib():
    X, y = problem()
    fitted = SVC().fit(X, y)
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).decision_function(X), fitted.decision_function(X))
    expected = cross_val_score(SVC(threads=2), X, y)
    for backend in "threading", "loky":
        with joblib.parallel_config(backend, max_nbytes=0):
            assert_array_equal(cross_val_score(SVC(threads=2), X, y, n_jobs=2), expected)


def test_a_limit_gives_a_warning():
    with pytest.warns(ConvergenceWarning, match="round-limit"):
        fitted = SVC(max_iter=np.int64(2), working_set=4, C=np.float32(1)).fit(*problem())
    assert (fitted.fit_status_, fitted.n_iter_.tolist()) == (1, [2])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"C": -1}, "C: should be greater than 0"),
        ({"tol": 0}, "tol: should be greater than 0"),
        ({"kernel": "precomputed"}, "kernel: should be"),
        ({"gamma": "big"}, "gamma: should be 'scale', 'auto' or a number"),
        ({"cache_size": -1}, "cache_size: should be"),
        ({"max_iter": 0}, "max_iter: should be"),
        ({"working_set": 4, "entering": 6}, "entering: should be at most the working set"),
        ({"probability": True}, "CalibratedClassifierCV"),
        ({"class_weight": {"no": 0}}, "every sample of class no has zero weight"),
        ({"class_weight": {"no": 1e308}, "C": 10}, "C times a weight is not finite"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        SVC(**parameters).fit(*problem())


@pytest.mark.parametrize(
    ("y", "message"), [("aaa", r"only one class \(a\)"), ("abc", r"3 classes \(a, b, c\)")]
)
def test_two_classes_are_needed(y, message):
    with pytest.raises(ValueError, match=message):
        SVC().fit(np.eye(3), list(y))


def test_the_manual_s_example(capsys):
    manual = (Path(__file__).parents[2] / "docs/python.md").read_text()
    exec(re.search("```python(.*?)```", manual, re.DOTALL)[1])
    assert float(capsys.readouterr().out) > 0.95
