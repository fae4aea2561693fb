"""A drop-in for scikit-learn's `OneClassSVM`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from kubesvm.arrays import Array, Vector
from kubesvm.estimators.kernel_svm import BaseSVM
from kubesvm.learners.prediction import unchanged
from kubesvm.learners.questions import Truth
from kubesvm.learners.verdicts import predictions


@dataclass(kw_only=True, eq=False, repr=False)
class OneClassSVM(OutlierMixin, BaseSVM):  # type: ignore[misc]
    """Outlier detection, with the parameters and attributes of `sklearn.svm.OneClassSVM`.

    See `BaseSVM` for the new parameters.
    """

    _task = "one-class"

    nu: float = 0.5

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train on dense or sparse `X`. `y` is ignored."""
        return super().fit(X, None, sample_weight)

    def decision_function(self, X: Any) -> Vector:
        """Return each sample's score, which is positive inside the boundary."""
        return self._apply(unchanged, X)[:, 0]

    def score_samples(self, X: Any) -> Vector:
        """Return the scores before `offset_` is taken from them."""
        scores: Vector = self.decision_function(X) + self.offset_
        return scores

    def predict(self, X: Any) -> Array:
        """Return 1 inside the boundary, and −1 outside."""
        return self._apply(predictions, X).astype(np.intp)

    def _derive(self) -> None:
        super()._derive()
        self.offset_ = -self.intercept_

    def _truth(self, y: Any, weights: Vector) -> Truth:
        return Truth(np.ones(len(weights)), weights)
