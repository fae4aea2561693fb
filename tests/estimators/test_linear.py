import pickle

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.datasets import load_diabetes, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

import kubesvm
from kubesvm import SVC, LinearSVC
from kubesvm.errors import InputError

X, y = load_wine(return_X_y=True)


@pytest.mark.parametrize("name", ["LinearSVC", "LinearSVR"])
def test_the_parameters_and_their_defaults_are_scikit_learn_s(name):
    assert getattr(svm, name)().get_params().items() <= getattr(kubesvm, name)().get_params().items()


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_matrix])
@pytest.mark.parametrize(
    ("name", "samples", "targets", "options"),
    [
        ("LinearSVC", scale(X), np.array(["a", "b", "c"])[y], {}),
        (
            "LinearSVC",
            scale(X),
            np.array(["a", "b", "c"])[y],
            {"class_weight": {"a": 9, "b": 0.1}, "C": 0.01},
        ),
        ("LinearSVC", scale(X), y == 1, {"class_weight": "balanced", "loss": "hinge"}),
        (
            "LinearSVR",
            *load_diabetes(return_X_y=True),
            {"C": 100, "epsilon": 5, "loss": "squared_epsilon_insensitive", "intercept_scaling": 10},
        ),
    ],
)
def test_the_attributes_are_scikit_learn_s(name, samples, targets, options, layout):
    weights = 1 + np.arange(len(targets)) % 3
    options = options | {"tol": 1e-9, "max_iter": 10**6, "random_state": 0}
    theirs, ours = (
        getattr(x, name)(**options).fit(layout(samples), targets, weights) for x in (svm, kubesvm)
    )
    ours = pickle.loads(pickle.dumps(ours))
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-5, atol=1e-4, strict=True)
    assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-5, atol=1e-4, strict=True)
    assert ours.score(samples, targets) == pytest.approx(theirs.score(samples, targets))


def test_raw_features_converge_and_a_limit_warns():
    assert LinearSVC(loss="hinge").fit(X, y).n_iter_ < 200
    with pytest.warns(ConvergenceWarning, match="Liblinear failed to converge.*max_iter=2"):
        LinearSVC(max_iter=2).fit(X, y)


def test_a_refit_has_new_weights():
    model = LinearSVC().fit(X, y)
    assert model.coef_.shape == (3, 13)
    assert_array_equal(model.sparsify().coef_.toarray(), model.densify().coef_)
    assert model.fit(X[:, :4], y > 0).coef_.shape == (1, 4)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (LinearSVC(penalty="l1"), "penalty: kubesvm has only 'l2'"),
        (LinearSVC(loss="log"), "loss: should be 'hinge' or 'squared_hinge'"),
        (LinearSVC(intercept_scaling=0), "intercept_scaling: should be a positive number"),
        (LinearSVC(C=0), "C: should be greater than 0"),
        (SVC(algorithm="linear"), "use kubesvm's LinearSVC or LinearSVR"),
        (SVC(chunks={"sise": 10}), "chunks: should be a dict with some of size, single_pass"),
    ],
)
def test_bad_parameters_are_named(model, cause):
    with pytest.raises(InputError, match=cause):
        model.fit(X, y)


def test_chunks_reach_the_solver():
    direct, chunked = (
        SVC().fit(scale(X), y > 0),
        SVC(algorithm="chunking", chunks={"size": 20}).fit(scale(X), y > 0),
    )
    assert chunked.n_iter_ >= 9
    assert_array_equal(chunked.predict(scale(X)), direct.predict(scale(X)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("rows", "density"), [(90, 1), (1500, 1), (1500, 0.1)])
@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR"])
def test_timestamps_give_the_model_of_small_centred_times(name, rows, density):
    rng = np.random.default_rng(0)
    others = rng.normal(size=(rows, 20)) * (rng.random((rows, 20)) < density)
    seconds = np.round(3e7 * rng.random((rows, 1)) + 1e6 * rng.random((rows, 2)))
    amounts = others[:, :8].sum(axis=1) + seconds[:, 0] / 1e7 + 0.3 * rng.normal(size=rows)
    targets = amounts if "R" in name else np.digitize(amounts, np.quantile(amounts, [0.3, 0.6]))
    found = []
    for times in seconds + 1.7e9, (seconds - 1.5e7) / 1e3:  # neither scale leaves their weights a penalty
        samples = np.column_stack([others, times])
        samples = samples if density == 1 else scipy.sparse.csr_array(samples)
        model = getattr(kubesvm, name)(kernel="linear", tol=1e-4, device="cpu").fit(samples, targets)
        model = pickle.loads(pickle.dumps(model))
        found.append(model.predict(samples) if "R" in name else model.decision_function(samples))
    assert_allclose(*found, atol=5e-3)
