"""However rows are spread and moved, ranks reach the optimum together."""

import itertools
import platform
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

from kubesvm.backends.layout import arrange
from kubesvm.jit import COMPILED
from kubesvm.model.kernel import Kernel
from kubesvm.parallel.shard import Shard, equal_share
from kubesvm.precompile import exercise, name_of
from kubesvm.solver.policy import Policy
from kubesvm.solver.probe import first_shares
from kubesvm.solver.round import Rounds
from kubesvm.solver.settings import Settings
from kubesvm.solver.twins import unite_twins
from kubesvm.telemetry.record import Telemetry
from tests.solver.problems import CONVEX, LAYOUTS, TASKS, pixels, problem
from tests.solver.ranks import SSE2, on_ranks, restless, trained
from tests.solver.reference import (
    METHODS,
    assert_optimal,
    blobs,
    decisions,
    dense,
    libsvm,
    solve_dual,
    svc_dual,
    train,
    words,
)

DEAR = (*blobs(2500, 100, overlap=0.6), 3, Kernel("rbf", 0.004))
CHEAP = (*blobs(1500, 6, overlap=2), 300, Kernel("rbf", 0.08))


def checked(ranks, jobs, folder, call=trained):
    """Check that all ranks agree on an optimum of each job. Return rank 0's solution, and every telemetry."""
    results = on_ranks(ranks, [partial(call, *job[:4], **job[4]) for job in jobs], folder)
    for (X, y, C, kernel, settings), by_rank in zip(jobs, results, strict=True):
        (solution, *others), telemetries = zip(*by_rank, strict=True)
        assert_optimal(solution, X, y, C, kernel, settings.get("tolerance", 1e-3))
        assert sum(telemetry.rows for telemetry in telemetries) == len(y)
        for other in others:
            assert (other.objective, other.gap, other.rounds) == (
                solution.objective,
                solution.gap,
                solution.rounds,
            )
        yield solution, telemetries


def every_kind(**settings):
    cases = itertools.product(LAYOUTS, [*CONVEX, "sigmoid"], METHODS.values())
    return [
        (*problem(layout, kind, (130, 700)[seed % 2], seed), {"tolerance": 1e-4, **method, **settings})
        for seed, (layout, kind, method) in enumerate(cases)
    ]


def test_two_ranks_agree_with_libsvm(tmp_path):
    jobs = every_kind(working_set=100, shares="equal")
    for (X, y, C, kernel, _), (solution, _) in zip(jobs, checked(2, jobs, tmp_path), strict=True):
        if kernel.type in CONVEX:
            expected = libsvm(X, y, C, kernel, tol=1e-5).decision_function(dense(X))
            assert_allclose(decisions(solution, kernel, X), expected, atol=5e-3, rtol=5e-3)


def test_two_ranks_evict_shrink_and_change_precision_together(tmp_path):
    jobs = [
        (*DEAR, {"working_set": 64, "cache_mb": 0.5, "shares": "equal"}),
        (*CHEAP, {"shares": "equal"}),
        (*CHEAP[:2], 1e5, CHEAP[3], {"shares": "equal"}),
    ]
    solutions, telemetries = zip(*checked(2, jobs, tmp_path), strict=True)
    assert [(x.rows, x.rebalances, x.cache_hits > 0) for x in telemetries[0]] == [(1250, 0, True)] * 2
    assert [solution.precision for solution in solutions] == ["float32", "float32", "float64"]


def test_a_rank_may_have_no_rows(tmp_path):
    X, _, C, kernel = problem("words", "rbf", 2, 0)
    y = np.array([1.0, -1])
    list(checked(3, [(X, y, C, kernel, {}), (np.eye(2), y, C, kernel, {"algorithm": "pgpdt"})], tmp_path))


def is_on_a_lattice(X, comm):
    return arrange(X[: len(X) * (comm.rank == 0)], Kernel("rbf"), comm)[0].whole


def test_pixels_stay_integers_beside_an_idle_rank(tmp_path):
    assert np.all(on_ranks(2, [partial(is_on_a_lattice, pixels(900, 20)[0])], tmp_path))


def trained_restlessly(X, y, C, kernel, comm, **settings):
    with restless(settings["seed"]):
        return trained(X, y, C, kernel, comm, **settings)


def test_rows_and_the_lead_may_move_at_any_round(tmp_path):
    large = [
        (*DEAR, {"working_set": 64}),
        (scipy.sparse.csr_array(DEAR[0]), *DEAR[1:], {"working_set": 64, "cache_mb": 1}),
        (*DEAR, {"working_set": 64, "cache_mb": 0}),
        (*words(2500, 300, entries=120), 3, Kernel("rbf", 0.5), {"working_set": 64}),
        (*CHEAP[:2], 1e5, CHEAP[3], {}),
    ]
    jobs = [*large, *every_kind(working_set=32)[::5]]
    jobs = [(*job[:4], {**job[4], "seed": seed}) for seed, job in enumerate(jobs)]
    results = list(checked(3, jobs, tmp_path, trained_restlessly))
    for _, telemetries in results[: len(large)]:
        assert min(telemetry.rebalances for telemetry in telemetries) > 0
    # A wrong cached value would be caught by the audit, and mended in float64.
    assert [solution.precision for solution, _ in results[:4]] == ["float32"] * 4


def solved_restlessly(task, comm):
    with restless(0):
        return solve_dual(*TASKS[task](), comm=comm, working_set=32, tolerance=1e-5)


def test_every_task_may_move(tmp_path):
    results = on_ranks(3, [partial(solved_restlessly, task) for task in TASKS], tmp_path)
    for pose, (solution, *_) in zip(TASKS.values(), results, strict=True):
        dual, X, kernel = pose()
        expected = solve_dual(dual, X, kernel, tolerance=1e-5)
        assert solution.objective == pytest.approx(expected.objective, rel=1e-7)
        assert_allclose(decisions(solution, kernel, X), decisions(expected, kernel, X), atol=1e-3)


def test_unlike_ranks_agree(tmp_path, missing):
    if platform.machine() != "x86_64":
        missing("needs an x86-64 host")
    jobs = [
        (*DEAR, {"working_set": 64, "seed": 1}),
        (*problem("words", "rbf", 700, 2), {"working_set": 100, "algorithm": "pgpdt", "seed": 2}),
        (*blobs(60_000, 2, overlap=0.3), 1, Kernel("linear"), {"seed": 3}),  # scanned by several threads
    ]
    ranks = [{"NUMBA_NUM_THREADS": 1}, {**SSE2, "NUMBA_NUM_THREADS": 2}]
    for _, telemetries in checked(ranks, jobs, tmp_path, trained_on_own_threads):
        assert [telemetry.threads for telemetry in telemetries] == [1, 2]
        assert min(telemetry.seconds["inner"] for telemetry in telemetries) > 0  # each has led


def trained_on_own_threads(X, y, C, kernel, comm, **settings):
    with restless(settings["seed"], chance=0.5):
        return trained(X, y, C, kernel, comm, threads=comm.rank + 1, **settings)


def trained_deferring(X, y, C, kernel, comm, **settings):
    with patch.object(Rounds, "_deferrable", lambda rounds, _: 0.45 * rounds._defers):
        return trained(X, y, C, kernel, comm, **settings)


def test_columns_that_are_put_off_change_only_the_path(tmp_path):
    jobs = [(*CHEAP, {"working_set": 64, "shares": "equal", "shrinking": x}) for x in (True, False)]
    jobs.append((*problem("one-hot", "rbf", 4000, 0), {"working_set": 16, "shares": "equal"}))
    for solution, _ in checked(2, jobs, tmp_path, trained_deferring):
        assert solution.precision == "float32"


def trained_with_shared_products(X, y, C, kernel, comm, **settings):
    with patch.object(Policy, "smallest_shared_product", lambda *_: 20):
        return trained(X, y, C, kernel, comm, algorithm="pgpdt", shares="equal", **settings)


def test_ranks_share_the_projection_s_products(tmp_path):
    jobs = [
        (*job, {"working_set": 300, "projection": x})
        for job in (DEAR, (*CHEAP[:2], 3, CHEAP[3]))
        for x in ("dai-fletcher", "gvpm")
    ]
    jobs.append((*DEAR, {"working_set": 300, "tolerance": 1e-6}))
    for job, (solution, telemetries) in zip(
        jobs, checked(3, jobs, tmp_path, trained_with_shared_products), strict=True
    ):
        assert min(telemetry.seconds["inner"] for telemetry in telemetries) > 0
        assert solution.rounds < 1.5 * train(*job[:4], algorithm="pgpdt", **job[4]).rounds


def live_at_first(X, y, comm):
    steps = []
    train(X, y, 0.1, Kernel("rbf", 0.3), comm, Telemetry(on_round=steps.append), shares="equal")
    return steps[0].live, len(equal_share(X, comm).rows)


def test_repeated_rows_are_merged_across_ranks(tmp_path):
    X, y, _, _ = problem("one-hot", "rbf", 3000, 0)
    (results,) = on_ranks(3, [partial(live_at_first, X, y)], tmp_path)
    assert results == ((len(np.unique(np.c_[X.toarray(), y], axis=0)), 1000),) * 3


def united_rows(X, comm):
    rows = np.flatnonzero((np.arange(len(X)) % 20 == 0) == comm.rank)
    return len(unite_twins(svc_dual(rows > 0, 1, np.ones(len(rows))), Shard(X[rows], rows), comm)[1].rows)


def test_merging_across_ranks_keeps_their_shares(tmp_path):
    X = np.random.default_rng(0).integers(1, 2000, (60_000, 1)).astype(float)
    X[:30_000] = 0
    ((_, small),) = on_ranks(2, [partial(united_rows, X)], tmp_path)
    assert 2400 < small < 3600
    assert small != 3000


def compiled_late(comm):
    """Return the functions that ranks need in more forms than `precompile` gives them."""
    before = exercise()
    jobs = [DEAR, words(1500, 3000, entries=120), problem("one-hot", "rbf", 1500, 0), blobs(1500, 3)]
    with patch.object(Policy, "smallest_shared_product", lambda *_: 20), restless(0):
        for X, y, *_ in jobs:
            first_shares(X[:100], 10**5, Settings(), comm)
            train(X, y, 1, Kernel("rbf", 0.05), comm, working_set=64, algorithm="pgpdt", max_rounds=60)
    late = {x.__name__: x.signatures[len(before[name_of(x)]) :] for x in COMPILED}
    return {name: str(signatures) for name, signatures in late.items() if signatures}


def test_ranks_need_nothing_that_is_not_compiled_ahead(tmp_path):
    assert on_ranks(2, [compiled_late], tmp_path) == [({}, {})]
