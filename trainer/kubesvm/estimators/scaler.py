"""The manifest's scaling, as a step of a pipeline."""

from typing import Any, Literal, Self

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from kubesvm.arrays import Matrix
from kubesvm.data.scaling import fit_scaling
from kubesvm.estimators.inputs import ACCEPTED, canonical
from kubesvm.estimators.kernel_svm import BaseSVM
from kubesvm.estimators.parameters import kernel_of


class FeatureScaler(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Maps each feature to [0, 1], or to mean 0 and variance 1, and leaves constant ones out.

    Mostly empty sparse samples are not shifted, unless `shift_matters` to the kernel.
    """

    def __init__(self, method: Literal["minmax", "standard"] = "minmax", shift_matters: bool = False) -> None:
        self.method = method
        self.shift_matters = shift_matters

    def fit(self, X: Any, y: Any = None) -> Self:
        samples = canonical(validate_data(self, X, **ACCEPTED))
        self.scaling_ = fit_scaling(samples, self.method, self.shift_matters)
        return self

    def transform(self, X: Any) -> Matrix:
        check_is_fitted(self)
        return self.scaling_.apply(canonical(validate_data(self, X, reset=False, **ACCEPTED)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def scaler_for(estimator: BaseSVM, method: Literal["minmax", "standard"]) -> FeatureScaler:
    return FeatureScaler(method, kernel_of(estimator, 1, lambda: 1.0).minds_shift)
