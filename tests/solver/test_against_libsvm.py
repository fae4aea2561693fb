import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import svm

from kubesvm.model.dual import Dual
from kubesvm.model.kernel import Kernel
from tests.solver.problems import CONVEX, LAYOUTS, problem
from tests.solver.reference import METHODS, assert_optimal, blobs, decisions, dense, libsvm, solve_dual, train

each_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
RBF = Kernel("rbf", 0.3)


@each_method
@pytest.mark.parametrize("layout", LAYOUTS)
@settings(max_examples=10)
@given(
    kind=st.sampled_from(CONVEX),
    rows=st.sampled_from([7, 130, 700]),
    size=st.sampled_from([None, 16, 100]),
    seed=st.integers(0, 10**6),
)
def test_decision_values_agree(method, layout, kind, rows, size, seed):
    X, y, C, kernel = problem(layout, kind, rows, seed)
    solution = train(X, y, C, kernel, working_set=size, tolerance=1e-4, **method)
    assert_optimal(solution, X, y, C, kernel, 1e-4)
    expected = libsvm(X, y, C, kernel, tol=1e-5).decision_function(dense(X))
    assert_allclose(decisions(solution, kernel, X), expected, atol=5e-3, rtol=5e-3)


@each_method
@settings(max_examples=20)
@given(layout=st.sampled_from(LAYOUTS), rows=st.sampled_from([40, 700]), seed=st.integers(0, 10**6))
def test_an_indefinite_sigmoid_ends_at_a_local_optimum(method, layout, rows, seed):
    X, y, C, kernel = problem(layout, "sigmoid", rows, seed)
    assert_optimal(train(X, y, C, kernel, **method), X, y, C, kernel)


@each_method
def test_a_nearly_linear_sigmoid_agrees(method):
    (X, y), kernel = blobs(700, 20), Kernel("sigmoid", 0.002, coef0=-0.2)
    expected = libsvm(X, y, 1, kernel, tol=1e-5).decision_function(X)
    assert_allclose(decisions(train(X, y, 1, kernel, **method), kernel, X), expected, atol=5e-3)


@each_method
def test_weights_are_bounds(method):
    X, y = blobs(600, 4)
    weights = np.random.default_rng(1).uniform(0.1, 5, len(y))
    dual = Dual(-y, np.minimum(0, y * weights), np.maximum(0, y * weights))
    solution = solve_dual(dual, X, RBF, working_set=64, **method)
    expected = svm.SVC(gamma=0.3, tol=1e-5).fit(X, y, sample_weight=weights).decision_function(X)
    assert_allclose(decisions(solution, RBF, X), expected, atol=5e-3)


@each_method
def test_regression_is_two_variables_a_row(method):
    X, _ = blobs(600, 4)
    X[300:400] = X[:100]
    target, signs = np.sin(X).sum(axis=1), np.repeat([1.0, -1.0], 600)
    rows = np.tile(np.arange(600), 2)
    dual = Dual(0.1 * signs - target[rows], np.minimum(0, 3 * signs), np.maximum(0, 3 * signs), rows)
    solution = solve_dual(dual, X, RBF, working_set=64, **method)
    expected = svm.SVR(C=3, gamma=0.3, tol=1e-5).fit(X, target).predict(X)
    assert_allclose(decisions(solution, RBF, X), expected, atol=5e-3)


@each_method
@pytest.mark.parametrize("gamma", [0.3, 0.002])
def test_one_class_is_a_start_that_fixes_the_sum(method, gamma):
    (X, _), kernel = blobs(600, 4), Kernel("rbf", gamma)
    dual = Dual(np.zeros(600), np.zeros(600), np.ones(600), start=np.arange(600) < 120)
    solution = solve_dual(dual, X, kernel, working_set=64, **method)
    expected = svm.OneClassSVM(nu=0.2, gamma=gamma, tol=1e-5).fit(X)
    assert_allclose(decisions(solution, kernel, X), expected.decision_function(X), atol=5e-3)
    assert_allclose(solution.thresholds, expected.offset_, atol=5e-3)


@each_method
def test_nu_classification_is_two_groups(method):
    X, y = blobs(600, 4)
    dual = Dual(
        np.zeros(600), np.minimum(0, y), np.maximum(0, y), groups=y < 0, start=y * (np.arange(600) < 300)
    )
    solution = solve_dual(dual, X, RBF, working_set=64, tolerance=1e-5, **method)
    positive, negative = solution.thresholds
    values = (decisions(solution, RBF, X) + (positive - negative) / 2) / ((positive - negative) / 2)
    assert_allclose(values, svm.NuSVC(nu=0.5, gamma=0.3, tol=1e-6).fit(X, y).decision_function(X), atol=5e-3)
