"""A committee of trees, with the parameters that it shares with scikit-learn's random forest."""

import math
import warnings
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from kubesvm.arrays import Array
from kubesvm.errors import InputError
from kubesvm.estimators.base import BaseModel
from kubesvm.estimators.classes import Classifying
from kubesvm.estimators.inputs import sample_weights
from kubesvm.estimators.parameters import flag, plain, settings_with
from kubesvm.estimators.training import workshop_of
from kubesvm.job.checks import checked_options
from kubesvm.job.trees_spec import TreesSpec
from kubesvm.learners.calibration import probabilities
from kubesvm.learners.trees.fitting import fit
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import Task

_PARAMETER_OF_FIELD = {
    "members": "n_estimators",
    "leaf_size": "min_samples_leaf",
    "split_features": "max_features",
}


@dataclass(eq=False, repr=False)
class TreeCommittee(Classifying, BaseModel):
    """Gain-ratio trees that vote.

    Parameters
    ----------
    n_estimators : int
        The members.
    max_depth : int or None
        Most splits from a root to a leaf.
    min_samples_leaf : int
        Fewest rows in a leaf.
    max_features : "sqrt", "log2", int, float or None
        Features that are tried for a split. A float is a share of them, and None is all.
    bootstrap : bool
        Whether each tree has its own random sample of the rows.
    class_weight : dict, "balanced" or None
        A factor on the weights of each class's rows.
    random_state : int, RandomState or None
        None is the seed 0. A seed gives the same trees on any number of threads.
    threads : int or None
        Threads for training and prediction. By default, one for each core.
    time_limit : float or None
        Seconds after which no more trees are begun.

    Attributes
    ----------
    n_estimators_, n_leaves_ : int
        The members that were grown, and the leaves of them all.
    """

    _task = "tree-committee"

    n_estimators: int = 100
    _: KW_ONLY
    max_depth: int | None = None
    min_samples_leaf: int = 1
    max_features: str | int | float | None = "sqrt"
    bootstrap: bool = True
    class_weight: dict[Any, float] | str | None = None
    random_state: int | np.random.RandomState | None = None
    threads: int | None = None
    time_limit: float | None = None
    verbose: int = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on dense or sparse `X`, which needs no scaling."""
        settings = settings_with(self)
        self._forget()
        self._require_targets(y)
        samples = self._checked(X, reset=True)
        task = self._posed(samples.shape[1])
        truth = self._truth(y, sample_weights(sample_weight, samples.shape[0]))
        with workshop_of(samples, settings, bool(self.verbose)) as workshop:
            fitted = fit(task, Kernel("linear"), truth, workshop)
        self._model, self.n_estimators_, self.n_leaves_ = fitted.model, fitted.rounds, fitted.facts["leaves"]
        self._derive()
        if not fitted.model.converged:
            message = f"time_limit allowed only {self.n_estimators_} of the {self.n_estimators} trees."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def predict_proba(self, X: Any) -> Array:
        """Return each class's share of the votes."""
        return self._apply(probabilities, X)

    def _posed(self, features: int) -> Task:
        fields = {
            "members": self.n_estimators,
            "max_depth": self.max_depth,
            "leaf_size": self.min_samples_leaf,
            "split_features": _split_features(self.max_features, features),
            "bootstrap": flag("bootstrap", self.bootstrap),
        }
        return Task(
            "tree-committee", trees=checked_options(TreesSpec, plain(fields), _PARAMETER_OF_FIELD).trees()
        )


def _split_features(given: Any, features: int) -> int | None:
    named = {"sqrt": None, "log2": max(1, int(math.log2(features))), None: features}
    if isinstance(given, str | None) and given in named:
        return named[given]
    if isinstance(given, Integral):
        return int(given)
    if isinstance(given, float | np.floating) and 0 < given <= 1:
        return max(1, int(given * features))
    raise InputError(f"max_features: should be 'sqrt', 'log2', a count, a share or None, not {given!r}")
