"""Settings change the path to the optimum, and never the optimum."""

import multiprocessing
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

from kubesvm.model.kernel import Kernel
from kubesvm.telemetry.record import Telemetry
from tests.solver.problems import problem
from tests.solver.reference import METHODS, assert_optimal, blobs, decisions, train, words

X, y = blobs(2500, 100, overlap=0.6)  # dear enough to cache, with most variables at zero
KERNEL = Kernel("rbf", 0.004)

SETTINGS = {
    "pairs": {"working_set": 2},
    "odd sizes": {"working_set": 33, "entering": 5},
    "all enter": {"working_set": 64, "entering": 64},
    "entering alone": {"entering": 2000},
    "larger than the data": {"working_set": 4096},
    "no shrinking": {"working_set": 64, "shrinking": False},
    "no cache": {"working_set": 64, "cache_mb": 0},
    "a cache of a few rows": {"working_set": 64, "cache_mb": 0.1},
    "a cache that must evict": {"working_set": 64, "cache_mb": 1},
    "more threads than cores": {"threads": 7},
}


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
@pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)
def test_settings_keep_the_optimum(method, settings):
    assert_optimal(train(X, y, 3, KERNEL, **method, **settings), X, y, 3, KERNEL)


def measured(**settings):
    progress = []
    telemetry = Telemetry(on_round=progress.append)
    return train(X, y, 3, KERNEL, telemetry=telemetry, working_set=64, **settings), telemetry, progress


def test_the_cache_is_bounded_and_saves_work():
    none, small, large = (measured(cache_mb=size)[1] for size in (0, 1, 4096))
    assert none.cache_hits == none.cache_bytes == 0
    assert 0 < small.cache_bytes <= 2**20 < large.cache_bytes < 2 * 4 * len(y) ** 2
    assert 0 < small.cache_hits < large.cache_hits
    assert none.cache_misses > small.cache_misses > large.cache_misses
    assert none.kernel_evaluations > small.kernel_evaluations > large.kernel_evaluations


def test_shrinking_sets_variables_aside():
    (_, shrunken, steps), (_, whole, all_steps) = (measured(shrinking=x, cache_mb=0) for x in (True, False))
    assert min(step.live for step in steps) < len(y) / 2
    assert {step.live for step in all_steps} == {len(y)}
    assert shrunken.kernel_evaluations < whole.kernel_evaluations


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_progress_follows_the_objective_down(method):
    solution, _, steps = measured(**method)
    assert [step.round for step in steps] == list(range(solution.rounds))
    assert (np.diff([step.objective for step in steps]) <= 0).all()
    assert steps[-1].objective == pytest.approx(solution.objective, rel=1e-4)


@pytest.mark.parametrize(
    ("limit", "ending", "rounds"),
    [({"max_rounds": 3}, "round-limit", 3), ({"time_limit": 1e-9}, "time-limit", 1)],
)
def test_a_limit_leaves_a_usable_unconverged_solution(limit, ending, rounds):
    solution, _, _ = measured(**limit)
    assert (solution.converged, solution.ending, solution.rounds) == (False, ending, rounds)
    assert solution.objective < 0 < solution.gap
    assert np.mean(np.sign(decisions(solution, KERNEL, X)) == y) > 0.5


def fingerprint(solution):
    return solution.support.tobytes(), solution.coefficients.tobytes(), solution.thresholds.tobytes()


def run_with_threads(threads=2):
    return fingerprint(train(X, y, 3, KERNEL, threads=threads))


def test_runs_repeat_to_the_byte_even_side_by_side():
    expected = run_with_threads()
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run_with_threads, [2, 2, 2])) == [expected] * 3


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_can_train():
    expected = run_with_threads()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(run_with_threads).get(120) == expected


def test_an_interruption_leaves_no_thread():
    def interrupt(progress):
        if progress.round == 2:
            raise KeyboardInterrupt

    before = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        train(X, y, 3, KERNEL, telemetry=Telemetry(on_round=interrupt), threads=4)
    assert threading.active_count() == before


def test_repeated_rows_are_merged_and_shared_out():
    samples, labels, _, kernel = problem("one-hot", "rbf", 3000, 0)
    steps = []
    solution = train(samples, labels, 0.1, kernel, telemetry=Telemetry(on_round=steps.append))
    assert_optimal(solution, samples, labels, 0.1, kernel)
    assert steps[0].live == len(np.unique(np.c_[samples.toarray(), labels], axis=0)) < 1500
    assert np.count_nonzero(np.abs(solution.coefficients) < 0.1) <= steps[-1].support_vectors


@pytest.mark.parametrize("samples", [np.zeros((6, 3)), np.ones((6, 3)), scipy.sparse.csr_array((6, 3))])
@pytest.mark.parametrize("kind", ["linear", "rbf"])
@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_rows_that_are_all_alike(samples, kind, method):
    labels, kernel = np.array([1.0, 1, 1, 1, -1, -1]), Kernel(kind)
    solution = train(samples, labels, 1, kernel, **method)
    assert_optimal(solution, samples, labels, 1, kernel)
    assert_allclose(decisions(solution, kernel, samples), 1)


def test_memory_follows_the_non_zeros():
    narrow, labels = words(100, 1000)
    wide = scipy.sparse.csr_array((narrow.data, narrow.indices * 10**5, narrow.indptr), (100, 10**8))
    kernel = Kernel("rbf", 1.0)
    expected = decisions(train(narrow, labels, 1, kernel), kernel, narrow)
    tracemalloc.start()
    values = decisions(train(wide, labels, 1, kernel, cache_mb=4096), kernel, wide)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(values, expected, rtol=0, atol=1e-13)
    assert peak < 20 * 2**20


def test_wide_samples_are_packed_in_parts():
    samples, labels = blobs(300, 60_000)
    samples, kernel = samples.astype(np.float32), Kernel("linear")
    tracemalloc.start()
    solution = train(samples, labels, 1, kernel, threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_optimal(solution, samples, labels, 1, kernel)
    assert peak < 2 * samples.nbytes + 50 * 2**20


def test_the_input_is_left_as_it_was():
    samples = scipy.sparse.csr_array(
        ([1.0, 2, 3, 4], [9, 0, 9, 1], [0, 3, 4]), (2, 50)
    )  # unsorted, with a repeat
    labels, kernel = np.array([1.0, -1]), Kernel("rbf", 0.1)
    assert_optimal(train(samples, labels, 5, kernel), samples, labels, 5, kernel)
    assert samples.indices.tolist() == [9, 0, 9, 1]
