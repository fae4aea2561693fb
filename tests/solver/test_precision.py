"""`converged` is a promise about the true problem, on inputs where float32 alone would break it."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.svm import SVC

from benchmarks.datasets import libsvm_set
from kubesvm.errors import InputError
from kubesvm.model.kernel import Kernel
from tests.solver import reference
from tests.solver.reference import METHODS, assert_optimal, blobs, decisions, expand, gram, train, words

each_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


@each_method
@pytest.mark.parametrize("C", [1, 1e2, 1e3, 1e4, 1e5])
def test_overlapping_rows_with_a_tiny_gamma(method, C):
    (X, y), kernel = blobs(600, 5, overlap=2), Kernel("rbf", 1e-3)
    solution = train(X, y, C, kernel, **method)
    assert_optimal(solution, X, y, C, kernel)
    # LIBSVM caches K in float32, which at C = 1e5 moves its decision values by 0.35.
    # K − 1 has the same optimum and keeps its digits.
    K = gram(kernel, X, X) - 1
    expected = SVC(C=C, kernel="precomputed", tol=1e-4).fit(K, y).decision_function(K)
    assert_allclose(decisions(solution, kernel, X), expected, atol=2e-2)


@pytest.mark.parametrize(("C", "precision"), [(1, "float32"), (300, "float32"), (1e5, "float64")])
def test_float64_is_used_only_where_float32_cannot_be_mended(C, precision):
    (X, y), kernel = blobs(1500, 6, overlap=2), Kernel("rbf", 0.08)
    solution = train(X, y, C, kernel)
    assert_optimal(solution, X, y, C, kernel)
    assert solution.precision == precision


@pytest.mark.parametrize("rows", [200, 900])
@pytest.mark.parametrize("layout", ["dense", "sparse"])
def test_a_column_shifted_far_from_zero_changes_nothing(rows, layout):
    X, y = blobs(rows, 4) if layout == "dense" else words(rows, 3000)
    column, kernel = np.random.default_rng(0).normal(size=(rows, 1)), Kernel("rbf", 0.5)
    join = np.hstack if layout == "dense" else lambda parts: scipy.sparse.hstack(parts, format="csr")
    near, far = join([X, column]), join([X, column + 1e6])
    solution = train(far, y, 10, kernel)
    assert_optimal(solution, far, y, 10, kernel)
    assert_allclose(
        decisions(solution, kernel, far), decisions(train(near, y, 10, kernel), kernel, near), atol=5e-3
    )


@pytest.mark.parametrize("distance", [1e2, 1e4, 1e9])
@pytest.mark.parametrize("layout", ["dense", "sparse"])
def test_a_far_cluster_keeps_its_own_distances(distance, layout):
    X, y = blobs(900, 8) if layout == "dense" else words(900, 2000)
    offset = distance * (np.arange(900) % 7 == 0)[:, None]
    X = np.hstack([X, offset]) if layout == "dense" else scipy.sparse.hstack([X, offset], format="csr")
    kernel = Kernel("rbf", 0.3)
    solution = train(X, y, 10, kernel)
    assert_optimal(solution, X, y, 10, kernel)
    expected = gram(kernel, X, solution.vectors) @ solution.coefficients - solution.thresholds[0]
    assert_allclose(decisions(solution, kernel, X), expected, atol=3e-4)


def test_a_few_huge_sparse_values():
    (X, y), kernel = words(1000, 3000), Kernel("rbf", 0.5)
    X.data[:50] *= 1e9
    assert_optimal(train(X, y, 1, kernel), X, y, 1, kernel)


def test_a_far_cluster_among_zeros_at_a_large_c():
    rng, X, kernel = np.random.default_rng(0), np.zeros((300, 10)), Kernel("rbf", 1.0)
    X[:, 0], y = rng.normal(size=300) + 3e4 * (np.arange(300) < 100), rng.choice([-1.0, 1.0], 300)
    assert_optimal(train(X, y, 1e4, kernel), X, y, 1e4, kernel)


@pytest.mark.parametrize("C", [100, 1000])
def test_a_search_does_not_wander_in_float32_noise(C):
    rng, kernel = np.random.default_rng(4), Kernel("linear")
    X, y = np.round(rng.normal(size=(600, 5))), np.where(rng.random(600) < 0.1, 1.0, -1.0)
    solution = train(X, y, C, kernel)
    assert_optimal(solution, X, y, C, kernel)
    assert solution.rounds < 60


def test_prediction_beside_a_cluster_that_larger_outliers_hide():
    rng, kernel, (X, y) = np.random.default_rng(2), Kernel("rbf", 1.0), blobs(3000, 8, 2, 0.5)
    cluster = rng.choice(3000, 100, replace=False)
    X[cluster], y[cluster] = 0.15 * X[cluster] + 14 * np.eye(8)[0], rng.choice([-1.0, 1.0], 100)
    X[:12], y[:12] = np.outer(15.5 + 0.01 * np.arange(12), np.eye(8)[1]), 1
    solution = train(X, y, 30, kernel)
    assert_optimal(solution, X, y, 30, kernel)
    expected = gram(kernel, X, solution.vectors) @ solution.coefficients - solution.thresholds[0]
    assert_allclose(decisions(solution, kernel, X), expected, atol=5e-4)


@each_method
@pytest.mark.parametrize("C", [1e-9, 1, 1e8])
@pytest.mark.parametrize("kernel", [Kernel("rbf"), Kernel("rbf", 1e-12), Kernel("polynomial", degree=0)])
def test_flat_blocks_keep_the_equality(method, C, kernel):
    X, y = np.round(blobs(41, 1)[0]), np.where(np.arange(41) % 3, 1.0, -1.0)
    assert_optimal(train(X, y, C, kernel, **method), X, y, C, kernel)


@pytest.mark.parametrize(("name", "gamma"), [("eeg_eye_state", 1e-3), ("shuttle", 1e-3)])
@pytest.mark.usefixtures("shared")
def test_raw_data_with_far_outliers(name, gamma):
    X, labels = libsvm_set(name)
    rows = np.argsort(-X.multiply(X).sum(axis=1).A1)
    rows = np.concatenate([rows[:50], rows[50 :: len(rows) // 3000]])
    X, y, kernel = (
        scipy.sparse.csr_array(X[rows]),
        np.where(labels[rows] == 1, 1.0, -1.0),
        Kernel("rbf", gamma),
    )
    assert_optimal(train(X, y, 100, kernel), X, y, 100, kernel)


@each_method
@pytest.mark.parametrize("seed", range(4))
def test_one_feature_a_polynomial_and_a_large_c(method, seed):
    (X, y), kernel = blobs(40, 1, seed, overlap=2), Kernel("polynomial", 1.0, 3, 1.0)
    assert_optimal(train(X, y, 1e3, kernel, **method), X, y, 1e3, kernel)


def test_a_high_degree_gives_a_right_model():
    rng = np.random.default_rng(0)
    X, kernel = 10 + rng.normal(size=(30, 40)), Kernel("polynomial", 1 / 40, 30)
    y = np.where(np.arange(30) % 2, 1.0, -1.0)
    assert_optimal(train(X, y, 1, kernel), X, y, 1, kernel)


@pytest.mark.parametrize(
    ("scale", "kernel"),
    [(10, Kernel("polynomial", 1, 300)), (1e100, Kernel("linear")), (1e200, Kernel("rbf"))],
)
def test_overflow_is_named(scale, kernel):
    X, y = blobs(50, 3)
    with pytest.raises(InputError, match="kernel overflows"):
        train(scale * X, y, 1, kernel)


@pytest.mark.parametrize("scale", [1e-30, 1e-6, 1e6, 1e30])
@pytest.mark.parametrize("kind", ["linear", "rbf"])
def test_units_do_not_matter(scale, kind):
    X, y = blobs(700, 6)
    C, kernel = (1 / scale**2, Kernel(kind)) if kind == "linear" else (1, Kernel(kind, 0.2 / scale**2))
    assert_optimal(train(scale * X, y, C, kernel), scale * X, y, C, kernel)


def test_a_tolerance_that_arithmetic_cannot_reach_ends_unconverged():
    X, y = blobs(100, 3)
    solution = train(X, y, 10, Kernel("rbf", 0.5), tolerance=1e-18)
    assert solution.ending == "stalled"
    assert solution.gap < 1e-10


def test_prediction_with_large_cancelling_coefficients():
    (X, _), kernel = blobs(2000, 30), Kernel("rbf", 0.03)
    vectors, coefficients = np.vstack([X[:200], X[:200] + 1e-6]), np.repeat([1e6, -1e6], 200)
    expected = gram(kernel, X, vectors) @ coefficients
    assert_allclose(
        expand(kernel, vectors, coefficients, 0.0, X, device=reference.DEVICE), expected, atol=1e-4
    )
