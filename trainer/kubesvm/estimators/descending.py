"""What `SGDClassifier` and `SGDRegressor` share."""

import warnings
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property
from time import monotonic
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from kubesvm.arrays import Matrix, Vector
from kubesvm.errors import InputError
from kubesvm.estimators.base import BaseModel
from kubesvm.estimators.inputs import sample_weights, variance
from kubesvm.estimators.parameters import descent_of, kernel_of
from kubesvm.learners.sgd.epochs import MAX_EPOCHS, finished, levelled
from kubesvm.learners.sgd.learner import Learner
from kubesvm.learners.sgd.online import Opening
from kubesvm.model.task import Loss
from kubesvm.telemetry.display import Lines
from kubesvm.telemetry.record import Telemetry

_FREE_TO_CHANGE = {"class_weight", "max_iter", "random_state", "threads", "time_limit", "tol", "verbose"}


@dataclass(kw_only=True, eq=False, repr=False)
class BaseSGD(BaseModel):
    """The fields of each subclass are its parameters. `None` asks for the automatic value, or for no limit.

    Parameters
    ----------
    alpha : float
        The objective is alpha/2 · ‖w‖² plus the weighted mean of the loss.
    max_iter, tol : int, float or None
        Epochs end when the running cost stops falling by `tol` an epoch, or at `max_iter`.
        With `tol=None` there are exactly `max_iter`.
    batch_size : int or None
        The rows of a step.
    rate, rate_offset : float or None
        c₁ and c₂ in the rate of step t, c₁ / (t + c₂), which applies to standardised rows.
    average : bool
        Make the model from an average over the steps.
    kernel, gamma, degree, coef0
        As `SVC`'s. A kernel other than "linear" is approximated from `landmarks` rows.

    Attributes
    ----------
    loss_curve_ : list of float
        For each epoch or call of `partial_fit`, the mean cost of a row before its step.
    rate_ : (float, float)
        c₁ and c₂, as they were set or chosen.
    """

    _derived = *BaseModel._derived, "_model", "coef_"
    _losses: ClassVar[dict[str, Loss]]

    alpha: float = 1e-4
    fit_intercept: bool = True
    max_iter: int = MAX_EPOCHS
    tol: float | None = 1e-3
    batch_size: int | None = None
    rate: float | None = None
    rate_offset: float | None = None
    average: bool = True
    kernel: str = "linear"
    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0
    landmarks: int | None = None
    random_state: int | np.random.RandomState | None = None
    verbose: bool = False
    threads: int | None = None
    time_limit: float | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train afresh on dense or sparse `X`."""
        self._forget()
        self._require_targets(y)
        # A linear pass notices a row that is not finite, which saves reading all of them beforehand.
        unchecked = self.kernel == "linear" and sample_weight is None
        with config_context(assume_finite=unchecked or None):
            samples = self._checked(X, reset=True)
        truth = self._truth(y, sample_weights(sample_weight, samples.shape[0]))
        try:
            if unchecked and truth.weights.min() == 0:
                self._checked(X, reset=False)
            learner = self._begin(samples, truth.targets, truth.weights)
            cut_short = self._run(learner, samples, truth.targets, truth.weights)
        except InputError:
            with suppress(InputError):
                self._checked(X, reset=False)  # raises scikit-learn's own error, if that is the cause
            raise
        self._learner, self._opening, self.n_iter_ = learner, Opening(), len(self.loss_curve_)
        self._opening.over = True
        self._derive()
        if cut_short:
            message = f"The running cost was still falling when {cut_short} ended training. Raise it, or tol."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    @cached_property
    def coef_(self) -> Matrix:
        """For the linear kernel, the weights of the features. It is sparse if they are very many."""
        check_is_fitted(self)
        if self._model.kernel.type != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = self._model.vectors if self._sign > 0 else -self._model.vectors
        if not isinstance(weights, np.ndarray):
            return weights.copy()
        view = weights[:] if len(self._model.labels) else weights[0]
        view.flags.writeable = False
        return view

    @property
    def rate_(self) -> tuple[float, float]:
        check_is_fitted(self)
        return self._learner.rate

    @property
    def t_(self) -> float:
        """The number of the next step."""
        check_is_fitted(self)
        return self._learner.steps + 1

    def __sklearn_is_fitted__(self) -> bool:
        return "_learner" in vars(self)

    def __getattr__(self, name: str) -> Any:
        """After `partial_fit` the model is made when first needed, since it can cost more than a batch."""
        if name in self._derived and "_learner" in vars(self) and "_model" not in vars(self):
            self._derive()
        return object.__getattribute__(self, name)

    def _derive(self) -> None:
        self._model = self._learner.model(np.arange(float(len(getattr(self, "classes_", ())))))
        super()._derive()

    def _forget(self) -> None:
        super()._forget()
        self.__dict__.pop("_learner", None)

    def _begin(self, samples: Matrix, targets: Vector, weights: Vector) -> Learner:
        task, settings = descent_of(self, self._task, self._losses)
        if weights.min() == 0:
            if not weights.any():
                raise InputError("class_weight: leaves every sample with a weight of zero")
            samples, targets = samples[np.flatnonzero(weights)], targets[weights > 0]
        if self.kernel == "precomputed" or callable(self.kernel):
            raise InputError(
                "kernel: should be 'linear', 'poly', 'rbf' or 'sigmoid'; SVC and SVR take others"
            )
        kernel = kernel_of(
            self, samples.shape[1], lambda: 1.0 if self.kernel == "linear" else variance(samples)
        )
        self._begun_with, classes = self._fixed_parameters(), len(getattr(self, "classes_", ()))
        return Learner(task, kernel, float(self.alpha), classes, settings, Telemetry(), samples, targets)

    def _fixed_parameters(self) -> dict[str, Any]:
        return {x.name: getattr(self, x.name) for x in fields(self) if x.name not in _FREE_TO_CHANGE}

    def _run(self, learner: Learner, samples: Matrix, targets: Vector, weights: Vector) -> str | None:
        """Make the epochs. Return the limit that ended them early, if one did."""
        settings, rows, total = learner.settings, int(np.count_nonzero(weights > 0)), weights.sum()
        self.loss_curve_: list[float] = []
        deadline = monotonic() + (settings.time_limit or np.inf)
        while True:
            self._note(learner.learn(samples, targets, weights) / total)
            if finished(self.loss_curve_, rows, learner.classes, settings, self.max_iter):
                ended = settings.sgd.epochs or levelled(
                    self.loss_curve_, rows, learner.classes, settings.tolerance
                )
                return None if ended else f"max_iter={self.max_iter}"
            if monotonic() > deadline:
                return f"time_limit={self.time_limit}"

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, **classes: Any) -> Self:
        first = not self.__sklearn_is_fitted__()
        if first:
            self._opening, self.loss_curve_ = Opening(), []
        elif changed := [name for name, was in self._begun_with.items() if getattr(self, name) != was]:
            raise InputError(f"{changed[0]}: cannot change between calls of partial_fit; call fit, or clone")
        self._require_targets(y)
        samples = self._checked(X, reset=first)
        truth = self._truth(y, sample_weights(sample_weight, samples.shape[0]), **classes)
        for name in self._derived:
            self.__dict__.pop(name, None)
        batch = samples, truth.targets, truth.weights
        self._learner, cost = self._opening.learn(None if first else self._learner, self._begin, batch)
        self.n_iter_ = 1
        self._note(cost / (truth.weights.sum() or 1))
        return self

    def _note(self, cost: float) -> None:
        self.loss_curve_.append(float(cost))
        if self.verbose:
            Lines().note(f"pass {len(self.loss_curve_):,}, running cost {cost:.6g}")
