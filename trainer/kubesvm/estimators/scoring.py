"""scikit-learn's names for the metrics of a search."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kubesvm.arrays import Array
from kubesvm.errors import InputError
from kubesvm.learners.questions import Truth
from kubesvm.model.task import CLASSIFIERS, REGRESSION_METRICS, REGRESSORS, Metric, TaskType


class Scoring(NamedTuple):
    metric: Metric
    macro: bool = False
    """Whether each of two classes counts, as each of more does."""
    binary: bool = False


SCORINGS = {
    "accuracy": Scoring("accuracy"),
    "balanced_accuracy": Scoring("balanced-accuracy"),
    "f1": Scoring("f1", binary=True),
    "f1_macro": Scoring("f1", macro=True),
    "precision": Scoring("precision", binary=True),
    "precision_macro": Scoring("precision", macro=True),
    "recall": Scoring("recall", binary=True),
    "recall_macro": Scoring("recall", macro=True),
    "roc_auc": Scoring("auc", binary=True),
    "neg_mean_squared_error": Scoring("mse"),
    "neg_mean_absolute_error": Scoring("mae"),
    "r2": Scoring("r2"),
}


def scoring_name(given: Any, task: TaskType) -> str:
    """With none `given`, it is that of the estimator's `score`."""
    if given is None and task != "one-class":
        return "accuracy" if task in CLASSIFIERS else "r2"
    names = [name for name, x in SCORINGS.items() if (x.metric in REGRESSION_METRICS) == (task in REGRESSORS)]
    if given not in names:
        raise InputError(
            f"scoring: should be one of {', '.join(names)}, not {given!r}. For others, use GridSearchCV."
        )
    return str(given)


def truth_for(name: str, truth: Truth, classes: Array) -> Truth:
    """Of two classes the higher label is the positive one to the search, and 1 is to scikit-learn."""
    if not SCORINGS[name].binary:
        return truth
    if len(classes) > 2:
        other = "balanced_accuracy" if name == "roc_auc" else f"{name}_macro"
        raise InputError(f"scoring: {name} is for two classes, and y has {len(classes)}; use {other}")
    if name == "roc_auc":
        return truth
    positive = np.array([label == 1 for label in classes.tolist()], np.float64)
    if not positive.any():
        raise InputError(
            f"scoring: {name} is that of the class 1, which y lacks; use {name}_macro, or relabel"
        )
    return replace(truth, labels=positive)
