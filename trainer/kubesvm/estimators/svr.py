"""Drop-ins for scikit-learn's `SVR` and `NuSVR`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from kubesvm.arrays import Vector
from kubesvm.estimators.base import BaseSVM
from kubesvm.estimators.inputs import targets
from kubesvm.learners.questions import Truth
from kubesvm.learners.verdicts import predictions


@dataclass(kw_only=True, eq=False, repr=False)
class BaseSVR(RegressorMixin, BaseSVM):  # type: ignore[misc]
    C: float = 1.0

    def predict(self, X: Any) -> Vector:
        return self._apply(predictions, X)

    def _truth(self, y: Any, weights: Vector) -> Truth:
        amounts = targets(y, len(weights))
        if amounts.dtype.kind in "OSU":  # None and "nan" show only as numbers
            amounts = targets(amounts.astype(np.float64), len(weights))
        return Truth(amounts.astype(np.float64), weights)


@dataclass(kw_only=True, eq=False, repr=False)
class SVR(BaseSVR):
    """ε-support vector regression, with the parameters and attributes of `sklearn.svm.SVR`.

    See `BaseSVM` for the new parameters.
    """

    _task = "epsilon-svr"

    epsilon: float = 0.1


@dataclass(kw_only=True, eq=False, repr=False)
class NuSVR(BaseSVR):
    """ν-support vector regression, with the parameters and attributes of `sklearn.svm.NuSVR`.

    See `BaseSVM` for the new parameters.
    """

    _task = "nu-svr"

    nu: float = 0.5
