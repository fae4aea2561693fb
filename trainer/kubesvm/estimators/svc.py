"""Drop-ins for scikit-learn's `SVC` and `NuSVC`."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kubesvm.arrays import Array, Vector
from kubesvm.errors import InputError
from kubesvm.estimators.classes import Classifying
from kubesvm.estimators.kernel_svm import BaseSVM
from kubesvm.estimators.parameters import flag
from kubesvm.learners.calibration import probabilities
from kubesvm.learners.fitting import Fit
from kubesvm.learners.questions import Truth
from kubesvm.learners.verdicts import class_scores
from kubesvm.learners.xi_alpha import Estimates, estimates_of
from kubesvm.model.task import Multiclass
from kubesvm.model.trained import Model


def _scores(model: Model, values: Array) -> Array:
    """In scikit-learn's scores, unlike its labels, a value of exactly zero is a vote for the first class."""
    return class_scores(model, values if values.all() else np.where(values, values, np.finfo(float).tiny))


def _offers_probability(estimator: Any) -> bool:
    if estimator.probability in (False, "deprecated"):
        raise AttributeError("predict_proba is not available when probability=False")
    return True


@dataclass(kw_only=True, eq=False, repr=False)
class BaseSVC(Classifying, BaseSVM):
    probability: bool = False
    class_weight: dict[Any, float] | str | None = None
    decision_function_shape: str = "ovr"
    break_ties: bool = False
    random_state: int | np.random.RandomState | None = None
    multiclass: Multiclass = "pairs"

    def decision_function(self, X: Any) -> Array:
        """Return a column for each class, or with "ovo" for each pair.

        With two classes there is one score for each sample, which is positive for `classes_[1]`.
        """
        if len(getattr(self, "classes_", ())) > 2 and self.decision_function_shape == "ovr":
            return self._apply(_scores, X)
        return super().decision_function(X)

    def predict(self, X: Any) -> Array:
        """Return each sample's class. Of equal votes the first wins, unless `break_ties` is set."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InputError("break_ties must be False when decision_function_shape is 'ovo'")
        if not (self.break_ties and len(getattr(self, "classes_", ())) > 2):
            return super().predict(X)
        places = self._apply(lambda model, values: _scores(model, values).argmax(axis=1), X)
        labels: Array = self.classes_[places]
        return labels

    @available_if(_offers_probability)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """Return a column for each of `classes_`."""
        if not len(self.probA_):
            raise NotFittedError("predict_proba is not available when fitted with probability=False")
        return self._apply(probabilities, X)

    @available_if(_offers_probability)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Array:
        logarithms: Array = np.log(self.predict_proba(X))
        return logarithms

    @property
    def probA_(self) -> Vector:
        """The slope of each function's sigmoid. It is empty unless `probability` was set."""
        return self._sigmoids(0)

    @property
    def probB_(self) -> Vector:
        """The offset of each function's sigmoid."""
        return self._sigmoids(1)

    @property
    def xi_alpha_(self) -> Estimates:
        """Each function's estimated leave-one-out `error`, `precision` and `recall`.

        The last two are those of the class for which the function is positive.
        """
        check_is_fitted(self)
        suspects = getattr(self, "_suspects", np.empty(0))  # an older pickle has none
        return estimates_of(suspects, len(self.intercept_), int(len(self.classes_) == 2))

    def _keep(self, fitted: Fit) -> None:
        self._suspects = fitted.suspects

    def _sigmoids(self, row: int) -> Vector:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return np.empty(0) if self._model.calibration is None else self._model.calibration[row]

    def _truth(self, y: Any, weights: Vector, known: Any = None) -> Truth:
        flag("break_ties", self.break_ties)
        if self.decision_function_shape not in ("ovr", "ovo"):
            raise InputError("decision_function_shape: should be 'ovr' or 'ovo'")
        if (self.decision_function_shape, self.multiclass) == ("ovo", "rest"):
            raise InputError("decision_function_shape: 'ovo' needs multiclass='pairs'")
        truth = super()._truth(y, weights, known)
        if self._task != "c-svc" and (self.class_weight_ != 1).any():
            message = "class_weight has no effect on NuSVC, as in scikit-learn; use sample_weight, or SVC"
            warnings.warn(message, UserWarning, stacklevel=5)
        return truth


@dataclass(kw_only=True, eq=False, repr=False)
class SVC(BaseSVC):
    """C-support vector classification, with the parameters and attributes of `sklearn.svm.SVC`.

    `multiclass="rest"` trains each class against all others. See `BaseSVM` for the other new parameters.
    """

    _task = "c-svc"

    C: float = 1.0


@dataclass(kw_only=True, eq=False, repr=False)
class NuSVC(BaseSVC):
    """ν-support vector classification, with the parameters and attributes of `sklearn.svm.NuSVC`.

    `multiclass="rest"` trains each class against all others. See `BaseSVM` for the other new parameters.
    """

    _task = "nu-svc"

    nu: float = 0.5
