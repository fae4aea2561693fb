import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import rankdata
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import kubesvm
from kubesvm import SVC, SVR, NuSVC, OneClassSVM, SVMSearchCV
from kubesvm.estimators.scoring import SCORINGS
from tests.estimators.problems import problem, values

GRID = {"gamma": [0.5, "auto", 0.02], "C": [10, 0.3]}
ROWS = np.arange(120)


def compare(name, grid, X, y, parameters=None, fit=None, **options):
    """Search both ways, check that the tables agree, and return ours."""
    ours, theirs = (
        search(getattr(module, name)(tol=1e-8, **parameters or {}), grid, **options).fit(X, y, **fit or {})
        for search, module in ((SVMSearchCV, kubesvm), (GridSearchCV, svm))
    )
    # GridSearchCV lets rounding rank equal means apart.
    theirs.cv_results_["rank_test_score"][:] = rankdata(
        -theirs.cv_results_["mean_test_score"].round(12), "min"
    )
    for key, expected in theirs.cv_results_.items():
        if key.startswith("param"):
            assert list(map(str, ours.cv_results_[key])) == list(map(str, expected))
        elif not key.endswith("_time"):
            assert_allclose(ours.cv_results_[key], expected, atol=1e-5, err_msg=key, strict=True)
    for key in "best_index_", "best_params_", "n_splits_":
        assert getattr(ours, key) == getattr(theirs, key)
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=1e-5)
    assert_allclose(values(ours, X), values(theirs, X), atol=1e-3)
    return ours


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("scoring", SCORINGS)
def test_each_score_is_that_of_grid_search(scoring, weighted):
    name = "SVR" if scoring.startswith(("neg", "r2")) else "SVC"
    X, y = problem(name)
    y = (
        y if name == "SVR" else np.where((y == "yes") & (ROWS % 4 > 0), 1, 2)
    )  # the positive class is the lower
    fit = {"sample_weight": np.random.default_rng(0).uniform(0.1, 2, 120)} if weighted else {}
    grid = {"C": [10, 1], "gamma": [0.2]}
    search = compare(name, grid, X, y, fit=fit, scoring=scoring, cv=KFold(3, shuffle=True, random_state=1))
    assert search.score(X, y) == search.scorer_(search.best_estimator_, X, y)


CASES = {
    "many classes": ("SVC", GRID, {}),
    "macro": ("SVC", GRID, {"scoring": "f1_macro"}),
    "nu": ("NuSVC", {"nu": [0.4, 0.7], "gamma": [0.3]}, {}),
    "regression": ("SVR", {**GRID, "epsilon": [0.1, 0.5]}, {"cv": 2}),
    "nu regression": ("NuSVR", {"nu": [0.3, 0.6], "C": [1, 4], "gamma": [0.1]}, {}),
    "polynomial": ("SVC", {"kernel": ["poly"], "degree": [2, 3], "coef0": [0.5, 1], "gamma": [0.1]}, {}),
    "two grids": (
        "SVC",
        [{"kernel": ["linear"], "C": [1]}, {**GRID, "class_weight": [None, {"no": 3}]}],
        {"cv": 2},
    ),
    "groups": ("SVC", GRID, {"cv": GroupKFold(3), "fit": {"groups": ROWS % 7}}),
    "a list of splits": ("SVC", GRID, {"cv": list(KFold(2).split(ROWS))}),
}


@pytest.mark.parametrize(("name", "grid", "options"), CASES.values(), ids=CASES)
def test_the_table_is_that_of_grid_search(name, grid, options):
    compare(name, grid, *problem(name, 3), **options)


def test_other_forms_of_samples():
    X, y = problem(classes=3)
    compare("SVC", GRID, sparse.csr_matrix(X), y, cv=2)
    compare("SVC", {"C": [1, 9]}, rbf_kernel(X), y, {"kernel": "precomputed"})
    compare("SVC", {"C": [1, 9]}, X, y, {"kernel": rbf_kernel})
    search = compare("SVC", GRID, pd.DataFrame(X, columns=list("abcde")), pd.Series(y), cv=2)
    assert search.feature_names_in_.tolist() == list("abcde")
    assert search.classes_.tolist() == ["maybe", "no", "yes"]


@pytest.mark.parametrize("scoring", ["f1", "roc_auc"])
def test_one_class(scoring):
    X = problem()[0]
    y = np.where((X**2).sum(axis=1) < 7, 1, -1)
    compare("OneClassSVM", {"nu": [0.11, 0.41], "gamma": [0.1, 1]}, X, y, scoring=scoring, cv=2)


@pytest.mark.parametrize(("scale", "scaler"), [("minmax", MinMaxScaler()), ("standard", StandardScaler())])
def test_scaling_is_fitted_inside_each_fold_and_kept(scale, scaler):
    X, y = problem("SVR")
    X = pd.DataFrame(X * [1, 10, 100, 1000, 0.01] + 5, columns=list("abcde"))
    ours = SVMSearchCV(SVR(tol=1e-8), GRID, cv=3, scale=scale).fit(X, y)
    grid = {f"svm__{name}": own for name, own in GRID.items()}
    theirs = GridSearchCV(Pipeline([("scale", scaler), ("svm", svm.SVR(tol=1e-8))]), grid, cv=3).fit(X, y)
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], atol=1e-4)
    assert_allclose(pickle.loads(pickle.dumps(ours)).predict(X), theirs.predict(X), atol=1e-3)


def test_gamma_scale_is_that_of_the_refit():
    X, y = problem("SVR")
    named = SVMSearchCV(SVR(), {"gamma": ["scale"]}, scale="minmax").fit(X, y)
    number = SVMSearchCV(SVR(), {"gamma": [1 / 5 / MinMaxScaler().fit_transform(X).var()]}, scale="minmax")
    assert named.best_score_ == pytest.approx(number.fit(X, y).best_score_, abs=1e-3)


def test_the_guide_s_grid():
    results = SVMSearchCV(SVC(), cv=2).fit(*problem(rows=20)).cv_results_
    assert_array_equal(np.log2(np.unique(results["param_C"])), range(-5, 16, 2))
    assert_array_equal(np.log2(np.unique(results["param_gamma"])), range(-15, 4, 2))


def test_a_number_of_folds_keeps_groups_together():
    rng, groups = np.random.default_rng(0), ROWS % 30
    X, y = rng.normal(size=(30, 5))[groups], groups % 2  # only a copy of a row tells its class
    search = SVMSearchCV(SVC(C=100), {"gamma": [2]}, cv=3)
    assert search.fit(X, y).best_score_ == 1
    assert search.fit(X, y, groups=groups).best_score_ < 0.7


def test_methods_follow_the_estimator():
    X, y = problem()
    search = SVMSearchCV(SVC(probability=True), {"C": [1]}).fit(X, y)
    assert_array_equal(search.predict_proba(X), SVC(probability=True).fit(X, y).predict_proba(X))
    search.set_params(refit=False).fit(X, y)
    assert not any(hasattr(search, name) for name in ("predict", "best_estimator_"))
    assert not hasattr(SVMSearchCV(SVC()), "predict_proba")


def test_an_infeasible_nu_has_no_score():
    X, y = problem()
    with pytest.warns(FitFailedWarning, match="1 of 2 settings"):
        search = SVMSearchCV(NuSVC(), {"nu": [0.9, 0.2]}).fit(X, (y == "yes") & (ROWS % 2 == 0))
    assert np.isnan(search.cv_results_["mean_test_score"][0])
    assert search.cv_results_["rank_test_score"].tolist() == [2, 1]


def test_unfinished_settings_rank_last():
    with pytest.warns(ConvergenceWarning, match="1 of 2 settings"):
        search = SVMSearchCV(SVC(working_set=4), {"max_iter": [1, -1]}).fit(*problem())
    assert search.cv_results_["converged"].tolist() == [False, True]
    assert search.best_index_ == 1


def test_a_fold_that_loses_a_class():
    X, y = problem()
    search = SVMSearchCV(SVC(), {"C": [1]}, cv=KFold(3))
    with pytest.raises(ValueError, match="fold 1 holds every sample of class True"):
        search.fit(X, ROWS < 2)
    y[:2] = "rare"
    with pytest.warns(UserWarning, match="fold 1 holds every sample of class rare"):
        assert search.fit(X, y).best_score_ > 0.6


@pytest.mark.parametrize(
    ("options", "classes", "message"),
    [
        ({"estimator": svm.SVC()}, 2, "should be kubesvm's SVC.* not sklearn"),
        ({"param_grid": {"c": [1]}}, 2, "SVC has no parameter 'c'"),
        ({"param_grid": {"C": [1, -1]}}, 2, "C: should be greater than 0"),
        ({"param_grid": []}, 2, "should have from 1 to"),
        ({"cv": ShuffleSplit(9, random_state=0)}, 2, "tests rows that an earlier one does"),
        ({"cv": ShuffleSplit(1)}, 2, "no split tests row"),
        ({"cv": TimeSeriesSplit()}, 2, "split 0 does not train on exactly"),
        ({"cv": [(ROWS, [])]}, 2, "split 0 has an empty side"),
        ({"scoring": "r2"}, 2, "scoring: should be one of accuracy"),
        ({"scoring": "f1"}, 2, "the class 1, which y lacks"),
        ({"scoring": "f1"}, 3, "y has 3; use f1_macro"),
        ({"scale": True}, 2, "scale: should be"),
        ({"estimator": SVC(kernel=rbf_kernel), "scale": "minmax"}, 2, "scale: should be 'none' with"),
        ({"estimator": OneClassSVM()}, 2, "scoring: should be one of"),
        ({"estimator": OneClassSVM(), "scoring": "f1"}, 2, "y: should be 1 for each normal sample"),
    ],
)
def test_what_cannot_be_searched_is_named(options, classes, message):
    with pytest.raises(ValueError, match=message):
        SVMSearchCV(**{"estimator": SVC()} | options).fit(*problem(classes=classes))
