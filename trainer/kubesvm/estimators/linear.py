"""Drop-ins for scikit-learn's `LinearSVC` and `LinearSVR`."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from kubesvm.arrays import Matrix, Vector
from kubesvm.errors import InputError
from kubesvm.estimators.amounts import Regressing
from kubesvm.estimators.base import BaseModel
from kubesvm.estimators.classes import Classifying
from kubesvm.estimators.inputs import sample_weights
from kubesvm.estimators.parameters import flag, has_hard_margin, settings_with, task_of
from kubesvm.estimators.training import shortfall, workshop_of
from kubesvm.learners.catalogue import learner_of
from kubesvm.learners.questions import Truth
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import Loss, Task


@dataclass(kw_only=True, eq=False, repr=False)
class BaseLinear(BaseModel):
    """These differ from scikit-learn's, or are new.

    Parameters
    ----------
    dual : "auto" or bool
        It has no effect, since each gives the same model.
    max_iter : int
        Most rounds. A round is some passes of coordinate descent, or one step of Newton's method.
    threads : int or None
        Threads for training and prediction.
    time_limit : float or None
        Most seconds of training.

    Attributes
    ----------
    objective_ : float
        The dual objective, minimised. Those of several functions are summed.
    """

    _losses: ClassVar[dict[str, Loss]]
    _derived = *BaseModel._derived, "coef_"

    loss: str
    dual: bool | str = "auto"
    tol: float = 1e-4
    C: float = 1.0
    fit_intercept: bool = True
    intercept_scaling: float = 1.0
    verbose: int = 0
    random_state: int | np.random.RandomState | None = None
    max_iter: int = 1000
    threads: int | None = None
    time_limit: float | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on dense or sparse `X`. A sample's weight multiplies its loss."""
        task, settings = self._posed(), settings_with(self, algorithm="linear", max_rounds=self.max_iter)
        self._forget()
        self._require_targets(y)
        samples = self._checked(X, reset=True)
        truth = self._truth(y, sample_weights(sample_weight, samples.shape[0]))
        with workshop_of(samples, settings, bool(self.verbose)) as workshop:
            fitted = learner_of(task).fit(task, Kernel("linear"), truth, workshop)
        self._model, self._sparse_coef = fitted.model, False
        self._derive()
        self.n_iter_ = int(fitted.figures.rounds.max())
        self.objective_ = -fitted.facts["lower_bound"] if task.type == "structured" else fitted.objective
        if message := shortfall(fitted, self.max_iter, has_hard_margin(self)):
            if fitted.ending == "round-limit":  # users filter warnings by scikit-learn's words
                message = f"Liblinear failed to converge, increase the number of iterations. {message}"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    @cached_property
    def coef_(self) -> Matrix:
        """Each function's weight on each feature. It cannot be written to."""
        check_is_fitted(self)
        if self._sparse_coef:
            return sparse.csr_matrix(self._sign * self._model.vectors)
        weights = (self._sign * self._model.vectors).toarray()
        weights.flags.writeable = False
        return weights if len(self._model.labels) else weights[0]

    def _posed(self) -> Task:
        if self.dual != "auto":
            flag("dual", self.dual)
        if not isinstance(self.loss, str) or self.loss not in self._losses:
            raise InputError(f"loss: should be {' or '.join(map(repr, self._losses))}, not {self.loss!r}")
        bias = self.intercept_scaling if flag("fit_intercept", self.fit_intercept) else 0.0
        if self.fit_intercept and not (isinstance(bias, Real) and 0 < bias < 1e100):
            raise InputError(f"intercept_scaling: should be a positive number, not {bias!r}")
        return replace(
            task_of(self, self._task), loss=self._losses[self.loss], bias=float(bias), multiclass="rest"
        )


@dataclass(kw_only=True, eq=False, repr=False)
class LinearSVC(Classifying, BaseLinear):
    """Linear classification, as `sklearn.svm.LinearSVC`. See `BaseLinear`."""

    _task = "c-svc"
    _losses: ClassVar[dict[str, Loss]] = {"hinge": "hinge", "squared_hinge": "squared-hinge"}

    penalty: str = "l2"
    loss: str = "squared_hinge"
    multi_class: str = "ovr"
    class_weight: dict[Any, float] | str | None = None

    def sparsify(self) -> Self:
        """Make `coef_` a sparse matrix. The model itself holds only the weights that are not zero."""
        return self._showing(sparse_coef=True)

    def densify(self) -> Self:
        return self._showing(sparse_coef=False)

    def _showing(self, sparse_coef: bool) -> Self:
        check_is_fitted(self)
        self.__dict__.pop("coef_", None)
        self._sparse_coef = sparse_coef
        return self

    def _truth(self, y: Any, weights: Vector, known: Any = None) -> Truth:
        """As in LIBLINEAR, balance counts the samples' weights, and the rest has no class weight."""
        truth = super()._truth(y, weights)
        codes = truth.targets.astype(np.int64)
        if isinstance(self.class_weight, str):
            totals = np.bincount(codes, weights)
            self.class_weight_ = totals.mean() / np.where(totals, totals, 1)
        if len(self.classes_) == 2 or self.multi_class != "ovr":
            return replace(truth, weights=weights * self.class_weight_[codes])
        return replace(truth, weights=weights, emphasis=self.class_weight_[codes])

    def _posed(self) -> Task:
        if self.penalty != "l2":
            raise InputError(f"penalty: kubesvm has only 'l2', not {self.penalty!r}")
        if self.multi_class not in ("ovr", "crammer_singer"):
            raise InputError(f"multi_class: should be 'ovr' or 'crammer_singer', not {self.multi_class!r}")
        return replace(super()._posed(), type="c-svc" if self.multi_class == "ovr" else "structured")


@dataclass(kw_only=True, eq=False, repr=False)
class LinearSVR(Regressing, BaseLinear):
    """Linear regression, as `sklearn.svm.LinearSVR`. See `BaseLinear`."""

    _task = "epsilon-svr"
    _losses: ClassVar[dict[str, Loss]] = {
        "epsilon_insensitive": "hinge",
        "squared_epsilon_insensitive": "squared-hinge",
    }

    epsilon: float = 0.0
    loss: str = "epsilon_insensitive"
