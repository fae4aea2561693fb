"""Linear models, by each of the two methods, against LIBLINEAR, LIBSVM and their duality gaps."""

import copy
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import svm

from kubesvm.backends.cpu.squares import solve_squares
from kubesvm.backends.design import Design
from kubesvm.backends.devices import open_cpu
from kubesvm.backends.layout import arrange
from kubesvm.errors import InputError
from kubesvm.learners.verdicts import predictions
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import Task
from kubesvm.parallel.communicator import Communicator
from kubesvm.solver.checkpointing import Paused
from kubesvm.solver.ledger import Keeping
from kubesvm.telemetry.record import Telemetry
from tests.learners.test_chunks import assert_solved
from tests.learners.training import TASKS, data, peer_values, search, train, values
from tests.solver.reference import blobs, dense, words

LINEAR = Kernel("linear")
LOSSES = {
    ("c-svc", "hinge"): "hinge",
    ("c-svc", "squared-hinge"): "squared_hinge",
    ("epsilon-svr", "hinge"): "epsilon_insensitive",
    ("epsilon-svr", "squared-hinge"): "squared_epsilon_insensitive",
}


@pytest.fixture(params=[0, 1e9], ids=["newton", "coordinates"])
def either_method(request):
    with patch("kubesvm.solver.linear.solving._TRIAL", request.param):
        yield


def learn(task, X, y, **options):
    return train(task, X, y, LINEAR, **{"algorithm": "linear", "tolerance": 1e-6, **options})


def primal(task, model, X, y):
    found = values(model, X)[:, 0]
    errors = np.maximum(0, 1 + y * found if task.type == "c-svc" else np.abs(y - found) - task.epsilon)
    squares = (dense(model.vectors) ** 2).sum() + (model.intercepts[0] / (task.bias or 1)) ** 2
    return squares / 2 + task.c * (errors ** (1 + (task.loss != "hinge"))).sum()


@pytest.mark.parametrize("layout", [np.asarray, np.float32, scipy.sparse.csr_array])
@pytest.mark.parametrize("bias", [0, 3])
@pytest.mark.parametrize(("kind", "loss"), LOSSES)
@pytest.mark.usefixtures("either_method")
def test_the_model_is_liblinear_s(kind, loss, bias, layout):
    task, rng = Task(kind, 0.5, multiclass="rest", loss=loss, bias=bias), np.random.default_rng(1)
    X, y = data(task, 300, features=12)
    X, weights = np.float32(X * (rng.random(X.shape) < 0.25)).astype(float), rng.choice([0, 1, 2.5], 300)
    options = {
        "C": 0.5,
        "tol": 1e-8,
        "max_iter": 10**6,
        "fit_intercept": bias > 0,
        "intercept_scaling": bias or 1,
    }
    peer = svm.LinearSVC(**options) if kind == "c-svc" else svm.LinearSVR(epsilon=0.1, **options)
    peer.set_params(loss=LOSSES[kind, loss], random_state=0).fit(X, y, weights)
    fitted = learn(task, layout(X), y, weights=weights)
    assert fitted.model.converged
    assert_allclose(values(fitted.model, X), X @ np.atleast_2d(peer.coef_).T + peer.intercept_, atol=1e-4)


@settings(max_examples=60)
@given(
    st.integers(0, 10**6),
    st.sampled_from(list(LOSSES)),
    st.sampled_from([1e-3, 1, 100]),
    st.sampled_from([(8, 30), (60, 1), (400, 9)]),
    st.sampled_from(["plain", "raw", "repeated", "constant"]),
)
def test_the_duality_gap_closes(seed, form, C, shape, flaw):
    task, rng = Task(form[0], C, loss=form[1], bias=1), np.random.default_rng(seed)
    X = rng.normal(size=shape)
    y = X[:, 0] + rng.normal(size=len(X))
    y = np.where(y > np.median(y), 1.0, -1.0) if task.type == "c-svc" else y * 10.0 ** rng.integers(-1, 3)
    if flaw == "raw":
        X = X * 10 ** rng.uniform(-2, 2, shape[1]) + 50
    X = X.round() if flaw == "repeated" else X * 0 + 2 if flaw == "constant" else X
    fitted = learn(task, X, y, tolerance=1e-8)
    assert fitted.model.converged
    assert primal(task, fitted.model, X, y) == pytest.approx(
        -fitted.objective, rel=1e-6, abs=1e-5 * C * y.std()
    )


def test_wide_text_needs_no_newton_and_no_memory_for_empty_columns():
    (X, y), task = words(1500, 30_000), Task(loss="squared-hinge", bias=1)
    spread = scipy.sparse.csr_array((X.data, 3000 * X.indices.astype(np.int32), X.indptr), (1500, 10**8))
    fitted = learn(task, spread, y)
    peer = svm.LinearSVC(tol=1e-8).fit(scipy.sparse.csr_matrix(X.toarray()[:, np.unique(X.indices)]), y)
    assert fitted.model.vectors.nnz <= len(np.unique(X.indices))
    assert_allclose(
        -values(fitted.model, spread)[:, 0], peer.decision_function(X[:, np.unique(X.indices)]), atol=1e-4
    )


def test_pairs_probabilities_and_searches_use_the_weights():
    (X, y), task = data(Task(), 240, classes=4), Task(bias=1, probability=True)
    model = learn(task, X, y).model
    assert (model.vectors.shape[0], model.calibration.shape) == (6, (2, 6))
    pair = y >= 2
    alone = learn(replace(task, probability=False), X[pair], y[pair]).model
    assert_allclose(values(model, X)[:, 5], values(alone, X)[:, 0], atol=1e-4)
    cells, folds, scores = search(task, X, y, {"c": [0.01, 1]}, LINEAR, algorithm="linear", tolerance=1e-6)
    for cell, found in zip(cells, scores.by_fold, strict=True):
        model = learn(cell.task, X[folds > 0], y[folds > 0]).model
        assert found[0] == np.mean(predictions(model, values(model, X[folds == 0])) == y[folds == 0])


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
@pytest.mark.usefixtures("either_method")
def test_the_exact_solver_s_linear_kernel_computes_no_kernel_value(task):
    (X, y), telemetry = data(task, 300, classes=2), Telemetry()
    X += 1.5 * (task.type == "one-class")  # around the origin, its weights would be zero
    task = replace(task, nu=0.8) if task.type == "nu-svc" else task
    fitted = train(task, X, y, LINEAR, tolerance=1e-6, telemetry=telemetry, device="cpu")
    assert (fitted.model.converged, telemetry.kernel_evaluations) == (True, 0)
    assert_allclose(values(fitted.model, X), peer_values(task, X, y, LINEAR), atol=2e-3)


def test_a_rare_class_and_a_column_that_dwarfs_the_rest_converge():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 10)) * [100, *[1] * 9]
    y = np.where(X[:, 1] + rng.normal(size=5000) > 2.5, 1.0, -1.0)
    fitted = train(Task(c=25), X, y, LINEAR, device="cpu")
    assert_solved(fitted, X, y, 25, LINEAR)
    assert fitted.rounds < 200


def test_weights_that_vanish_at_the_optimum_need_no_kernel_value():
    X, telemetry = np.random.default_rng(0).standard_t(2, size=(6000, 9)), Telemetry()
    fitted = train(
        Task("one-class"), X - X.mean(axis=0), np.ones(6000), LINEAR, telemetry=telemetry, device="cpu"
    )
    assert (fitted.model.converged, telemetry.kernel_evaluations) == (True, 0)
    assert np.abs(values(fitted.model, X)).max() < 1e-3


@pytest.mark.parametrize("density", [1, 0.2])
@pytest.mark.parametrize("width", [3, 31, 32, 150])
def test_newton_s_systems_are_solved_at_any_width(width, density):
    rng = np.random.default_rng(width)
    X = rng.normal(size=(3000, width)) * (rng.random((3000, width)) < density)
    groups, factors = rng.integers(2, size=3000), np.append(rng.random(2990), [-0.01] * 10)
    with open_cpu(2) as device:
        design = Design(arrange(X, LINEAR, Communicator())[0], device)
        room, rows = design.square_room(2), np.arange(3000)
        design.add_squares(rows, design.width + groups, factors, room)
        A = np.column_stack([*(design.times(rows, unit) for unit in np.eye(design.width)), np.eye(2)[groups]])
    x = rng.normal(size=A.shape[1])
    expected = np.linalg.solve(3 * (A.T * factors) @ A + np.eye(len(x)), x)
    solve_squares(room[0], density < 1, 3.0, np.ones(len(x)), x, room[-1])
    assert_allclose(x, expected, atol=1e-10)


def test_rounding_does_not_pile_up_with_raw_features_and_a_large_c():
    rng, telemetry = np.random.default_rng(3), Telemetry()
    X = rng.normal(size=(2000, 30))
    y, X = X[:, :5].sum(axis=1) + 5 * rng.normal(size=2000), X * np.geomspace(0.01, 1000, 30) + 100
    fitted = train(Task("nu-svr", c=1e4), X, y, LINEAR, telemetry=telemetry, device="cpu", tolerance=0.01)
    assert (fitted.model.converged, telemetry.kernel_evaluations) == (True, 0)


def test_what_the_weights_do_not_settle_goes_to_the_full_loop():
    (X, y), telemetry = blobs(600, 6), Telemetry()
    with patch("kubesvm.solver.linear.solving._MOST_ROUNDS", 1):
        assert_solved(train(Task(), X, y, LINEAR, telemetry=telemetry), X, y, 1, LINEAR)
    assert telemetry.kernel_evaluations > 0


@pytest.mark.parametrize("task", [Task(c=30), Task(c=30, bias=1)], ids=["exact", "linear"])
def test_a_stopped_solve_resumes_and_a_late_one_says_so(task):
    (X, y), saved, shown = blobs(3000, 20), [], []
    options = {"algorithm": "linear" if task.bias else "auto", "tolerance": 1e-5, "device": "cpu"}
    keeping = Keeping(lambda ledger: saved.append(copy.deepcopy(ledger)), stop_wanted=lambda: len(shown) == 6)
    with patch("kubesvm.solver.linear.form.Form.burst_cycles", 0), pytest.raises(Paused):
        learn(task, X, y, keeping=keeping, telemetry=Telemetry(shown.append), **options)
    assert saved[-1].begun["fit/0"].rounds == 7
    resumed = learn(task, X, y, keeping=Keeping(ledger=saved[-1]), **options)
    assert resumed.objective == pytest.approx(learn(task, X, y, **options).objective, rel=1e-7)
    assert learn(task, X, y, time_limit=1e-9, **options).ending == "time-limit"


def test_the_same_threads_give_the_same_bits():
    X, y = data(Task(), 20_000, classes=2, features=40)
    first, second = (learn(Task(bias=1), X, y, threads=2).model.vectors.data for _ in range(2))
    assert first.tobytes() == second.tobytes()


def test_a_gpu_is_refused():
    with pytest.raises(InputError, match="linear runs on the CPU"):
        learn(Task(bias=1), *blobs(20, 2), device="cuda")
