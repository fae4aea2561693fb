"""A fitted estimator's copy with fewer support vectors."""

import copy
import warnings
from typing import Any

import numpy as np

from kubesvm.arrays import Vector
from kubesvm.errors import InputError
from kubesvm.estimators.inputs import targets
from kubesvm.estimators.parameters import plain, settings_with
from kubesvm.job.reduce_spec import target_of
from kubesvm.learners.judging import Evidence
from kubesvm.learners.reduction import reduce_model


def reduced_copy(estimator: Any, wanted: dict[str, Any], X: Any, y: Any) -> Any:
    target, settings = target_of(plain(wanted), {}), settings_with(estimator)
    if X is None and y is not None:
        raise InputError("y: give X with it")
    evidence = kernel_rows = None
    if X is not None:
        kernel_rows = samples = estimator._samples(X)
        evidence = Evidence(samples, None if y is None else _labels(estimator, y, samples.shape[0]), "X")
    if callable(estimator.kernel):
        kernel_rows = estimator._samples(estimator._training)
    found = reduce_model(estimator._model, target, evidence, settings.threads, settings.seed, kernel_rows)
    if found.shortfall:
        warnings.warn(found.shortfall, UserWarning, stacklevel=3)
    smaller = copy.copy(estimator)
    smaller._model = found.model
    smaller.support_ = estimator.support_[found.kept if len(estimator.support_) else slice(0)]
    smaller._derive()
    return smaller


def _labels(estimator: Any, y: Any, rows: int) -> Vector:
    """A classifier's model knows a class by its place. One that it never saw gets −1."""
    y = targets(y, rows)
    if not hasattr(estimator, "classes_"):
        return np.asarray(y, np.float64)
    places = {label: place for place, label in enumerate(estimator.classes_.tolist())}
    return np.array([places.get(label, -1) for label in y.tolist()], np.float64)
