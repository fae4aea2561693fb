"""What every estimator does with the model that it has fitted."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from kubesvm.arrays import Array, Matrix
from kubesvm.errors import InputError
from kubesvm.estimators.inputs import ACCEPTED, canonical, is_ready, unframed, variance
from kubesvm.estimators.parameters import limits_of
from kubesvm.learners.prediction import Predictor
from kubesvm.model.device import DeviceName
from kubesvm.model.task import TaskType
from kubesvm.model.trained import Model


class BaseModel(BaseEstimator):  # type: ignore[misc]
    """A fit sets `_model`, and then calls `_derive`."""

    _task: ClassVar[TaskType]
    _derived: ClassVar[tuple[str, ...]] = "_predictor", "intercept_"
    """Made from the model, and so left out of pickles."""
    _model: Model
    n_features_in_: int

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name not in self._derived}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.__sklearn_is_fitted__():
            self._derive()

    def _forget(self) -> None:
        """A fit that fails must not leave the old model with new classes."""
        for name in "_model", *self._derived:
            self.__dict__.pop(name, None)

    def _require_targets(self, y: Any) -> None:
        if y is None and self._task != "one-class":
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None")

    def _checked(self, X: Any, reset: bool) -> Matrix:
        return self._measured(X, reset)[0]

    def _measured(self, X: Any, reset: bool) -> tuple[Matrix, float]:
        """Return the samples, and the variance of their entries: the pass that finds it also checks them."""
        samples, names = X, vars(self).get("feature_names_in_")
        if names is not None:
            samples = unframed(X, names)
        if not is_ready(samples):
            samples = validate_data(self, X, reset=reset, ensure_all_finite=False, **ACCEPTED)
        elif reset:
            self.n_features_in_ = samples.shape[1]
        elif samples.shape[1] != self.n_features_in_:
            validate_data(self, X, reset=False, **ACCEPTED)  # which raises scikit-learn's error
        samples = canonical(samples)
        if not math.isfinite(spread := variance(samples, limits_of(self)[0])):
            check_array(samples, estimator=self, input_name="X", **ACCEPTED)
        return samples, spread

    def _samples(self, X: Any) -> Matrix:
        """Return what the model is applied to."""
        return self._checked(X, reset=False)

    def _apply(self, verdict: Callable[[Model, Array], Array], X: Any) -> Array:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        samples, (threads, cache_mb) = self._samples(X), limits_of(self)
        device: DeviceName = "cpu" if getattr(self, "device", "cpu") == "cpu" else "auto"
        return self._predictor.apply(verdict, samples, threads, device, cache_mb)

    @property
    def _sign(self) -> int:
        """Of two classes, the model is positive on the first, as in LIBSVM. scikit-learn turns that."""
        return -1 if len(self._model.labels) == 2 else 1

    def _derive(self) -> None:
        self._predictor, self.intercept_ = Predictor(self._model), self._sign * self._model.intercepts
