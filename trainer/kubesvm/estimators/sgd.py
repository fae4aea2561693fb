"""Counterparts of scikit-learn's `SGDClassifier` and `SGDRegressor`."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from kubesvm.arrays import Array
from kubesvm.errors import InputError
from kubesvm.estimators.amounts import Regressing
from kubesvm.estimators.classes import Classifying
from kubesvm.estimators.descending import BaseSGD
from kubesvm.learners.calibration import probabilities
from kubesvm.model.task import Loss


def _offers_probability(estimator: Any) -> bool:
    if estimator.loss != "log_loss":
        raise AttributeError(f"probabilities need loss='log_loss', not {estimator.loss!r}")
    return True


@dataclass(kw_only=True, eq=False, repr=False)
class SGDClassifier(Classifying, BaseSGD):
    """Each class against the rest, by stochastic gradient descent. See `BaseSGD` for the parameters."""

    _task = "c-svc"
    _losses: ClassVar[dict[str, Loss]] = {
        "hinge": "hinge",
        "squared_hinge": "squared-hinge",
        "log_loss": "logistic",
        "squared_error": "squared",
    }

    loss: str = "hinge"
    class_weight: dict[Any, float] | str | None = None

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Make one pass over a batch. The first call needs `classes`: all that will ever occur."""
        if isinstance(self.class_weight, str):
            raise InputError(
                "class_weight: partial_fit cannot count the classes; give a dict, such as one made with "
                "sklearn.utils.compute_class_weight"
            )
        if not self.__sklearn_is_fitted__():
            if classes is None:
                raise InputError("classes must be passed on the first call to partial_fit")
        elif classes is None or np.array_equal(np.unique(classes), self.classes_):
            classes = self.classes_
        else:
            raise InputError(f"classes: should be the same as on the first call, {self.classes_}")
        return self._partial_fit(X, y, sample_weight, known=classes)

    @available_if(_offers_probability)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """Return a column for each of `classes_`."""
        return self._apply(probabilities, X)

    @available_if(_offers_probability)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Array:
        logarithms: Array = np.log(self.predict_proba(X))
        return logarithms


@dataclass(kw_only=True, eq=False, repr=False)
class SGDRegressor(Regressing, BaseSGD):
    """Regression by stochastic gradient descent. See `BaseSGD` for the parameters."""

    _task = "epsilon-svr"
    _losses: ClassVar[dict[str, Loss]] = {
        "squared_error": "squared",
        "epsilon_insensitive": "hinge",
        "squared_epsilon_insensitive": "squared-hinge",
    }

    loss: str = "squared_error"
    epsilon: float = 0.1

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Make one pass over a batch."""
        return self._partial_fit(X, y, sample_weight)
