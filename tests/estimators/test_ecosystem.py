"""The estimators among scikit-learn's tools, pickle and pandas."""

import pickle
import re
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kubesvm
from kubesvm import SVC
from tests.estimators.problems import MANUAL, NAMES, dense, problem, values

REPORT = """
import pickle, sys
X, fitted = pickle.load(sys.stdin.buffer)
found = [(getattr(x, "decision_function", x.predict)(X), x.dual_coef_, x.support_vectors_) for x in fitted]
pickle.dump(found, sys.stdout.buffer)
"""


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_a_grid_search_over_a_pipeline(backend):
    X, y = problem(classes=3)

    def scores(estimator, jobs):
        search = GridSearchCV(make_pipeline(StandardScaler(), estimator), {"svc__C": [0.1, 3]}, n_jobs=jobs)
        return search.fit(X, y).cv_results_["mean_test_score"]

    with joblib.parallel_config(backend, max_nbytes=0):
        assert_array_equal(scores(SVC(threads=2, tol=1e-6), 2), scores(svm.SVC(tol=1e-6), None))


def test_threads_share_a_fitted_estimator():
    X, y = problem(classes=3)
    fitted, parts = SVC().fit(X, y), np.split(X, 40)
    found = joblib.Parallel(4, backend="threading")(map(joblib.delayed(fitted.decision_function), parts))
    assert_allclose(np.concatenate(found), fitted.decision_function(X), atol=1e-9)


def test_calibration():
    X, y = problem(classes=3)
    ours, theirs = (CalibratedClassifierCV(x(tol=1e-7), ensemble=False).fit(X, y) for x in (SVC, svm.SVC))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-4)


def test_cross_validation_cuts_a_precomputed_kernel_both_ways():
    X, y = problem()
    found = cross_val_score(SVC(kernel="precomputed", tol=1e-6), rbf_kernel(X), y)
    assert_array_equal(found, cross_val_score(SVC(gamma="auto", tol=1e-6), X, y))


def test_each_task_unpickles_in_a_new_process():
    X = problem()[0]
    fitted = [
        getattr(kubesvm, name)(**parameters).fit(layout(X), problem(name, 3)[1])
        for name in NAMES
        for layout, parameters in [
            (np.asarray, {}),
            (sparse.csr_array, {}),
            (np.asarray, {"kernel": rbf_kernel}),
        ]
    ]
    for estimator in fitted:
        estimator.set_params(device="cuda")  # as if it came from a machine with a GPU
    sent = pickle.dumps((X, fitted))
    answer = subprocess.run([sys.executable, "-c", REPORT], input=sent, stdout=subprocess.PIPE, check=True)
    for own, found in zip(fitted, pickle.loads(answer.stdout), strict=True):
        for there, here in zip(found, (values(own, X), own.dual_coef_, own.support_vectors_), strict=True):
            assert_array_equal(dense(there), dense(here), strict=True)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_a_pickle_holds_the_vectors_once_and_no_predictor(layout):
    X = np.random.default_rng(0).normal(size=(60, 400))
    fitted = SVC().fit(layout(X), np.arange(60) % 3)
    fitted.predict(X)
    assert len(pickle.dumps(fitted)) < 1.1 * len(pickle.dumps(fitted.support_vectors_))


def test_a_model_that_joblib_maps_from_a_file(tmp_path):
    X, y = problem(classes=3)
    fitted = SVC(probability=True).fit(X, y)
    joblib.dump(fitted, tmp_path / "svc")
    assert_array_equal(joblib.load(tmp_path / "svc", "r").predict_proba(X), fitted.predict_proba(X))


def test_pickles_of_the_first_release():
    """Release 0.1.0 wrote the file: random samples, and a dense and a sparse SVC with what they gave."""
    X, cases = pickle.loads((Path(__file__).parent / "svc-0.1.0.pickle").read_bytes())
    assert len(cases) == 2
    for old, decisions, labels, attributes in cases:
        for estimator in old, pickle.loads(pickle.dumps(old)):
            assert_allclose(estimator.decision_function(X), decisions, atol=1e-12)
            assert_array_equal(estimator.predict(X), labels, strict=True)
            for name, expected in attributes.items():
                assert type(getattr(estimator, name)) is type(expected)
                assert_array_equal(dense(getattr(estimator, name)), dense(expected), strict=True)
        assert old.get_params()["multiclass"] == "pairs"


@pytest.mark.parametrize("name", NAMES)
def test_pandas(name):
    X, y = problem(name, 3)
    frame, kind = (
        pd.DataFrame(X, columns=list("abcde"), index=np.arange(len(y))[::-1]),
        getattr(kubesvm, name),
    )
    column = pd.Series(y, dtype=None if "SVR" in name else "category")
    fitted = kind().fit(frame, column, pd.Series(np.ones(len(y))))
    assert fitted.feature_names_in_.tolist() == list("abcde")
    assert_allclose(values(fitted, frame), values(kind().fit(X, y), X), atol=1e-6)
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(frame[list("edcba")])
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        fitted.predict(X)
    assert not hasattr(fitted.fit(X, y), "feature_names_in_")


def test_the_manual_s_examples(capsys):
    exec("\n".join(re.findall("```python(.*?)```", MANUAL, re.DOTALL)), {})
    scores = [float(line.split()[0]) for line in capsys.readouterr().out.splitlines()]
    assert len(scores) == 2
    assert min(scores) > 0.95
