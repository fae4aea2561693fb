import itertools

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from kubesvm.model.kernel import Kernel
from tests.solver.problems import CONVEX, LAYOUTS, problem
from tests.solver.ranks import on_ranks
from tests.solver.reference import METHODS, assert_optimal, blobs, decisions, dense, libsvm


def checked(count, jobs, folder):
    """Run the jobs, check that every rank holds the same optimum, and return rank 0's results."""
    first, *others = on_ranks(count, jobs, folder)
    for at, (X, y, C, kernel, settings) in enumerate(jobs):
        solution = first[at][0]
        assert_optimal(solution, X, y, C, kernel, settings.get("tolerance", 1e-3))
        assert_array_equal(dense(solution.vectors), dense(X[solution.support]))
        rows = [results[at][1].rows for results in (first, *others)]
        assert sum(rows) == len(y)
        assert max(rows) - min(rows) <= 1
        for results in others:
            assert_array_equal(results[at][0].coefficients, solution.coefficients)
    return first


def test_two_ranks_agree_with_libsvm(tmp_path):
    cases = itertools.product(LAYOUTS, [*CONVEX, "sigmoid"], METHODS.values())
    jobs = [
        (
            *problem(layout, kind, (130, 700)[seed % 2], seed),
            {"working_set": 100, "tolerance": 1e-4, **method},
        )
        for seed, (layout, kind, method) in enumerate(cases)
    ]
    for (X, y, C, kernel, _), (solution, _) in zip(jobs, checked(2, jobs, tmp_path), strict=True):
        if kernel.type in CONVEX:
            expected = libsvm(X, y, C, kernel, tol=1e-5).decision_function(dense(X))
            assert_allclose(decisions(solution, kernel, X), expected, atol=5e-3, rtol=5e-3)


def test_two_ranks_evict_shrink_and_change_precision_together(tmp_path):
    jobs = [
        (*blobs(2500, 100, overlap=0.6), 3, Kernel("rbf", 0.004), {"working_set": 64, "cache_mb": 0.5}),
        (*blobs(1500, 6, overlap=2), 300, Kernel("rbf", 0.08), {}),
        (*blobs(1500, 6, overlap=2), 1e5, Kernel("rbf", 0.08), {}),
    ]
    results = checked(2, jobs, tmp_path)
    assert results[0][1].cache_hits > 0
    assert [solution.precision for solution, _ in results] == ["float32", "float32", "float64"]


def test_a_rank_may_have_no_rows(tmp_path):
    X, _, C, kernel = problem("words", "rbf", 2, 0)
    y = np.array([1.0, -1])
    checked(3, [(X, y, C, kernel, {}), (np.eye(2), y, C, kernel, {"algorithm": "pgpdt"})], tmp_path)
