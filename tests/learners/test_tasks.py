import itertools
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss

from kubesvm.backends.cpu import parts
from kubesvm.backends.cpu.evaluator import CpuEvaluator
from kubesvm.backends.precomputed import Precomputed
from kubesvm.errors import InputError
from kubesvm.learners.calibration import probabilities
from kubesvm.learners.prediction import Predictor
from kubesvm.learners.questions import Questions
from kubesvm.learners.verdicts import predictions
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import Task
from kubesvm.solver import block, bundle, small, workshop
from kubesvm.solver.ledger import Keeping, Ledger
from kubesvm.telemetry.record import Telemetry
from tests.learners.training import (
    RBF,
    TASKS,
    data,
    peer,
    peer_values,
    train,
    truth_of,
    values,
    with_probability,
)
from tests.solver.reference import gram

each_task = pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)


@each_task
@settings(max_examples=8)
@given(
    rows=st.sampled_from([12, 150, 700]),
    classes=st.integers(2, 4),
    working_set=st.sampled_from([None, 64]),
    weighted=st.booleans(),
    layout=st.sampled_from([np.asarray, scipy.sparse.csr_array]),
    seed=st.integers(0, 10**6),
)
def test_decision_values_are_libsvms(task, rows, classes, working_set, weighted, layout, seed):
    X, y = data(task, rows, classes, seed=seed)
    weights = np.random.default_rng(seed).uniform(0.7, 1.5, rows) if weighted else None
    model = train(task, layout(X), y, weights=weights, working_set=working_set, tolerance=1e-5).model
    found, expected = values(model, layout(X)), peer_values(task, X, y, weights=weights)
    assert model.converged
    if rows == 12:  # with no free variable, any intercept in a range is optimal
        found, expected = found - found[0], expected - expected[0]
    assert_allclose(found, expected, atol=3e-3, rtol=1e-2)


@each_task
@pytest.mark.parametrize("working_set", [None, 64])
def test_a_precomputed_kernel_gives_the_same_model(task, working_set):
    X, y = data(task, 240)
    kernel, options = Precomputed.of(gram(RBF, X, X)), {"working_set": working_set, "tolerance": 1e-6}
    fitted = train(task, kernel.samples(), y, kernel, **options)
    assert_array_equal(fitted.model.vectors[:, 0], fitted.support + 1)
    assert_allclose(
        values(fitted.model, kernel.matrix), values(train(task, X, y, **options).model, X), atol=1e-3
    )
    with pytest.raises(InputError, match="kernel value with training row"):
        values(fitted.model, kernel.matrix[:, :50])


def test_one_against_the_rest_is_a_two_class_model_for_each_class():
    X, y = data(Task(), 400, classes=4)
    model = train(Task(multiclass="rest"), X, y, tolerance=1e-5).model
    expected = np.column_stack([-peer_values(Task(), X, y == label) for label in range(4)])
    assert_allclose(values(model, X), expected, atol=1e-3)
    assert_array_equal(Predictor(model).apply(predictions, X), expected.argmax(axis=1))


def test_many_samples_and_vectors_get_libsvms_votes():
    X, y = data(Task(), 2500, classes=6)
    fitted, theirs = train(Task(), X[:1500], y[:1500], tolerance=1e-6), peer(Task()).fit(X[:1500], y[:1500])
    assert len(fitted.support) == len(set(fitted.support)) > 1008
    for budget in None, 1:
        assert_allclose(values(fitted.model, X, cache_mb=budget), theirs.decision_function(X), atol=1e-3)
    assert_array_equal(Predictor(fitted.model).apply(predictions, X), theirs.predict(X))


@pytest.mark.parametrize("features", [5, 300])
def test_problems_side_by_side_repeat_to_the_byte(features):
    X, y = data(Task(), 3000, classes=4, features=features)
    kernel, telemetry = Kernel("rbf", 1 / features), Telemetry()
    first, second = (train(Task(), X, y, kernel, threads=2, telemetry=x).model for x in (telemetry, None))
    assert first.coefficients.tobytes() == second.coefficients.tobytes()
    assert_allclose(values(first, X), values(train(Task(), X, y, kernel, threads=1).model, X), atol=5e-3)
    assert telemetry.kernel_evaluations > len(first.vectors) * 1500
    assert telemetry.seconds["inner"] > 0


@pytest.mark.parametrize("task", [TASKS["c-svc"], Task("nu-svc", nu=0.02)], ids=["c", "nu"])
def test_small_classes_are_bundled_among_large_ones(task):
    counts = [150, *np.random.default_rng(0).integers(8, 60, 28), 200]
    X, y = data(task, 6000, classes=30)
    rows = np.concatenate([np.flatnonzero(y == label)[:count] for label, count in enumerate(counts)])
    X, y = X[np.sort(rows)], y[np.sort(rows)]
    model = train(with_probability(task), X, y, tolerance=1e-7).model
    assert 57 < len(Questions(task, truth_of(task, y))) < 70
    expected = peer(task, tol=1e-7).fit(X, y).decision_function(X[:300])
    for some in 1, 300:
        assert np.quantile(np.abs(values(model, X[:some]) - expected[:some]), 0.99) < 5e-3
    assert np.median(model.calibration[0]) < -0.1


def test_an_easy_problem_costs_few_kernel_rows():
    X, y = data(Task(), 6000, classes=2)
    telemetry = Telemetry()
    assert train(
        Task(c=10), X + 30 * y[:, None], y, Kernel("rbf", 0.002), telemetry=telemetry
    ).model.converged
    assert 0 < telemetry.kernel_evaluations < 100 * len(y)


@pytest.mark.parametrize("kernel", [RBF, Kernel("sigmoid", 0.01)], ids=str)
def test_kernel_rows_that_make_way_for_others_are_made_again(kernel):
    X, y = data(Task(), 900)
    models = [train(Task(c=5), X, y, kernel, threads=1).model]
    with patch.object(parts, "_MOST_BYTES", 0):
        models.append(train(Task(c=5), X, y, kernel, threads=2).model)
    assert models[0].coefficients.tobytes() == models[1].coefficients.tobytes()
    assert_allclose(values(models[1], X[:3]), values(models[1], X)[:3], atol=1e-3)
    assert_allclose(values(models[1], X), peer_values(Task(c=5), X, y, kernel), atol=2e-2)


def test_a_ledger_of_pairs_that_stood_alone_is_resumed_as_it_is():
    (X, y), ledger, telemetry = data(Task(), 450), Ledger(), Telemetry()
    with patch.object(workshop.Workshop, "bundled_rows", lambda *_: 0):
        first = train(Task(), X, y, keeping=Keeping(ledger=ledger))
    assert "fit/2" in ledger.done
    again = train(Task(), X, y, keeping=Keeping(ledger=ledger), telemetry=telemetry)
    assert (again.objective, telemetry.kernel_evaluations) == (first.objective, 0)


def test_pairs_share_their_classes_kernel_rows():
    X, y = data(Task(), 2400, classes=4, features=300)
    X[1000:1100] = X[:100]  # mostly in other classes
    kernel, computed = Kernel("rbf", 1 / 300), []
    add = CpuEvaluator.add

    def counting(evaluator, rows, weights, columns, *rest):
        computed[-1] += len(rows) * len(columns.source)
        add(evaluator, rows, weights, columns, *rest)

    models = []
    for worth, cache_mb in (1e9, None), (16, None), (16, 4):
        computed.append(0)
        with patch.object(workshop, "WORTH_CYCLES", worth), patch.object(CpuEvaluator, "add", counting):
            models.append(train(Task(), X, y, kernel, threads=1, cache_mb=cache_mb, working_set=64).model)
    assert computed[1] < 0.8 * computed[0]
    for model in models[1:]:
        assert_allclose(values(model, X), values(models[0], X), atol=5e-3)


def test_a_failure_in_one_problem_ends_them_all():
    def interrupt(progress):
        raise KeyboardInterrupt

    X, y = data(Task(), 6000, classes=4)
    with pytest.raises(KeyboardInterrupt):
        train(Task(c=1e4), X, y, threads=2, telemetry=Telemetry(on_round=interrupt))
    with pytest.raises(InputError, match="overflows"):
        train(Task(), 1e6 * X, y, Kernel("polynomial", degree=30), threads=2)


@pytest.mark.parametrize(("classes", "narrow"), [(2, 64), (4, 64), (2, 0), (4, 0)])
def test_a_block_or_a_bundle_that_is_slow_to_solve_goes_on_in_the_loop(classes, narrow):
    X, y = data(Task(), 300, classes=classes)
    task, kernel = Task(c=30), Kernel("linear")
    with (
        patch.object(small, "_ROUNDS", 1),
        patch.object(block, "MOST_WORK", 1000),
        patch.multiple(bundle, MOST_WORK=1000, _NARROW=narrow),
    ):
        fitted = train(task, X, y, kernel)
    assert fitted.model.converged
    assert fitted.figures.rounds.min() > 1
    assert_allclose(values(fitted.model, X), peer_values(task, X, y, kernel), atol=2e-2)


@pytest.mark.parametrize("task", [Task(c=1e8), Task("nu-svr", c=1e8)], ids=["c-svc", "nu-svr"])
def test_an_ill_conditioned_problem_is_solved_in_few_rounds(task):
    rng, kernel = np.random.default_rng(0), Kernel("rbf", 0.05)
    X, y = rng.normal(size=(100, 2)), rng.integers(2, size=100).astype(float)
    fitted = train(task, X, y, kernel)
    assert fitted.finished
    assert 30 < fitted.rounds < 45
    if task.type == "c-svc":  # the primal's value meets the dual's
        (beta,), vectors = fitted.model.coefficients, fitted.model.vectors
        slack = np.maximum(1 - (1 - 2 * y) * values(fitted.model, X)[:, 0], 0).sum()
        primal = beta @ gram(kernel, vectors, vectors) @ beta / 2 + task.c * slack
        assert primal == pytest.approx(-fitted.objective, rel=1e-4)


def test_a_problem_that_float64_cannot_resolve_ends_early():
    rng = np.random.default_rng(0)
    fitted = train(Task(), 1000 * rng.normal(size=(100, 3)), rng.integers(2, size=100), Kernel("polynomial"))
    assert (fitted.ending, fitted.rounds < 45) == ("stalled", True)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("c", [1, 1000])
def test_a_gap_that_rounding_has_hidden_is_not_called_converged(classes, c):
    X = 1000 * np.random.default_rng(0).normal(size=(40, 20))
    X[1:8:2] = X[0:8:2]  # twins of two classes, whose huge terms cancel in a step but not in a prediction
    assert not train(Task(c=c), X, np.arange(40) % classes, Kernel("polynomial", 0.05)).finished


@pytest.mark.parametrize("kernel", [RBF, Kernel("polynomial", 0.1, 3, 1)], ids=["rbf", "polynomial"])
def test_a_few_samples_get_the_values_of_a_batch_in_any_layout(kernel):
    X, y = data(Task(), 700, features=30)
    X[X < 0.5] = 0
    for trained, asked in itertools.product([np.asarray, scipy.sparse.csr_array], repeat=2):
        model = train(Task(), trained(X), y, kernel).model
        assert_allclose(values(model, asked(X[:3])), values(model, X)[:3], atol=1e-9)
        with pytest.raises(InputError, match="overflows"):
            values(model, asked(1e200 * X[:1]))


def test_a_margin_that_is_lost_in_the_gap_is_not_called_converged():
    X, y = np.array([[0.0], [0], [1], [2], [3], [4]]), np.array([0, 1, 0, 0, 1, 1])
    endings = [train(Task("nu-svc", nu=nu), X, y, Kernel("rbf")).ending for nu in (0.2, 0.8)]
    assert endings == ["no-margin", "converged"]


def test_values_of_a_small_range_keep_their_digits():
    X, y = data(TASKS["one-class"], 2000)
    model = train(TASKS["one-class"], X, y, Kernel("polynomial", 1e-7, 1, 1.0), tolerance=1e-9).model
    exact = values(model, X[:500])
    assert_allclose(values(model, X)[:500], exact, atol=1e-3 * np.ptp(exact))


@pytest.mark.parametrize("rows", [280, 3000])
def test_a_time_limit_covers_all_problems(rows):
    X, y = data(Task(), rows, classes=3)
    fitted = train(Task(c=1e5), X, y, time_limit=1e-9)
    assert (fitted.ending, fitted.model.converged) == ("time-limit", False)
    assert fitted.figures.rounds.tolist() == [1, 1, 1]


@pytest.mark.parametrize("task", [TASKS["c-svc"], TASKS["nu-svc"], Task(multiclass="rest")])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_probabilities_are_as_good_as_libsvms(task, classes):
    X, y = data(task, 2400, classes)
    model, plain = (train(x, X[:600], y[:600]).model for x in (with_probability(task), task))
    theirs = peer(task, tol=1e-3).set_params(probability=True, random_state=0)
    theirs.fit(X[:600], y[:600])
    found = Predictor(model).apply(probabilities, X[600:])
    assert_allclose(found.sum(axis=1), 1)
    slack = 1.04 if task.multiclass == "pairs" else 1.1  # LIBSVM has only pairs
    assert log_loss(y[600:], found) < slack * log_loss(y[600:], theirs.predict_proba(X[600:]))
    assert_allclose(model.coefficients, plain.coefficients, atol=0.05)


def test_a_regressions_noise_is_measured_on_unseen_rows():
    X, y = data(TASKS["epsilon-svr"], 1800)
    model = train(Task("epsilon-svr", c=100, epsilon=0.01, probability=True), X[:600], y[:600]).model
    seen, unseen = np.split(np.abs(values(model, X)[:, 0] - y), [600])
    assert model.calibration[0] == pytest.approx(unseen.mean(), rel=0.25)
    assert seen.mean() < unseen.mean() / 2


def test_one_class_has_even_marks():
    X, y = data(TASKS["one-class"], 500)
    model = train(with_probability(TASKS["one-class"]), X, y).model
    inside = Predictor(model).apply(probabilities, X)[:, 0]
    assert np.mean(inside < 0.5) == pytest.approx(0.18, abs=0.03)
    assert (np.diff(inside[values(model, X)[:, 0].argsort()]) >= 0).all()
    with pytest.raises(InputError, match="probabilities need 5 training samples inside"):
        train(with_probability(TASKS["one-class"]), X[:8], y[:8])


@pytest.mark.parametrize("task", [TASKS["c-svc"], Task("nu-svc", nu=0.05)])
def test_a_class_of_one_row_can_be_calibrated(task):
    X, y = data(task, 40, classes=2)
    y[0] = 2
    found = Predictor(train(with_probability(task), X, y).model).apply(probabilities, X)
    assert_allclose(found.sum(axis=1), 1)


@pytest.mark.parametrize("task", [TASKS["c-svc"], TASKS["nu-svc"]], ids=["c", "nu"])
@pytest.mark.parametrize("rows", [200, 600])
def test_classes_with_no_weight_are_left_out(task, rows):
    X, y = data(task, rows, classes=5)
    kept = np.isin(y, [1, 2])
    model = train(with_probability(task), X, y, weights=1.0 * kept, tolerance=1e-6).model
    assert model.converged
    assert_array_equal(Predictor(model).apply(predictions, X), peer(task).fit(X[kept], y[kept]).predict(X))
    assert Predictor(model).apply(probabilities, X)[:, [0, 3, 4]].max() < 0.1


def test_what_cannot_be_posed_is_named():
    X, y = data(Task(), 100, classes=2)
    y[:10] = 2
    with pytest.raises(InputError, match=r"nu is infeasible: \d against 2 allows at most 0.3"):
        train(replace(TASKS["nu-svc"], nu=0.5), X, y)
    with pytest.raises(InputError, match="every sample of class 2 has zero weight"):
        train(Task(multiclass="rest"), X, y, weights=1.0 * (y != 2))
    with pytest.raises(InputError, match="every sample of class 1 has zero weight"):
        train(Task(), X, y, weights=1.0 * (y == 0))
    with pytest.raises(InputError, match="every sample has zero weight"):
        train(TASKS["nu-svr"], X, 1.0 * y, weights=np.zeros(100))


@pytest.mark.parametrize(("c", "exact"), [(1, False), (3000, False), (1, True)])
def test_a_wide_block_ends_in_float32_only_where_its_error_leaves_room(c, exact, monkeypatch):
    if exact:
        monkeypatch.setattr(block, "UNSEEN", 1e9)
    rng, kernel = np.random.default_rng(0), Kernel("rbf", 0.002)
    X = rng.normal(size=(500, 3)) @ rng.normal(size=(3, 100))
    y = np.sign(X[:, 0] + rng.normal(size=500))
    fitted, beta = train(Task(c=c), X, y, kernel), np.zeros(500)
    assert fitted.finished
    assert fitted.figures.exact.all() == exact
    beta[fitted.support] = np.abs(fitted.model.terms().weights) * y[fitted.support]
    gradient = gram(kernel, X, X) @ beta - y
    assert gradient[beta > np.minimum(0, c * y)].max() - gradient[beta < np.maximum(0, c * y)].min() < 1e-3
