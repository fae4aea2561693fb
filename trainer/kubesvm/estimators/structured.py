"""Structured output: many classes at once, the tags of sequences, or a structure of the user's own."""

import warnings
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, Self, get_args

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kubesvm.arrays import Array
from kubesvm.errors import InputError
from kubesvm.estimators.base import BaseModel
from kubesvm.estimators.classes import Classifying
from kubesvm.estimators.inputs import group_codes, sample_weights
from kubesvm.estimators.parameters import settings_with, task_of
from kubesvm.estimators.training import ended_early, workshop_of
from kubesvm.learners.prediction import unchanged
from kubesvm.learners.structured.cutting import train
from kubesvm.learners.structured.fitting import fit
from kubesvm.learners.structured.protocol import Examples, Structure
from kubesvm.learners.structured.tagging import in_context, sequences_of
from kubesvm.learners.verdicts import winners
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import BuiltIn
from kubesvm.solver.solution import ENDINGS


@dataclass(eq=False, repr=False)
class StructuredSVM(Classifying, BaseModel):
    """Minimises ½‖w‖² + C Σ slack by cutting planes. It is linear, and has no intercept.

    Parameters
    ----------
    structure : "multiclass", "sequence" or a `Structure`
        With "sequence", each method needs the rows' `qid`. With an object, `X` and `y` are lists of anything.
    tol : float
        The duality gap at which to stop, as a share of the objective; for "multiclass", in percent.
    max_iter : int
        Most rounds, each of which searches every example once. −1 allows 10,000.
    threads : int or None
        Threads for training and prediction.
    time_limit : float or None
        Most seconds of training.

    Attributes
    ----------
    coef_ : ndarray
        Each class's weight on each feature, or with two classes the second's less the first's. With a
        `Structure`, it is w.
    transitions_ : ndarray
        With "sequence", what it gains when the row's class is followed by the column's.
    objective_ : float
    """

    _task = "structured"
    _derived = *BaseModel._derived, "coef_"
    class_weight = None

    structure: str | Structure = "multiclass"
    _: KW_ONLY
    C: float = 1.0
    tol: float = 1e-3
    max_iter: int = -1
    verbose: int = 0
    random_state: int | np.random.RandomState | None = None
    threads: int | None = None
    time_limit: float | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, qid: Any = None) -> Self:
        """A sample's weight multiplies its slack. A sequence has the mean weight of its rows."""
        structure, task = self.structure, task_of(self, "structured")
        settings = settings_with(self, max_rounds=None if self.max_iter == -1 else self.max_iter)
        self._forget()
        self.__dict__.pop("_own", None)
        self._require_targets(y)
        if isinstance(structure, Structure):
            X, y = _paired(X, y)
            examples = Examples(structure, X, y, task.c * sample_weights(sample_weight, len(y)))
            with workshop_of(np.zeros((len(y), 1)), settings, bool(self.verbose)) as workshop:
                weights, outcome = train(examples, workshop)
            self._own = structure, weights[: examples.size]
            self.objective_, self.n_iter_ = outcome.objective, int(outcome.rounds)
            ending, gap = ENDINGS[int(outcome.ending)], outcome.gap
        elif isinstance(structure, str) and structure in get_args(BuiltIn):
            samples = self._checked(X, reset=True)
            truth = self._truth(y, sample_weights(sample_weight, samples.shape[0]))
            task = replace(task, structure=structure)  # type: ignore[arg-type]
            truth = replace(truth, groups=group_codes(qid, samples.shape[0]))
            with workshop_of(samples, settings, bool(self.verbose)) as workshop:
                fitted = fit(task, Kernel("linear"), truth, workshop)
            self._model, self.objective_, self.n_iter_ = fitted.model, fitted.objective, fitted.rounds
            ending, gap = fitted.ending, fitted.gap
        else:
            raise InputError(
                "structure: should be 'multiclass', 'sequence', or an object with the methods "
                f"joint_features, loss, most_violated and predict, not {structure!r}"
            )
        self._derive()
        if ending != "converged":
            warnings.warn(ended_early(ending, gap, self.max_iter), ConvergenceWarning, stacklevel=2)
        return self

    def predict(self, X: Any, qid: Any = None) -> Any:
        """Return each row's class or, with a `Structure`, a list of outputs."""
        if hasattr(self, "_own"):
            return [self._own[0].predict(x, self.coef_) for x in _listed(X)]
        values = self._values(X, qid)
        return self.classes_[winners(self._model, values)]

    @available_if(lambda self: isinstance(self.structure, str))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any, qid: Any = None) -> Array:
        """As a classifier's. In a sequence, it counts the transitions from and to the best neighbours."""
        values = self._values(X, qid)
        return -values[:, 0] if len(self.classes_) == 2 else values

    def score(self, X: Any, y: Any, sample_weight: Any = None, qid: Any = None) -> float:
        """Return the share of rows that are right or, with a `Structure`, minus the mean loss."""
        if not hasattr(self, "_own"):
            return float(accuracy_score(y, self.predict(X, qid), sample_weight=sample_weight))
        X, y = _paired(X, y)
        return -float(np.average([*map(self._own[0].loss, y, self.predict(X))], weights=sample_weight))

    @cached_property
    def coef_(self) -> Array:
        check_is_fitted(self)
        own = hasattr(self, "_own")
        weights: Array = self._own[1].view() if own else (self._sign * self._model.vectors).toarray()
        weights.flags.writeable = False
        return weights

    @property
    def transitions_(self) -> Array:
        if not (hasattr(self, "_model") and self._model.transitions):
            raise AttributeError("only a model that was fitted to sequences has transitions_")
        return self._model.transitions.scores

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_own") or super().__sklearn_is_fitted__()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if not isinstance(self.structure, str):  # folds cannot be stratified by outputs of any kind
            tags.estimator_type = tags.classifier_tags = None
        return tags

    def _derive(self) -> None:
        if hasattr(self, "_model"):
            super()._derive()

    def _values(self, X: Any, qid: Any) -> Array:
        values = self._apply(unchanged, X)
        if not (transitions := self._model.transitions):
            return values
        return in_context(values, transitions.scores, sequences_of(group_codes(qid, values.shape[0]), "X"))


def _listed(given: Any) -> list[Any]:
    """A table or a sparse matrix is a list of its rows."""
    given = given.to_numpy() if hasattr(given, "to_numpy") else given
    return list(given.tocsr() if sparse.issparse(given) else given)


def _paired(X: Any, y: Any) -> tuple[list[Any], list[Any]]:
    X, y = _listed(X), _listed(y)
    if len(X) != len(y) or not y:
        raise InputError(f"X and y should have as many examples, and at least one, not {len(X)} and {len(y)}")
    return X, y
