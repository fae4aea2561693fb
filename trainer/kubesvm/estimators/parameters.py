"""An estimator's parameters in the learners' terms. The manifest's schema checks their ranges."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar, cast

import numpy as np

from kubesvm.errors import InputError
from kubesvm.job.checks import M, checked_options
from kubesvm.job.model_spec import KernelSpec, ModelSpec
from kubesvm.job.pools import WorkerPool
from kubesvm.job.solver_spec import ChunksSpec, SgdSpec, SolverSpec
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import Loss, Task, TaskType
from kubesvm.solver.settings import PRIMAL, Settings

T = TypeVar("T")

HARD_MARGIN = 1e10
"""Stands for an infinite C. A solution that stays below it is that of every higher C too."""

_KERNELS = "linear", "poly", "polynomial", "rbf", "sigmoid"
_PARAMETER_OF_FIELD = {
    "c": "C",
    "tolerance": "tol",
    "cache_mb": "cache_size",
    "max_rounds": "max_iter",
    "seed": "random_state",
    "epochs": "max_iter",
    "offset": "rate_offset",
}


def task_of(estimator: Any, kind: TaskType) -> Task:
    fields = {
        name.lower(): getattr(estimator, name)
        for name in ("C", "nu", "epsilon", "multiclass", "positive_share")
        if hasattr(estimator, name)
    }
    if has_hard_margin(estimator) and kind != "nu-svr":
        fields["c"] = HARD_MARGIN
    return _recalled(ModelSpec, ModelSpec.task, type=kind, probability=wants_probability(estimator), **fields)


def has_hard_margin(estimator: Any) -> bool:
    cost = getattr(estimator, "C", None)
    return isinstance(cost, float | np.floating) and bool(cost == math.inf)


def wants_probability(estimator: Any) -> bool:
    wanted = getattr(estimator, "probability", False)
    return wanted != "deprecated" and flag("probability", wanted)  # that is scikit-learn's default


def flag(name: str, value: Any) -> bool:
    if value not in (False, True):
        raise InputError(f"{name}: should be True or False, not {value!r}")
    return bool(value)


def settings_of(estimator: Any) -> Settings:
    """For an estimator with a kernel."""
    if estimator.algorithm in PRIMAL:
        classes = (
            "LinearSVC or LinearSVR" if estimator.algorithm == "linear" else "SGDClassifier or SGDRegressor"
        )
        raise InputError(f"algorithm: for {estimator.algorithm!r}, use kubesvm's {classes}")
    settings = settings_with(
        estimator,
        algorithm=estimator.algorithm,
        projection=estimator.projection,
        chunks=_chunks(estimator.chunks),
        working_set=estimator.working_set,
        entering=estimator.entering,
        shrinking=flag("shrinking", estimator.shrinking),
        cache_mb=estimator.cache_size,
        max_rounds=None if estimator.max_iter == -1 else estimator.max_iter,
    )
    device = _checked(WorkerPool, device=estimator.device).device
    return settings if device == settings.device else replace(settings, device=device)


def settings_with(estimator: Any, **fields: Any) -> Settings:
    """Return the settings that every estimator has, and some more fields of the manifest's solver."""
    seed = getattr(estimator, "random_state", None)
    return _recalled(
        SolverSpec,
        SolverSpec.settings,
        tolerance=getattr(estimator, "tol", None),
        threads=estimator.threads,
        time_limit=estimator.time_limit,
        seed=seed.randint(2**31 - 1) if isinstance(seed, np.random.RandomState) else seed,
        **fields,
    )


def descent_of(estimator: Any, kind: TaskType, losses: dict[str, Loss]) -> tuple[Task, Settings]:
    """For an estimator that trains by `sgd`. `losses` has ours by scikit-learn's names."""
    if not (isinstance(estimator.loss, str) and estimator.loss in losses):
        raise InputError(f"loss: should be one of {', '.join(map(repr, losses))}, not {estimator.loss!r}")
    if not (isinstance(estimator.alpha, int | float | np.number) and 0 <= estimator.alpha < math.inf):
        raise InputError(f"alpha: should be a number from 0 up, not {estimator.alpha!r}")
    spec = _checked(
        SgdSpec,
        epochs=0 if estimator.max_iter is None else estimator.max_iter,
        batch_size=estimator.batch_size,
        rate=estimator.rate,
        offset=estimator.rate_offset,
        average=flag("average", estimator.average),
        landmarks=estimator.landmarks,
    )
    settings = settings_with(estimator, algorithm="sgd", sgd=spec)
    if estimator.tol is not None:
        settings = replace(settings, sgd=replace(settings.sgd, epochs=None))
    bias = None if flag("fit_intercept", estimator.fit_intercept) else 0.0
    return replace(task_of(estimator, kind), loss=losses[estimator.loss], bias=bias), settings


def _chunks(given: Any) -> ChunksSpec | None:
    if given is None:
        return None
    if not isinstance(given, dict) or not set(given) <= set(ChunksSpec.model_fields):
        raise InputError(f"chunks: should be a dict with some of {', '.join(ChunksSpec.model_fields)}")
    return _checked(ChunksSpec, **given)


def limits_of(estimator: Any) -> tuple[int | None, float | None]:
    """Return the threads and the MiB that prediction may use. Either may have been set since the fit."""
    spec = _checked(SolverSpec, threads=estimator.threads, cache_mb=getattr(estimator, "cache_size", None))
    return spec.threads, spec.cache_mb


def kernel_of(estimator: Any, features: int, variance: Callable[[], float]) -> Kernel:
    """For a kernel that has a formula. `variance` gives that of all entries of the samples."""
    gamma, name = estimator.gamma, estimator.kernel
    if name not in _KERNELS:
        raise InputError(
            f"kernel: should be 'linear', 'poly', 'rbf', 'sigmoid', 'precomputed' or a function, not {name!r}"
        )
    if gamma == "auto":
        gamma = 1 / features
    elif gamma == "scale":
        spread = 0.0 if name == "linear" else features * variance()
        if not math.isfinite(spread):
            raise InputError("X is so large that its variance overflows; scale it")
        gamma = 1 / spread if spread else 1.0
    elif not (isinstance(gamma, int | float | np.number) and gamma >= 0):
        raise InputError(f"gamma: should be 'scale', 'auto' or a number from 0 up, not {gamma!r}")
    spec = _checked(
        KernelSpec,
        type="polynomial" if name == "poly" else name,
        gamma=gamma or None,  # a manifest has no use for 0
        degree=estimator.degree,
        coef0=estimator.coef0,
    )
    return Kernel(spec.type, spec.gamma or 0.0, spec.degree, spec.coef0)


def _checked(schema: type[M], **values: Any) -> M:
    return _recalled(schema, _itself, **values)


def _recalled(schema: type[M], use: Callable[[M], T], **values: Any) -> T:
    """Return what `use` makes of the checked values. A new check takes longer than a prediction."""
    try:
        return cast(T, _built(schema, use, **values))
    except TypeError:  # a value has no hash
        return cast(T, _built.__wrapped__(schema, use, **values))


@lru_cache(256, typed=True)
def _built(schema: type[M], use: Callable[[M], Any], **values: Any) -> Any:
    return use(checked_options(schema, plain(values), _PARAMETER_OF_FIELD))


def _itself(spec: M) -> M:
    return spec


def plain(values: dict[str, Any]) -> dict[str, Any]:
    """Turn NumPy's scalars into Python's."""
    return {name: value.item() if isinstance(value, np.generic) else value for name, value in values.items()}
