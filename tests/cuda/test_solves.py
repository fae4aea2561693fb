"""The CPU's own tests of optima and precision, with every solve and prediction on the GPU."""

from unittest.mock import patch

import pytest
from numpy.testing import assert_allclose

from tests.solver import reference
from tests.solver.problems import CONVEX, LAYOUTS, problem
from tests.solver.reference import METHODS, assert_optimal, decisions, dense, libsvm, train
from tests.solver.test_against_libsvm import (  # noqa: F401
    test_nu_classification_is_two_groups,
    test_one_class_is_a_start_that_fixes_the_sum,
    test_regression_is_two_variables_a_row,
    test_weights_are_bounds,
)
from tests.solver.test_precision import (  # noqa: F401
    test_a_column_shifted_far_from_zero_changes_nothing,
    test_a_far_cluster_among_zeros_at_a_large_c,
    test_a_far_cluster_keeps_its_own_distances,
    test_a_few_huge_sparse_values,
    test_a_high_degree_gives_a_right_model,
    test_a_search_does_not_wander_in_float32_noise,
    test_a_tolerance_that_arithmetic_cannot_reach_ends_unconverged,
    test_flat_blocks_keep_the_equality,
    test_one_feature_a_polynomial_and_a_large_c,
    test_overflow_is_named,
    test_overlapping_rows_with_a_tiny_gamma,
    test_prediction_beside_a_cluster_that_larger_outliers_hide,
    test_prediction_with_large_cancelling_coefficients,
    test_raw_data_with_far_outliers,
    test_units_do_not_matter,
)
from tests.solver.test_search import (  # noqa: F401
    test_a_limit_leaves_a_usable_unconverged_solution,
    test_rows_that_are_all_alike,
    test_shrinking_sets_variables_aside,
    test_the_cache_is_bounded_and_saves_work,
)


@pytest.fixture(scope="module", autouse=True)
def _on_the_gpu(gpu):
    with patch.object(reference, "DEVICE", "cuda"):
        yield
    assert gpu is None or gpu.launches


@pytest.mark.parametrize("kind", [*CONVEX, "sigmoid"])
@pytest.mark.parametrize(("seed", "layout"), list(enumerate(LAYOUTS)))
def test_every_kernel_and_layout(kind, seed, layout):
    X, y, C, kernel = problem(layout, kind, 700, seed)
    method = METHODS["gvpm" if seed == 2 else "smo"]
    solution = train(X, y, C, kernel, working_set=100, tolerance=1e-4, **method)
    assert_optimal(solution, X, y, C, kernel, 1e-4)
    if kind in CONVEX:
        expected = libsvm(X, y, C, kernel, tol=1e-5).decision_function(dense(X))
        assert_allclose(decisions(solution, kernel, X), expected, atol=5e-3, rtol=5e-3)
