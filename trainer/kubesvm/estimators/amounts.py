"""What the regressors share."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from kubesvm.arrays import Vector
from kubesvm.estimators.inputs import targets
from kubesvm.learners.questions import Truth
from kubesvm.learners.verdicts import predictions


class Regressing(RegressorMixin):  # type: ignore[misc]
    """For a `BaseModel`."""

    def predict(self, X: Any) -> Vector:
        amounts: Vector = self._apply(predictions, X)
        return amounts

    def _truth(self, y: Any, weights: Vector) -> Truth:
        return Truth(amounts_of(y, len(weights)), weights)


def amounts_of(y: Any, rows: int) -> Vector:
    amounts = targets(y, rows)
    if amounts.dtype.kind in "OSU":  # None and "nan" show only as numbers
        amounts = targets(amounts.astype(np.float64), rows)
    return amounts.astype(np.float64)
