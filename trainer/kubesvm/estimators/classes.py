"""What the classifiers share."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from kubesvm.arrays import Array, Vector
from kubesvm.errors import InputError
from kubesvm.estimators.inputs import targets
from kubesvm.learners.prediction import unchanged
from kubesvm.learners.questions import Truth, check_classes
from kubesvm.learners.verdicts import winners
from kubesvm.model.task import WEIGHTED


def _distinct(labels: Array) -> Array:
    if labels.dtype.kind not in "biuUf":
        check_classification_targets(labels)
    classes = np.unique(labels[:: len(labels) // 64 + 1])
    if len(classes) != 2 or not ((labels == classes[0]) | (labels == classes[1])).all():
        ordered = np.sort(labels, axis=None)
        classes = np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])
    if labels.dtype.kind == "f" and (classes % 1).any():
        check_classification_targets(labels)
    return classes


class Classifying(ClassifierMixin):  # type: ignore[misc]
    """For a `BaseModel` with the parameter `class_weight`."""

    def decision_function(self, X: Any) -> Array:
        """Return a column for each class. With two there is one score, positive for `classes_[1]`."""
        values: Array = self._apply(unchanged, X)
        return -values[:, 0] if len(self.classes_) == 2 else values

    def predict(self, X: Any) -> Array:
        places = self._apply(winners, X)
        labels: Array = self.classes_[places]
        return labels

    def _truth(self, y: Any, weights: Vector, known: Any = None) -> Truth:
        """Set `classes_` and `class_weight_`. The classes are those in `y`, unless they are `known`."""
        y = targets(y, len(weights))
        classes = _distinct(y if known is None else np.ravel(known))
        if known is not None and len(strange := y[~np.isin(y, classes)]):
            raise InputError(f"y: has the label {strange[0]}, which is not among the classes given at first")
        codes = (y == classes[1]).view(np.int8) if len(classes) == 2 else classes.searchsorted(y)
        names = [str(label) for label in classes]
        check_classes(names, len(classes), "y")
        self.classes_, self.class_weight_ = classes, np.ones(len(classes))
        if self.class_weight is not None:
            self.class_weight_ = compute_class_weight(self.class_weight, classes=classes, y=y)
            if not (self.class_weight_ >= 0).all():
                raise InputError("class_weight: should not be negative")
            if self._task in WEIGHTED:
                weights = weights * self.class_weight_[codes]
        return Truth(codes.astype(np.float64), weights, np.arange(len(classes), dtype=np.float64), names)
