"""The estimators against scikit-learn's."""

import numpy as np
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.multiclass import OneVsRestClassifier

import kubesvm
from kubesvm import SVC, NuSVC
from tests.estimators.problems import LAYOUTS, NAMES, dense, problem, values

TASKS = [(name, 2) for name in NAMES] + [("SVC", 4), ("NuSVC", 3)]


def both(name, **parameters):
    return [getattr(module, name)(tol=1e-7, **parameters) for module in (kubesvm, svm)]


@pytest.mark.parametrize(("name", "classes"), TASKS)
@settings(max_examples=12)
@given(
    seed=st.integers(0, 1000),
    layout=st.sampled_from(list(LAYOUTS)),
    kernel=st.sampled_from(["linear", "poly", "rbf"]),
    gamma=st.sampled_from(["scale", "auto", 0.1]),
    class_weight=st.sampled_from([None, "balanced", {"yes": 3}]),
    weighted=st.booleans(),
)
def test_decisions_agree(name, classes, seed, layout, kernel, gamma, class_weight, weighted):
    X, y = problem(name, classes, seed, rows=60)
    weights = np.random.default_rng(seed).uniform(0.7, 1.4, len(y)) if weighted else None
    # These keep the optimum unique: ν is no whole number of rows, and the one class is off the origin.
    own = {"SVC": {"class_weight": class_weight}, "NuSVC": {"nu": 0.81}, "NuSVR": {"nu": 0.51}}.get(name, {})
    X += name == "OneClassSVM"
    shape = {"decision_function_shape": "ovo"} if "SVC" in name else {}
    ours, theirs = both(name, kernel=kernel, gamma=gamma, coef0=1, **own, **shape)
    ours.fit(LAYOUTS[layout](X), y, weights)
    assert_allclose(values(ours, LAYOUTS[layout](X)), values(theirs.fit(X, y, weights), X), atol=2e-3)


@pytest.mark.parametrize(("name", "classes"), TASKS)
@pytest.mark.parametrize("form", ["dense", "csr", "precomputed", "callable"])
def test_fitted_attributes_are_scikit_learn_s(name, classes, form):
    X, y = problem(name, classes, rows=48)
    X = rbf_kernel(X) if form == "precomputed" else LAYOUTS.get(form, np.asarray)(X)
    kernel = {"precomputed": form, "callable": rbf_kernel}.get(form, "rbf")
    ours, theirs = (x.fit(X, y) for x in both(name, kernel=kernel))
    public = [x for x in vars(theirs) if x.endswith("_") and not x.startswith("_")]
    for attribute in *public, "n_support_":
        found, expected = getattr(ours, attribute), getattr(theirs, attribute)
        assert type(found) is type(expected), attribute
        found, expected = np.asarray(dense(found)), np.asarray(dense(expected))
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype), attribute
        if found.dtype.kind == "f":
            assert_allclose(found, expected, atol=2e-3, err_msg=attribute)
        elif attribute != "n_iter_":
            assert_array_equal(found, expected, attribute)
    assert_allclose(values(ours, X), values(theirs, X), atol=1e-4, strict=True)


@pytest.mark.parametrize(("name", "classes"), TASKS)
@pytest.mark.parametrize("layout", ["dense", "csr"])
def test_linear_weights_are_scikit_learn_s(name, classes, layout):
    X, y = problem(name, classes, rows=48)
    own = {"nu": 0.8} if name == "NuSVC" else {}
    ours, theirs = (x.fit(LAYOUTS[layout](X + 1), y).coef_ for x in both(name, kernel="linear", **own))
    assert sparse.issparse(ours) == sparse.issparse(theirs)
    assert_allclose(dense(ours), dense(theirs), atol=1e-3, strict=True)


def test_the_sparse_interface_follows_scikit_learn_s_setting():
    X, y = problem()
    with sklearn.config_context(sparse_interface="sparray"):
        assert type(SVC().fit(sparse.csr_matrix(X), y).support_vectors_) is sparse.csr_array


@pytest.mark.parametrize("name", NAMES)
def test_scikit_learn_s_parameters_are_accepted_and_have_its_defaults(name):
    kind, theirs = getattr(kubesvm, name), getattr(svm, name)().get_params()
    assert {x for x, value in theirs.items() if kind().get_params()[x] != value} <= {
        "cache_size",
        "probability",
    }
    assert kind(**theirs).fit(*problem(name)).fit_status_ == 0


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_probabilities_agree_but_for_the_folds(name, classes):
    X, y = problem(name, classes, rows=600)
    ours, theirs = (x.fit(X, y) for x in both(name, probability=True, random_state=0))
    assert np.abs(ours.predict_proba(X) - theirs.predict_proba(X)).mean() < 0.02
    assert_allclose([ours.probA_, ours.probB_], [theirs.probA_, theirs.probB_], atol=0.25, strict=True)
    assert_array_equal(ours.predict(X), getattr(kubesvm, name)(tol=1e-7).fit(X, y).predict(X))


def test_one_against_the_rest():
    X, y = problem(classes=4)
    ours = SVC(multiclass="rest", probability=True, tol=1e-7).fit(X, y)
    theirs = OneVsRestClassifier(svm.SVC(tol=1e-7)).fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_allclose(ours.predict_proba(X).sum(axis=1), 1)
    ours.set_params(kernel="linear").fit(X, y)
    assert_allclose(X @ ours.coef_.T + ours.intercept_, ours.decision_function(X), atol=1e-9)


def test_nu_svc_ignores_class_weights_and_says_so():
    X, y = problem()
    ours, theirs = both("NuSVC", class_weight={"yes": 9})
    with pytest.warns(UserWarning, match="class_weight has no effect"):
        ours.fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.fit(X, y).decision_function(X), atol=1e-4)
    assert_array_equal(ours.decision_function(X), NuSVC(tol=1e-7).fit(X, y).decision_function(X))


@pytest.mark.parametrize("name", ["SVC", "SVR"])
@pytest.mark.parametrize("parameters", [{"gamma": 0}, {"C": np.inf, "gamma": 2}], ids=str)
def test_the_ends_of_ranges(name, parameters):
    X, y = problem(name, rows=31)
    ours, theirs = (x.fit(X, y) for x in both(name, **parameters))
    assert_allclose(values(ours, X + 0.1), values(theirs, X + 0.1), atol=1e-4)
    assert ours.fit_status_ == 0


@pytest.mark.parametrize("name", NAMES)
def test_a_weight_is_a_repeat(name):
    X, y = problem(name)
    counts, kind = np.arange(len(y)) % 3, getattr(kubesvm, name)
    weighted = kind(gamma=0.2, tol=1e-7).fit(X, y, counts)
    repeated = kind(gamma=0.2, tol=1e-7).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(values(weighted, X), values(repeated, X), atol=1e-4)
    assert counts[weighted.support_].all()
