from sklearn.utils.estimator_checks import parametrize_with_checks

from kubesvm import SVC, SVR, NuSVC, NuSVR, OneClassSVM, SVMSearchCV
from kubesvm.estimators.scaler import Scaler


@parametrize_with_checks(
    [
        SVC(),
        NuSVC(),
        SVR(),
        NuSVR(),
        OneClassSVM(),
        SVC(kernel="precomputed"),
        SVC(probability=True, multiclass="rest"),
        SVMSearchCV(SVC(), {"C": [1, 2]}, cv=2),
        Scaler(),
    ]
)
def test_scikit_learn_s_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # without it, one check skips
    if "sample_weight_equivalence" in str(check) and hasattr(estimator, "tol"):
        estimator.set_params(gamma="auto", tol=1e-11)
    check(estimator)
