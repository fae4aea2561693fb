"""Chunking and the cascade, against LIBSVM and the definition of the optimum."""

import copy
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from kubesvm.backends.precomputed import Precomputed
from kubesvm.model.dual import Dual
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import Task
from kubesvm.solver.bench import Bench
from kubesvm.solver.checkpointing import Paused
from kubesvm.solver.chunks.passing import passed_on
from kubesvm.solver.ledger import Keeping, Ledger
from kubesvm.solver.settings import CHUNKED, Chunks
from kubesvm.telemetry.record import Telemetry
from tests.learners.training import RBF, TASKS, data, peer_values, search, train, values, with_probability
from tests.solver.reference import assert_optimal, blobs, gram, words

SHARE = st.sampled_from([0, 0.3, 1])


@pytest.fixture(scope="module", params=CHUNKED)
def algorithm(request):
    return request.param


def assert_solved(fitted, X, y, C, kernel):
    """The first class is the positive one, and here that is −1."""
    parts = {"support": fitted.support, "coefficients": fitted.model.coefficients[0]}
    solution = SimpleNamespace(**parts, converged=fitted.model.converged, objective=fitted.objective)
    assert_optimal(solution, X, -y, C, kernel)


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
@pytest.mark.parametrize("bounded", [1, 0.2])
def test_each_task_reaches_libsvm_s_optimum(algorithm, task, bounded):
    X, y = data(task, 400)
    weights = np.random.default_rng(0).choice([0.5, 1, 2], 400)
    options = {"algorithm": algorithm, "chunks": Chunks(60, bounded=bounded), "tolerance": 1e-6}
    fitted = train(task, X, y, weights=weights, **options)
    assert fitted.model.converged
    assert fitted.figures.rounds.min() >= 4
    assert_allclose(values(fitted.model, X), peer_values(task, X, y, weights=weights), atol=2e-4)


@settings(max_examples=25)
@given(
    st.integers(0, 999),
    st.builds(
        Chunks, st.integers(10, 90), st.just(False), SHARE, SHARE, SHARE, SHARE, st.sampled_from([None, 5])
    ),
    st.sampled_from([0.01, 1, 100]),
    st.sampled_from([RBF, Kernel("linear"), Kernel("polynomial", 0.3, 2, 1)]),
    st.sampled_from([2, 3, 40]),
)
def test_whatever_is_passed_on_the_end_is_optimal(algorithm, seed, chunks, C, kernel, positives):
    X = blobs(200, 4, seed)[0].round(seed % 3)  # which repeats rows
    y = np.where(np.arange(200) % positives == 0, 1.0, -1.0)
    fitted = train(Task(c=C), X, y, kernel, algorithm=algorithm, chunks=chunks, seed=seed)
    assert_solved(fitted, X, y, C, kernel)


@pytest.mark.parametrize("make", [lambda: blobs(5000, 8), lambda: words(1500, 400)], ids=["dense", "sparse"])
def test_a_large_problem_is_solved_in_small_parts(algorithm, make, monkeypatch):
    (X, y), sizes, solve = make(), [], Bench._in_bundle
    monkeypatch.setattr(
        Bench,
        "_in_bundle",
        lambda self, dual, *rest: sizes.append(len(dual.rows)) or solve(self, dual, *rest),
    )
    y = y[order := np.argsort(y)]  # files are often sorted by label
    fitted = train(Task(), X[order], y, algorithm=algorithm, chunks=Chunks(500), threads=2)
    assert_solved(fitted, X[order], y, 1, RBF)
    assert sizes[0] == 500
    assert max(sizes) <= 1.2 * len(fitted.support) + 500


def test_a_single_pass_is_near_and_says_that_it_is_not_there(algorithm):
    X, y = blobs(3000, 5)
    exact = train(Task(), X, y)
    fitted = train(Task(), X, y, algorithm=algorithm, chunks=Chunks(300, single_pass=True))
    assert (fitted.ending, fitted.model.converged) == ("single-pass", False)
    assert fitted.gap > 1e-3
    assert 0.95 < fitted.objective / exact.objective < 1
    assert np.mean((values(fitted.model, X) > 0) == (values(exact.model, X) > 0)) > 0.95


def test_a_single_pass_over_one_chunk_is_exact(algorithm):
    X, y = blobs(300, 5)
    assert_solved(train(Task(), X, y, algorithm=algorithm, chunks=Chunks(single_pass=True)), X, y, 1, RBF)


def test_a_reduction_between_levels_keeps_the_model_small(algorithm):
    X, y = blobs(3000, 5)
    exact = train(Task(), X, y)
    fitted = train(Task(), X, y, algorithm=algorithm, chunks=Chunks(300, True, reduce_to=60))
    assert len(fitted.support) < len(exact.support) / 4
    assert np.mean((values(fitted.model, X) > 0) == (values(exact.model, X) > 0)) > 0.93


def test_probabilities_searches_and_precomputed_kernels_are_the_direct_solver_s(algorithm):
    (X, y), task = data(Task(), 400, classes=2), with_probability(Task())
    kernel, found = Precomputed.of(gram(RBF, X, X)), []
    for options in {}, {"algorithm": algorithm, "chunks": Chunks(100)}:
        model = train(task, kernel.samples(), y, kernel, tolerance=1e-6, **options).model
        scores = search(Task(), X, y, {"c": [1, 5]}, metric="auc", tolerance=1e-6, **options)[2]
        found.append([*values(model, kernel.matrix)[:, 0], *model.calibration.flat, *scores.by_fold.flat])
    assert_allclose(*found, atol=1e-3)


def test_a_single_pass_scores_the_rows_that_it_left_out(algorithm):
    X, y = data(Task(), 900, classes=2)
    found = search(Task(), X, y, {"c": [1]}, metric="auc", algorithm=algorithm, chunks=Chunks(100, True))[2]
    assert found.converged.all()
    assert_allclose(found.by_fold, search(Task(), X, y, {"c": [1]}, metric="auc")[2].by_fold, atol=0.02)


@pytest.mark.parametrize("chunks", [Chunks(200), Chunks(200, True), Chunks(200, True, reduce_to=30)])
def test_a_run_that_is_stopped_at_every_step_gets_there(algorithm, chunks):
    (X, y), ledger, saved = blobs(1200, 5), Ledger(), []
    options = {"algorithm": algorithm, "chunks": chunks, "threads": 1}
    for _ in range(30):
        before = len(saved)
        keeping = Keeping(
            lambda x: saved.append(copy.deepcopy(x)), 0, lambda n=before: len(saved) > n + 1, ledger
        )
        with suppress(Paused):
            fitted = train(Task(), X, y, keeping=keeping, **options)
            break
    assert before > 2
    assert not chunks.reduce_to or len(fitted.support) < 200
    assert fitted.objective == pytest.approx(
        train(Task(), X, y, **options).objective, rel=0.05 if chunks.single_pass else 1e-5
    )


@pytest.mark.parametrize(
    ("limit", "ending"), [({"max_rounds": 2}, "round-limit"), ({"time_limit": 1e-9}, "time-limit")]
)
def test_limits_end_it_with_a_model(algorithm, limit, ending):
    X, y = blobs(1000, 5)
    fitted = train(Task(), X, y, algorithm=algorithm, chunks=Chunks(100), **limit)
    assert (fitted.ending, fitted.model.converged) == (ending, False)
    assert np.isfinite(values(fitted.model, X)).all()


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("nu-svr", {"chunks": Chunks(200, True, bounded=0.5)}),
        ("epsilon-svr", {"chunks": Chunks(200, True, reduce_to=80)}),
        ("epsilon-svr", {"chunks": Chunks(200), "max_rounds": 1}),
    ],
)
def test_a_regression_that_is_left_unfinished_is_still_a_fair_one(algorithm, task, options):
    X, y = data(TASKS[task], 2000, features=3)
    found = values(train(TASKS[task], X, y, algorithm=algorithm, **options).model, X)[:, 0]
    assert np.mean((found - y) ** 2) < 0.1 * y.var()


def test_a_single_pass_hides_no_limit(algorithm):
    X, y = data(Task(), 1500, classes=4)
    y[y == 1] = 0  # so that the pairs have unequal numbers of chunks
    fitted = train(Task(), X, y, algorithm=algorithm, chunks=Chunks(400, True), max_rounds=2)
    assert (fitted.ending, fitted.approximate) == ("round-limit", True)
    assert (
        train(Task(), X, y, algorithm=algorithm, chunks=Chunks(2000, True), time_limit=1e-9).ending
        == "time-limit"
    )


def test_progress_counts_on_from_solve_to_solve(algorithm):
    shown = []
    train(Task(), *blobs(2000, 5), algorithm=algorithm, chunks=Chunks(300), telemetry=Telemetry(shown.append))
    assert_array_equal(np.diff([x.round for x in shown]) >= 0, True)
    assert shown[0].done == 0
    assert shown[-1].done is None


def test_each_kind_has_its_own_share():
    """Two of each: free, bounded, correct and violating. The threshold is 0."""
    beta = np.array([0.2, 0.7, 1, 1, 0, 0, 0, 1])
    gradient = np.array([0, 0, -3, -1, 2, 5, -1, 4.0])
    dual, none = (
        Dual(np.zeros(8), np.zeros(8), np.ones(8)),
        dict.fromkeys(["free", "bounded", "violators", "correct"], 0),
    )
    for kind, best in {"free": 1, "bounded": 3, "correct": 4, "violators": 7}.items():
        assert passed_on(dual, beta, gradient, Chunks(**none | {kind: 0.5}), 1e-3).nonzero()[0].tolist() == [
            best
        ]
