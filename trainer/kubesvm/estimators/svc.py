"""Drop-ins for scikit-learn's `SVC` and `NuSVC`."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from kubesvm.arrays import Array, Vector
from kubesvm.errors import InputError
from kubesvm.estimators.base import BaseSVM
from kubesvm.estimators.inputs import targets
from kubesvm.estimators.parameters import flag
from kubesvm.learners.calibration import probabilities
from kubesvm.learners.prediction import unchanged
from kubesvm.learners.questions import Truth, check_classes
from kubesvm.learners.verdicts import class_scores, winners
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
class BaseSVC(ClassifierMixin, BaseSVM):  # type: ignore[misc]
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
        if len(getattr(self, "classes_", ())) == 2:
            return -self._apply(unchanged, X)[:, 0]
        return self._apply(_scores if self.decision_function_shape == "ovr" else unchanged, X)

    def predict(self, X: Any) -> Array:
        """Return each sample's class. Of equal votes the first wins, unless `break_ties` is set."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InputError("break_ties must be False when decision_function_shape is 'ovo'")
        if self.break_ties and len(getattr(self, "classes_", ())) > 2:
            places = self._apply(lambda model, values: _scores(model, values).argmax(axis=1), X)
        else:
            places = self._apply(winners, X)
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

    def _sigmoids(self, row: int) -> Vector:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return np.empty(0) if self._model.calibration is None else self._model.calibration[row]

    def _truth(self, y: Any, weights: Vector) -> Truth:
        flag("break_ties", self.break_ties)
        if self.decision_function_shape not in ("ovr", "ovo"):
            raise InputError("decision_function_shape: should be 'ovr' or 'ovo'")
        if (self.decision_function_shape, self.multiclass) == ("ovo", "rest"):
            raise InputError("decision_function_shape: 'ovo' needs multiclass='pairs'")
        y = targets(y, len(weights))
        if y.dtype.kind not in "biuU":
            check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        names = [str(label) for label in classes]
        check_classes(names, len(classes), "y")
        self.classes_, self.class_weight_ = classes, np.ones(len(classes))
        if self.class_weight is not None:
            self.class_weight_ = compute_class_weight(self.class_weight, classes=classes, y=y)
            if not (self.class_weight_ >= 0).all():
                raise InputError("class_weight: should not be negative")
        if self._task == "c-svc":
            weights = weights * self.class_weight_[codes]
        elif (self.class_weight_ != 1).any():
            message = "class_weight has no effect on NuSVC, as in scikit-learn; use sample_weight, or SVC"
            warnings.warn(message, UserWarning, stacklevel=4)
        return Truth(codes.astype(np.float64), weights, np.arange(len(classes), dtype=np.float64), names)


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
