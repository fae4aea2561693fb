"""What the five estimators share."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import _num_samples, check_is_fitted, validate_data

from kubesvm.arrays import Array, Matrix, Vector
from kubesvm.backends.precomputed import Precomputed
from kubesvm.errors import InputError
from kubesvm.estimators.inputs import ACCEPTED, canonical, is_ready, kernel_values, sample_weights, variance
from kubesvm.estimators.migration import migrated
from kubesvm.estimators.parameters import has_hard_margin, kernel_of, limits_of, settings_of, task_of
from kubesvm.estimators.training import shortfall, workshop_of
from kubesvm.learners.fitting import fit
from kubesvm.learners.prediction import Predictor
from kubesvm.learners.questions import Truth
from kubesvm.model.device import DeviceName
from kubesvm.model.linear import weights_of
from kubesvm.model.task import CLASSIFIERS, TaskType
from kubesvm.model.trained import Model
from kubesvm.solver.settings import Algorithm, Projection, Settings

_DERIVED = "_predictor", "support_vectors_", "dual_coef_", "intercept_", "n_support_"
"""Made from the model, and so left out of pickles."""


@dataclass(kw_only=True, eq=False, repr=False)
class BaseSVM(BaseEstimator):  # type: ignore[misc]
    """The fields of each subclass are its parameters.

    These differ from scikit-learn's, or are new. `None` asks for the automatic value, or for no limit.

    Parameters
    ----------
    cache_size : float or None
        Most memory for kernel values in training and in prediction, in MiB.
    max_iter : int
        Most rounds, each of which optimises a whole working set, or -1 for the automatic limit.
    algorithm : {"auto", "smo", "pgpdt"}
        How a working set is solved.
    projection : {"dai-fletcher", "gvpm"}
        The step rule of "pgpdt".
    working_set, entering : int or None
        The variables optimised in a round, and how many of them are new.
    threads : int or None
        Threads for training and prediction.
    time_limit : float or None
        Most seconds of training.
    device : {"cpu", "cuda", "auto"}
        Where to train. Unless it is "cpu", large batches are predicted on a GPU if there is one.

    Attributes
    ----------
    objective_ : float
        The dual objective, minimised, as LIBSVM prints it. Those of several functions are summed.
    """

    _task: ClassVar[TaskType]

    kernel: str | Callable[[Any, Any], Any] = "rbf"
    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0
    tol: float = 1e-3
    shrinking: bool = True
    cache_size: float | None = None
    verbose: bool = False
    max_iter: int = -1
    algorithm: Algorithm = Settings.algorithm
    projection: Projection = Settings.projection
    working_set: int | None = None
    entering: int | None = None
    threads: int | None = None
    time_limit: float | None = None
    device: DeviceName = Settings.device

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on dense or sparse `X`. A sample's weight multiplies the bound on its coefficient."""
        task, settings = task_of(self, self._task), settings_of(self)
        for name in "_model", *_DERIVED:  # a fit that fails must not leave old vectors with new classes
            self.__dict__.pop(name, None)
        samples, given, truth = self._read(X, y, sample_weight)
        kernel = given or kernel_of(self, samples.shape[1], lambda: variance(samples))
        with workshop_of(samples, settings, self.verbose) as workshop:
            fitted = fit(task, kernel, truth, workshop)

        container = (
            sparse.csr_array if get_config().get("sparse_interface") == "sparray" else sparse.csr_matrix
        )
        self._model, self._container = fitted.model, container if sparse.issparse(samples) else None
        self._gamma = 0.0 if given else kernel.gamma
        self._derive()
        rounds = fitted.figures.rounds.astype(np.int32)
        self.n_iter_ = rounds if self._task in CLASSIFIERS else rounds.item()
        self.support_, self.objective_ = fitted.support.astype(np.int32), fitted.objective
        self.shape_fit_ = given.matrix.shape if given else samples.shape
        if callable(self.kernel):
            self.shape_fit_ = getattr(X, "shape", samples.shape[:1])
        message = shortfall(fitted, self.max_iter, has_hard_margin(self))
        self.fit_status_ = int(message is not None)
        if message:
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    @property
    def coef_(self) -> Matrix:
        """For the linear kernel, each function's weight on each feature. It cannot be written to."""
        check_is_fitted(self)
        model = self._model
        if model.kernel.type != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        coef: Matrix = (self._container or np.asarray)(self._sign * weights_of(model))
        (coef.data if self._container else coef).flags.writeable = False
        return coef

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name not in _DERIVED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(migrated(state))
        if self.__sklearn_is_fitted__():
            self._derive()

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Matrix, Precomputed | None, Truth]:
        """Return the solver's samples, their kernel unless it has a formula, and what is known of them."""
        if y is None and self._task != "one-class":
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        if self.kernel == "precomputed" and sparse.issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported.")
        if not callable(self.kernel):
            X = self._checked(X, reset=True)
        rows = _num_samples(X)
        truth = self._truth(y, sample_weights(sample_weight, rows))
        self._training = X if callable(self.kernel) else None
        if callable(self.kernel):
            given = Precomputed.of(kernel_values(self.kernel(X, X), rows, rows, "the kernel's result"))
        elif self.kernel == "precomputed":
            given = Precomputed.of(kernel_values(X, rows, rows, "a precomputed kernel", checked=True))
        else:
            return X, None, truth
        return given.samples(), given, truth

    def _truth(self, y: Any, weights: Vector) -> Truth:
        raise NotImplementedError

    def _checked(self, X: Any, reset: bool) -> Matrix:
        if not is_ready(X):
            return canonical(validate_data(self, X, reset=reset, **ACCEPTED))
        if reset or hasattr(self, "feature_names_in_") or X.shape[1] != self.n_features_in_:
            validate_data(self, X, reset=reset, skip_check_array=True)
        return X

    def _apply(self, verdict: Callable[[Model, Array], Array], X: Any) -> Array:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if callable(self.kernel):
            values = self.kernel(X, self._training)
            samples = kernel_values(values, _num_samples(X), self.shape_fit_[0], "the kernel's result")
        else:
            samples = self._checked(X, reset=False)
        threads, cache_mb = limits_of(self)
        device: DeviceName = "cpu" if self.device == "cpu" else "auto"
        return self._predictor.apply(verdict, samples, threads, device, cache_mb)

    @property
    def _sign(self) -> int:
        """Of two classes, the model is positive on the first, as in LIBSVM. scikit-learn turns that."""
        return -1 if len(self._model.labels) == 2 else 1

    def _derive(self) -> None:
        model, contained = self._model, self._container or np.asarray
        self._predictor = Predictor(model)
        looked_up = model.kernel.type == "precomputed"
        self.support_vectors_ = np.empty((0, 0)) if looked_up else contained(model.vectors)
        self.dual_coef_ = contained(model.coefficients if self._sign > 0 else -model.coefficients)
        self.intercept_ = self._sign * model.intercepts
        self.n_support_ = np.array(model.counts if len(model.labels) else model.vectors.shape[:1], np.int32)
