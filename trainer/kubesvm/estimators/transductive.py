"""A classifier that also learns from samples with no label."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score

from kubesvm.arrays import Array, Vector
from kubesvm.errors import InputError
from kubesvm.estimators.classes import Classifying
from kubesvm.estimators.inputs import sample_weights, targets
from kubesvm.estimators.kernel_svm import BaseSVM
from kubesvm.learners.fitting import Fit
from kubesvm.learners.questions import UNLABELLED, Truth, check_two_classes


@dataclass(kw_only=True, eq=False, repr=False)
class TransductiveSVC(Classifying, BaseSVM):
    """Two-class C-SVC that guesses the missing labels, and keeps its boundary clear of those samples too.

    See `BaseSVM` for the parameters that `SVC` also has.

    Parameters
    ----------
    unlabelled : label
        What `y` holds where the class is not known. scikit-learn's semi-supervised estimators use -1.
    positive_share : float or None
        The share of those samples that are given `classes_[1]`. By default, its share of the others.

    Attributes
    ----------
    transduction_ : array
        Each training sample's label, given or guessed.
    n_switches_ : int
        How many pairs of guesses were exchanged.
    """

    _task = "transductive"
    class_weight = None

    C: float = 1.0
    unlabelled: Any = 0
    positive_share: float | None = None

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the samples that have a label."""
        said = self.predict(X)
        y, known = self._known(y, len(said))
        if not known.any():
            raise InputError(f"y: every label is {self.unlabelled!r}, so there is nothing to score")
        weights = sample_weights(sample_weight, len(said))[known]
        return float(accuracy_score(np.array(y[known].tolist()), said[known], sample_weight=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _known(self, y: Any, rows: int) -> tuple[Array, Array]:
        y, mark = targets(y, rows), self.unlabelled
        if np.ndim(mark):
            raise InputError(f"unlabelled: should be one label, not {mark!r}")
        # NumPy turns a list of words and numbers into words.
        return y, y != (str(mark) if y.dtype.kind == "U" else mark)

    def _truth(self, y: Any, weights: Vector, known: Any = None) -> Truth:
        y, labelled = self._known(y, len(weights))
        given = np.array(y[labelled].tolist()) if y.dtype == object else y[labelled]
        if len(found := np.unique(given)) < 2:
            check_two_classes([str(label) for label in found], "y", repr(self.unlabelled))
        truth = super()._truth(given, weights[labelled])
        if len(found) > 2:
            raise InputError(f"Only binary classification is supported, and y has {len(found):,} classes")
        if labelled.all():
            message = f"y has no label {self.unlabelled!r}, so this is an ordinary SVC; see `unlabelled`"
            warnings.warn(message, UserWarning, stacklevel=5)
        codes = np.full(len(y), UNLABELLED)
        codes[labelled] = truth.targets
        return replace(truth, targets=codes, weights=weights)

    def _keep(self, fitted: Fit) -> None:
        self.transduction_ = self.classes_[fitted.guesses]
        self.n_switches_ = fitted.facts["transduction"]["switches"]
