import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.datasets import load_svmlight_file
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

from kubesvm import SVC, SGDClassifier, SGDRegressor
from kubesvm.errors import InputError
from tests.estimators.problems import LAYOUTS, problem

MANUAL = (Path(__file__).parents[2] / "docs/sgd.md").read_text()
EXCUSED = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
ESTIMATORS = [
    SGDClassifier(),
    SGDRegressor(),
    SGDClassifier(loss="log_loss", kernel="rbf", landmarks=30, max_iter=8, tol=None),
]


@parametrize_with_checks(
    ESTIMATORS, expected_failed_checks=lambda _: dict.fromkeys(EXCUSED, "see docs/sgd.md"), xfail_strict=True
)
def test_scikit_learn_s_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # without it, one check skips
    check(estimator)


def test_the_manual_names_each_parameter_and_excused_check():
    assert set(re.findall(r"`(check_(?!estimator)\w+)`", MANUAL)) == set(EXCUSED)
    for name in SGDClassifier().get_params() | SGDRegressor().get_params():
        assert f"`{name}`" in MANUAL


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_logistic_loss_gives_logistic_regression(fit_intercept):
    X, y = problem(rows=2000)
    options = {"fit_intercept": fit_intercept, "class_weight": {"no": 0.5, "yes": 1.5}}
    ours = SGDClassifier(loss="log_loss", alpha=0.01, max_iter=100, tol=None, **options).fit(X + 1, y)
    theirs = linear_model.LogisticRegression(C=1 / 20, tol=1e-8, **options).fit(X + 1, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=0.01)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=0.02 * fit_intercept)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=0.01)


def test_squared_error_gives_ridge_regression_on_raw_data():
    X, y = problem("SVR", rows=2000)
    X, y = X * [1e5, 1, 1, 1e-3, 40] + 1e6, 1e3 * y + 1e9
    ours, theirs = SGDRegressor(alpha=0.01).fit(X, y), linear_model.Ridge(alpha=20).fit(X, y)
    assert ours.coef_.shape == (5,)
    assert_allclose(X @ ours.coef_ + ours.intercept_, theirs.predict(X), rtol=0, atol=0.05 * y.std())


def test_the_defaults_match_the_exact_solver_on_raw_public_data(shared):
    train, test = (load_svmlight_file(shared / "data/sets" / name) for name in ("svmguide1", "svmguide1.t"))
    for kernel, least in ("linear", 0.95), ("rbf", SVC(C=3).fit(*train).score(*test) - 0.005):
        assert SGDClassifier(kernel=kernel, landmarks=100).fit(*train).score(*test) > least


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_gives_the_same_model(layout):
    X, y = problem(classes=3)
    fits = [SGDClassifier(loss="log_loss", max_iter=5, tol=None).fit(form, y) for form in (X, layout(X))]
    assert_allclose(fits[0].coef_, fits[1].coef_, atol=1e-3)


def test_unsorted_and_repeated_features_are_summed():
    X = sparse.csr_array((np.ones(5), [2, 0, 2, 1, 1], [0, 3, 5]), (2, 3))
    fits = [SGDClassifier(max_iter=5, tol=None).fit(form, [0, 1]) for form in (X, X.toarray())]
    assert_allclose(fits[0].coef_, fits[1].coef_, atol=1e-6)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_one_row_at_a_time_learns_as_well_as_a_pass(kernel):
    X, y = problem(classes=3, rows=700)
    X, options = 300 * X + 5000, {"kernel": kernel, "landmarks": 40, "loss": "log_loss", "alpha": 1e-3}
    online = SGDClassifier(**options)
    for row in range(len(y)):
        online.partial_fit(X[row : row + 1], y[row : row + 1], classes=y)
    assert len(online.loss_curve_) == len(y)
    assert online.score(X, y) > SGDClassifier(max_iter=1, tol=None, **options).fit(X, y).score(X, y) - 0.03


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_pickle_goes_on_where_it_was(kernel):
    X, y = problem("SVR", rows=300)
    first = SGDRegressor(kernel=kernel, landmarks=20).partial_fit(X[:100], y[:100])
    second, before = pickle.loads(pickle.dumps(first)), first.predict(X)
    assert_array_equal(second.predict(X), before)
    for each in first, second:
        each.partial_fit(X[100:150], y[100:150]).partial_fit(X[150:], y[150:])
    assert_array_equal(second.predict(X), first.predict(X))
    assert (first.predict(X) != before).all()


def test_the_running_cost_is_kept_and_shown(capsys):
    fitted = SGDClassifier(max_iter=3, tol=None, verbose=True, rate=50, rate_offset=100).fit(*problem())
    assert (fitted.n_iter_, fitted.t_, fitted.rate_) == (3, 361, (50, 100))
    assert fitted.loss_curve_[-1] < fitted.loss_curve_[0]
    assert f"pass 3, running cost {fitted.loss_curve_[-1]:.6g}" in capsys.readouterr().err


@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"time_limit": 1e-9}])
def test_an_early_end_warns(limit):
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        SGDClassifier(**limit).fit(*problem())


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("loss", "huber"),
        ("alpha", -1),
        ("max_iter", 0),
        ("batch_size", 0),
        ("rate", 0),
        ("rate_offset", -1),
        ("average", 10),
        ("landmarks", 10**6),
        ("kernel", "precomputed"),
        ("class_weight", {"no": 0, "yes": 0}),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(InputError, match=f"^{name}: "):
        SGDClassifier(**{name: value}).fit(*problem())


@pytest.mark.parametrize("density", [0.05, 1])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_one_bad_value_among_many_rows_is_found(value, word, density):
    X = sparse.random_array((9000, 70), density=density, format="csr", rng=0)
    X.data[-3], estimator = value, SGDClassifier()
    with pytest.raises(ValueError, match=word):
        estimator.fit(X.toarray() if density == 1 else X, np.arange(9000) % 2)
    with pytest.raises(NotFittedError):
        estimator.predict(X)


def test_a_refused_batch_leaves_the_model_as_it_was():
    X, y = problem(rows=300)
    estimator = SGDClassifier()
    with pytest.raises(InputError, match="classes must be passed"):
        estimator.partial_fit(X, y)
    before = estimator.partial_fit(X, y, classes=y).coef_
    with pytest.raises(InputError, match="label maybe"):
        estimator.partial_fit(X[:1], ["maybe"])
    with pytest.raises(InputError, match="same as on the first call"):
        estimator.partial_fit(X, y, classes=["no", "yes", "maybe"])
    with pytest.raises(InputError, match="alpha: cannot change"):
        estimator.set_params(alpha=1).partial_fit(X, y)
    assert_array_equal(estimator.coef_, before)
