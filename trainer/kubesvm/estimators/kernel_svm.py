"""What the five estimators with a kernel share."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import _num_samples, check_is_fitted

from kubesvm.arrays import Matrix, Vector
from kubesvm.backends.precomputed import Precomputed
from kubesvm.estimators.base import BaseModel
from kubesvm.estimators.inputs import group_codes, kernel_values, sample_weights
from kubesvm.estimators.migration import migrated
from kubesvm.estimators.parameters import has_hard_margin, kernel_of, settings_of, task_of
from kubesvm.estimators.reducing import reduced_copy
from kubesvm.estimators.training import shortfall, workshop_of
from kubesvm.learners.catalogue import learner_of
from kubesvm.learners.fitting import Fit
from kubesvm.learners.forecast import long_run_warning
from kubesvm.learners.questions import Truth
from kubesvm.model.device import DeviceName
from kubesvm.model.linear import weights_of
from kubesvm.model.task import CLASSIFIERS, Task
from kubesvm.solver.settings import Algorithm, Projection, Settings


@dataclass(kw_only=True, eq=False, repr=False)
class BaseSVM(BaseModel):
    """The fields of each subclass are its parameters.

    These differ from scikit-learn's, or are new. `None` asks for the automatic value, or for no limit.

    Parameters
    ----------
    cache_size : float or None
        Most memory for kernel values in training and in prediction, in MiB.
    max_iter : int
        Most rounds, each of which optimises a whole working set, or -1 for the automatic limit.
    algorithm : {"auto", "smo", "pgpdt", "chunking", "cascade"}
        The method of training. All reach the same optimum.
    chunks : dict or None
        For "chunking" and "cascade": size, single_pass, free, bounded, violators, correct and reduce_to.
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

    _derived = *BaseModel._derived, "support_vectors_", "dual_coef_", "n_support_"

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
    chunks: dict[str, Any] | None = None
    working_set: int | None = None
    entering: int | None = None
    threads: int | None = None
    time_limit: float | None = None
    device: DeviceName = Settings.device

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on dense or sparse `X`. A sample's weight multiplies the bound on its coefficient."""
        return self._fit(task_of(self, self._task), X, y, sample_weight)

    def _fit(self, task: Task, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Self:
        settings = settings_of(self)
        self._forget()
        samples, given, truth, spread = self._read(X, y, sample_weight)
        truth = replace(truth, groups=group_codes(groups, len(truth.targets)))
        kernel = given or kernel_of(self, samples.shape[1], lambda: spread)
        with workshop_of(samples, settings, self.verbose) as workshop:
            if warning := long_run_warning(task, kernel, truth, workshop):
                warnings.warn(warning, UserWarning, stacklevel=3)
            fitted = learner_of(task).fit(task, kernel, truth, workshop)

        container = (
            sparse.csr_array if get_config().get("sparse_interface") == "sparray" else sparse.csr_matrix
        )
        self._model, self._container = fitted.model, container if sparse.issparse(samples) else None
        self._gamma = 0.0 if given else kernel.gamma
        self._derive()
        self._keep(fitted)
        rounds = fitted.figures.rounds.astype(np.int32)
        self.n_iter_ = rounds if self._task in CLASSIFIERS else rounds.item()
        self.support_, self.objective_ = fitted.support.astype(np.int32), fitted.objective
        self.shape_fit_ = given.matrix.shape if given else samples.shape
        if callable(self.kernel):
            self.shape_fit_ = getattr(X, "shape", samples.shape[:1])
        message = shortfall(fitted, self.max_iter, has_hard_margin(self))
        self.fit_status_ = int(message is not None)
        if message:
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self

    def reduced(
        self,
        X: Any = None,
        y: Any = None,
        *,
        count: int | None = None,
        share: float | None = None,
        max_loss: float | None = None,
    ) -> Self:
        """Return a copy with at most `count` support vectors, or a `share` of them, refitted.

        Or give `max_loss`, for the fewest that lose at most so many points of accuracy, or hundredths of R²,
        on `X` and `y`. A precomputed kernel always needs the `X` that it was trained on.
        """
        check_is_fitted(self)
        smaller: Self = reduced_copy(self, {"count": count, "share": share, "max_loss": max_loss}, X, y)
        return smaller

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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(migrated(state))

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Matrix, Precomputed | None, Truth, float]:
        """Return the solver's samples, their kernel unless it has a formula, their truth and variance."""
        self._require_targets(y)
        if self.kernel == "precomputed" and sparse.issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported.")
        if not callable(self.kernel):
            X, spread = self._measured(X, reset=True)
        rows = _num_samples(X)
        truth = self._truth(y, sample_weights(sample_weight, rows))
        self._training = X if callable(self.kernel) else None
        if callable(self.kernel):
            given = Precomputed.of(kernel_values(self.kernel(X, X), rows, rows, "the kernel's result"))
        elif self.kernel == "precomputed":
            given = Precomputed.of(kernel_values(X, rows, rows, "a precomputed kernel", checked=True))
        else:
            return X, None, truth, spread
        return given.samples(), given, truth, 0.0

    def _truth(self, y: Any, weights: Vector) -> Truth:
        raise NotImplementedError

    def _keep(self, fitted: Fit) -> None:
        """Take from a fit what only some estimators offer."""

    def _samples(self, X: Any) -> Matrix:
        if not callable(self.kernel):
            return super()._samples(X)
        values = self.kernel(X, self._training)
        return kernel_values(values, _num_samples(X), self.shape_fit_[0], "the kernel's result")

    def _derive(self) -> None:
        model, contained = self._model, self._container or np.asarray
        super()._derive()
        looked_up = model.kernel.type == "precomputed"
        self.support_vectors_ = np.empty((0, 0)) if looked_up else contained(model.vectors)
        self.dual_coef_ = contained(model.coefficients if self._sign > 0 else -model.coefficients)
        self.n_support_ = np.array(model.counts if len(model.labels) else model.vectors.shape[:1], np.int32)
