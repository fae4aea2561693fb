"""A drop-in for `sklearn.svm.SVC`."""

import warnings
from dataclasses import replace
from typing import Any, Self, get_args

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from kubesvm.arrays import Array, Matrix, Vector
from kubesvm.backends.cpu.compiling import on_first_compile
from kubesvm.errors import InputError
from kubesvm.estimators.inputs import ACCEPTED, canonical, variance
from kubesvm.job.checks import M, checked_options
from kubesvm.job.manifest import SolverSpec
from kubesvm.job.model_spec import KernelSpec, ModelSpec
from kubesvm.job.pools import WorkerPool
from kubesvm.learners.fitting import fit
from kubesvm.learners.prediction import Predictor, unchanged
from kubesvm.learners.questions import Truth, check_classes
from kubesvm.model.device import DeviceName
from kubesvm.model.kernel import Kernel, KernelType
from kubesvm.model.task import Task
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.shard import equal_share
from kubesvm.solver.settings import Algorithm, Projection, Settings
from kubesvm.solver.workshop import Workshop
from kubesvm.telemetry.display import Display, Lines
from kubesvm.telemetry.record import Telemetry

_PARAMETER_OF_FIELD = {
    "c": "C",
    "type": "kernel",
    "tolerance": "tol",
    "cache_mb": "cache_size",
    "max_rounds": "max_iter",
    "seed": "random_state",
}


class SVC(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Two-class C-support vector classification, with the parameters and attributes of `sklearn.svm.SVC`.

    These parameters differ from scikit-learn's, or are new. `None` asks for the automatic value, or no limit.

    Parameters
    ----------
    cache_size : float or None
        Most memory for cached kernel rows, in MiB.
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
    device : {"cpu", "cuda", "auto"}
        Where to train. Unless it is "cpu", large batches are predicted on a GPU if there is one.
    time_limit : float or None
        Most seconds of training.

    Attributes
    ----------
    objective_ : float
        The dual objective, minimised, as LIBSVM prints it.
    """

    device: DeviceName = Settings.device  # also that of an estimator that was pickled without one

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | np.random.RandomState | None = None,
        algorithm: Algorithm = Settings.algorithm,
        projection: Projection = Settings.projection,
        working_set: int | None = None,
        entering: int | None = None,
        threads: int | None = None,
        time_limit: float | None = None,
        device: DeviceName = Settings.device,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.algorithm = algorithm
        self.projection = projection
        self.working_set = working_set
        self.entering = entering
        self.threads = threads
        self.time_limit = time_limit
        self.device = device

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on dense or sparse `X`. A sample's weight, and its class's, multiply its C."""
        cost, settings = _checked(ModelSpec, c=self.C).c, self._settings()
        given, y = validate_data(self, X, y, **ACCEPTED)
        samples = canonical(given)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        check_classes([str(x).removesuffix(".0") for x in classes[:3]], len(classes), "y")
        if len(classes) > 2:
            raise InputError(f"y has {len(classes)} classes. Only binary classification is supported.")
        kernel = self._kernel(samples)
        class_weight, weights = self._weights(samples, classes, codes, sample_weight)

        comm, display = Communicator(), Lines() if self.verbose else Display()
        truth = Truth(codes.astype(np.float64), weights, np.array([0.0, 1.0]), list(map(str, classes)))
        telemetry = Telemetry(on_round=display.progress)
        with on_first_compile(display.compiling):
            solution = fit(
                Task(c=cost),
                kernel,
                truth,
                Workshop(equal_share(samples, comm), len(y), settings, comm, telemetry),
            )
        self._model, support = solution.model, solution.support

        # The model follows LIBSVM, and is positive on the first class. scikit-learn turns the sign.
        like_input = type(given) if sparse.issparse(given) else np.asarray
        self.classes_, self.class_weight_ = classes, class_weight
        self.support_ = support.astype(np.int32)
        self.support_vectors_ = like_input(self._model.vectors)
        self.n_support_ = np.bincount(codes[support], minlength=2).astype(np.int32)
        self.dual_coef_ = like_input(-self._model.coefficients)
        self.intercept_ = -self._model.intercepts
        self.objective_ = solution.objective
        self.n_iter_ = np.array([solution.functions[0].figures.rounds], np.int32)
        self.fit_status_ = int(not self._model.converged)
        self.shape_fit_ = samples.shape
        self._gamma = kernel.gamma
        if not self._model.converged:
            message = f"SVC has not converged ({solution.ending}): its gap is {solution.gap:.3g}."
            warnings.warn(f"{message} Scaling the features often helps.", ConvergenceWarning, stacklevel=2)
        return self

    def decision_function(self, X: Any) -> Vector:
        """Return each sample's signed score, which is positive for `classes_[1]`."""
        check_is_fitted(self, "classes_")
        samples = canonical(validate_data(self, X, reset=False, **ACCEPTED))
        threads = _checked(SolverSpec, threads=self.threads).threads
        return -Predictor(self._model).apply(
            unchanged, samples, threads, "cpu" if self.device == "cpu" else "auto"
        )[:, 0]

    def predict(self, X: Any) -> Array:
        second = self.decision_function(X) >= 0
        return self.classes_[second.astype(np.intp)]

    @property
    def coef_(self) -> Matrix:
        """The weight of each feature, with shape (1, features), for the linear kernel."""
        check_is_fitted(self, "classes_")
        if self._model.kernel.type != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self.dual_coef_ @ self.support_vectors_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_class = False
        return tags

    def _settings(self) -> Settings:
        if self.probability not in (False, "deprecated"):  # the second is scikit-learn's default
            raise InputError("probability: wrap the estimator in CalibratedClassifierCV instead")
        if self.decision_function_shape not in ("ovr", "ovo"):
            raise InputError("decision_function_shape: should be 'ovr' or 'ovo'")
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31 - 1)
        settings = _checked(
            SolverSpec,
            algorithm=self.algorithm,
            projection=self.projection,
            tolerance=self.tol,
            working_set=self.working_set,
            entering=self.entering,
            shrinking=bool(self.shrinking) if self.shrinking in (0, 1) else self.shrinking,
            cache_mb=self.cache_size,
            threads=self.threads,
            max_rounds=None if self.max_iter == -1 else self.max_iter,
            time_limit=self.time_limit,
            seed=seed,
        ).settings()
        return replace(settings, device=_checked(WorkerPool, device=self.device).device)

    def _kernel(self, samples: Matrix) -> Kernel:
        gamma, name = self.gamma, "polynomial" if self.kernel == "poly" else self.kernel
        if name not in get_args(KernelType)[:4]:
            raise InputError(f"kernel: should be 'linear', 'poly', 'rbf' or 'sigmoid', not {name!r}")
        if isinstance(gamma, str) and gamma not in ("auto", "scale"):
            raise InputError(f"gamma: should be 'scale', 'auto' or a number above 0, not {gamma!r}")
        if gamma == "auto":
            gamma = 1 / samples.shape[1]
        elif gamma == "scale":
            spread = 0.0 if name == "linear" else samples.shape[1] * variance(samples)
            if not np.isfinite(spread):
                raise InputError("X is so large that its variance overflows; scale it")
            gamma = 1 / spread if spread else 1.0
        spec = _checked(KernelSpec, type=name, gamma=gamma, degree=self.degree, coef0=self.coef0)
        return spec.kernel(samples.shape[1])

    def _weights(
        self, samples: Matrix, classes: Array, codes: Array, sample_weight: Any
    ) -> tuple[Vector, Vector]:
        """Return each class's weight, and the product of the two weights for each sample."""
        class_weight = np.ones(len(classes))
        if self.class_weight is not None:
            class_weight = compute_class_weight(self.class_weight, classes=classes, y=classes[codes])
        if not (class_weight >= 0).all():
            raise InputError("class_weight: should not be negative")
        weights = class_weight[codes]
        if sample_weight is not None:  # as in scikit-learn, a negative weight leaves the sample out
            weights *= np.maximum(_check_sample_weight(sample_weight, samples, dtype=np.float64), 0)
        for label, total in zip(classes, np.bincount(codes, weights), strict=True):
            if not total:
                raise InputError(
                    f"every sample of class {label} has zero weight, and training needs two classes"
                )
        return class_weight, weights


def _checked(schema: type[M], **values: Any) -> M:
    plain = {name: value.item() if isinstance(value, np.generic) else value for name, value in values.items()}
    return checked_options(schema, plain, _PARAMETER_OF_FIELD)
