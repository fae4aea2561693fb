import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from kubesvm.backends.precomputed import Precomputed
from kubesvm.errors import InputError
from kubesvm.learners.duals import pose
from kubesvm.learners.evaluation import Marker
from kubesvm.learners.folds import folds_of, lost_classes
from kubesvm.learners.grid import Cell, axes_of
from kubesvm.learners.tuning import Search
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import Task
from kubesvm.solver.solution import Solutions
from kubesvm.solver.warm import warm_start
from kubesvm.telemetry.record import Telemetry
from tests.learners.training import RBF, TASKS, data, peer, search, train, truth_of, workshop_of
from tests.solver.reference import gram

GRIDS = {
    "c-svc": {"c": [0.3, 10], "gamma": [0.05, 0.5]},
    "nu-svc": {"nu": [0.3, 0.6]},
    "one-class": {"nu": [0.1, 0.3]},
    "epsilon-svr": {"c": [1, 7], "epsilon": [0.05, 0.4]},
    "nu-svr": {"c": [1, 7], "nu": [0.2, 0.6]},
}


def cold_scores(cells, folds, X, y, scoring, *steps):
    split = PredefinedSplit(folds)
    return [
        cross_val_score(make_pipeline(*steps, peer(*cell)), X, y, cv=split, scoring=scoring) for cell in cells
    ]


@pytest.mark.parametrize("name", TASKS)
@pytest.mark.parametrize("working_set", [None, 64])
def test_warm_starts_score_as_separate_fits_do(name, working_set):
    X, y = data(TASKS[name], 300)
    X[200:230], y[200:230] = X[:30], y[:30]  # repeats that fall in other folds
    cells, folds, scores = search(TASKS[name], X, y, GRIDS[name], working_set=working_set, tolerance=1e-5)
    scoring = "neg_mean_squared_error" if "svr" in name else "accuracy"
    # A repeat of a support vector of one class lies on its boundary.
    slack = 0.05 if name == "one-class" else 1e-4
    assert_allclose(scores.by_fold, np.abs(cold_scores(cells, folds, X, y, scoring)), atol=slack)
    assert scores.converged.all()
    assert scores.means[scores.best] == (scores.means.min() if "svr" in name else scores.means.max())


@pytest.mark.parametrize(("scale", "scaler"), [("minmax", MinMaxScaler), ("standard", StandardScaler)])
@pytest.mark.parametrize(("classes", "metric", "scoring"), [(2, "auc", "roc_auc"), (3, "f1", "f1_macro")])
def test_scaling_is_fitted_inside_each_fold(scale, scaler, classes, metric, scoring):
    X, y = data(Task(), 240, classes)
    X[0] *= 300  # which would flatten every other row, were it seen
    cells, folds, scores = search(Task(), X, y, {"c": [1, 10]}, RBF, metric, scale, tolerance=1e-6)
    assert_allclose(scores.by_fold, cold_scores(cells, folds, X, y, scoring, scaler()), atol=1e-3)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_precomputed_kernel_is_tuned_alike(classes):
    X, y = data(Task(), 150, classes)
    kernel = Precomputed.of(gram(RBF, X, X))
    found = search(Task(), kernel.samples(), y, {"c": [1, 10]}, kernel)[2]
    assert_allclose(found.by_fold, search(Task(), X, y, {"c": [1, 10]})[2].by_fold)


def test_folds_and_cells_share_kernel_rows():
    (X, y), kernel = data(Task(), 4200, classes=2, features=100), Kernel("rbf", 0.01)
    one, nine = Telemetry(), Telemetry()
    train(Task(c=4), X, y, kernel, telemetry=one, threads=1)
    search(Task(), X, y, {"c": [1, 2, 4]}, kernel, telemetry=nine, threads=1)
    assert nine.kernel_evaluations < 2.5 * one.kernel_evaluations


@settings(max_examples=40)
@given(name=st.sampled_from(list(TASKS)), factor=st.sampled_from([0.3, 1, 3]), seed=st.integers(0, 10**6))
def test_a_warm_start_is_feasible(name, factor, seed):
    rng = np.random.default_rng(seed)
    dual = pose(TASKS[name], rng.choice([-1.0, 1.0], 30), rng.random(30) * (rng.random(30) < 0.8))
    beta = rng.normal(size=len(dual.rows)) * rng.integers(2, size=len(dual.rows))
    last = Solutions(beta, rng.normal(size=30), *np.ones((6, 1)))
    start = warm_start(dual, last, factor)
    assert ((dual.lower <= start.beta) & (start.beta <= dual.upper)).all()
    assert_allclose(np.bincount(dual.groups, start.beta), np.bincount(dual.groups, dual.start), atol=1e-10)


def test_the_default_grid_is_the_guides():
    axes = axes_of(Cell(Task(), RBF), {})
    assert {name: np.log2(x).tolist() for name, x in axes.items()} == {
        "c": [*range(-5, 16, 2)],
        "gamma": [*range(-15, 4, 2)],
    }
    assert list(axes_of(Cell(Task("one-class"), Kernel("linear")), {})) == ["nu"]
    with pytest.raises(
        InputError, match="degree cannot be tuned: c-svc with the rbf kernel has only c, gamma"
    ):
        axes_of(Cell(Task(), RBF), {"degree": [2]})
    with pytest.raises(InputError, match="the grid has 40,000 cells"):
        axes_of(Cell(Task(), RBF), {"c": range(1, 201), "gamma": range(1, 201)})


def test_a_cell_that_cannot_be_posed_is_passed_over():
    X, y = data(Task(), 120, classes=4)
    scores = search(TASKS["nu-svc"], X, 1 * (y == 0), {"nu": [0.3, 0.9]})[2]
    assert (np.isnan(scores.means).tolist(), scores.best) == ([False, True], 0)


def test_folds_keep_the_classes_shares_and_the_groups():
    rng = np.random.default_rng(0)
    y, groups = 1 * (rng.random(2000) < 0.1), rng.integers(150, size=2000)
    plain, grouped = (folds_of(truth_of(Task(), y), x, 5, 0) for x in (None, groups))
    assert np.ptp(np.bincount(plain, y)) <= 1
    assert np.ptp(np.bincount(plain)) <= 1
    assert len(set(zip(groups, grouped, strict=True))) == 150
    assert_allclose(np.bincount(grouped, y), y.sum() / 5, rtol=0.1)
    assert_allclose(np.bincount(grouped), 400, rtol=0.1)
    with pytest.raises(InputError, match="5 folds need as many groups, but the data has 3"):
        folds_of(truth_of(Task(), y), groups % 3, 5, 0)


@pytest.mark.parametrize("task", [Task(), Task("nu-svc", nu=0.1)], ids=["c", "nu"])
@pytest.mark.parametrize("multiclass", ["pairs", "rest"])
@pytest.mark.parametrize("lost", [0, 3])
def test_a_class_that_a_fold_has_lost_is_never_predicted(task, multiclass, lost):
    task, (X, y) = replace(task, multiclass=multiclass), data(task, 200, classes=4, features=20)
    folds, cell = np.where(y == lost, 0, 1 + np.arange(200) % 2), Cell(task, Kernel("rbf", 0.05))
    scores = Search([cell], folds, truth_of(task, y)).run(workshop_of(X))
    assert scores.by_fold[0, 0] == 0
    assert scores.means[0] > 0.25


def test_leave_one_out_does_not_keep_every_folds_support_vectors():
    X, y = data(Task(), 300)
    leaving_one_out = Search([Cell(Task(c=0.1), RBF)], np.arange(300), truth_of(Task(), y))
    search(Task(), X, y, {"c": [1]})  # which loads the compiled code
    tracemalloc.start()
    try:
        leaving_one_out.run(workshop_of(X, threads=1))
        assert tracemalloc.get_traced_memory()[1] < 300 * 3 * 150 * 16
    finally:
        tracemalloc.stop()


def test_a_fold_that_loses_a_class_says_so():
    X, y = data(Task(), 60, classes=2)
    y[0] = 2
    _, folds, scores = search(Task(), X, y, {"c": [1]})
    assert lost_classes(folds, truth_of(Task(), y)) == [
        f"fold {folds[0] + 1} holds every sample of class 2, so it is trained without it"
    ]
    assert scores.means[0] > 0.6
    with pytest.raises(InputError, match=r"every sample of class 1, .* and training needs two"):
        search(Task(), X, 1 * (y == 2), {"c": [1]})


@settings(max_examples=30)
@given(classes=st.integers(2, 5), seed=st.integers(0, 10**6))
def test_the_measures_are_scikit_learns(classes, seed):
    rng = np.random.default_rng(seed)
    labels, scores = rng.permutation(classes) * 3.0 - 4, rng.integers(5, size=(60, classes))
    truth, said = labels[np.arange(60) % classes], rng.choice(labels[1:], 60)
    marker = Marker("c-svc", labels)
    found = marker.measures(marker.tally(truth[:25], said[:25]) + marker.tally(truth[25:], said[25:]))
    how = {"average": "binary", "pos_label": labels.max()} if classes == 2 else {"average": "macro"}
    expected = metrics.precision_recall_fscore_support(truth, said, zero_division=0, **how)
    assert_allclose([found[name] for name in ("precision", "recall", "f1")], expected[:3])
    assert found["balanced-accuracy"] == pytest.approx(metrics.balanced_accuracy_score(truth, said))
    counted = [labels.argmax()] if classes == 2 else range(classes)
    areas = [metrics.roc_auc_score(truth == labels[k], scores[:, k]) for k in counted]
    assert marker.auc(truth, scores) == pytest.approx(np.mean(areas))

    truth, said = 1e9 + rng.normal(size=(2, 60))
    marker = Marker("nu-svr", np.empty(0), origin=1e9)
    found = marker.measures(marker.tally(truth, said))
    assert found["r2"] == pytest.approx(metrics.r2_score(truth, said), rel=1e-5)
    assert found["squared-correlation"] == pytest.approx(np.corrcoef(truth, said)[0, 1] ** 2, abs=1e-6)
