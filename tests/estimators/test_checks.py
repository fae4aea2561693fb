import re

import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from kubesvm import (
    SVC,
    SVR,
    LinearSVC,
    LinearSVR,
    NuSVC,
    NuSVR,
    OneClassSVM,
    RankSVM,
    StructuredSVM,
    SVMSearchCV,
    TransductiveSVC,
    TreeCommittee,
)
from tests.estimators.problems import MANUAL

EXCUSED = {
    "TreeCommittee": [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
    "NuSVC": ["check_class_weight_classifiers"],
    "OneClassSVM": [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
}
ESTIMATORS = [
    TreeCommittee(10),
    SVC(),
    NuSVC(),
    SVR(),
    NuSVR(),
    OneClassSVM(),
    LinearSVC(),
    LinearSVR(),
    RankSVM(kernel="linear", loss="squared_hinge"),
    StructuredSVM(),
    SVC(kernel="precomputed", multiclass="rest"),
    TransductiveSVC(unlabelled=-7),
    SVMSearchCV(SVC(), {"C": [1, 2]}, cv=2),
]


def excuses(estimator):
    return dict.fromkeys(EXCUSED.get(type(estimator).__name__, ()), "see docs/python.md")


@pytest.mark.filterwarnings("ignore:y has no label")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=excuses, xfail_strict=True)
def test_scikit_learn_s_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # without it, one check skips
    if "sample_weight_equivalence" in str(check) and not isinstance(estimator, TreeCommittee):
        # Weights equal repeats to seven digits only at a tight tolerance, with a gamma that ignores the data.
        estimator = clone(estimator)
        inner = getattr(estimator, "estimator", estimator).set_params(tol=1e-11)
        if hasattr(inner, "gamma"):
            inner.set_params(gamma="auto")
        if isinstance(estimator, NuSVC):
            estimator.set_params(nu=0.3)  # the check's classes are too unequal for 0.5
    check(estimator)


def test_the_manual_lists_each_excused_check():
    assert set(re.findall(r"`(check_(?!estimator)\w+)`", MANUAL)) == {
        x for own in EXCUSED.values() for x in own
    }
