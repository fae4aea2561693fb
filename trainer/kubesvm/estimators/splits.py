"""scikit-learn's splitters, as the folds of a search."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from kubesvm.arrays import Indices
from kubesvm.errors import InputError
from kubesvm.estimators.inputs import targets
from kubesvm.learners.folds import folds_of
from kubesvm.learners.questions import Truth


def folds_from(cv: Any, X: Any, y: Any, groups: Any, truth: Truth) -> Indices:
    """Return each row's fold. A number of folds without groups gives those of `GridSearchCV`."""
    splitter, rows = check_cv(cv, y, classifier=len(truth.labels) > 0), len(truth.targets)
    if groups is not None and (cv is None or isinstance(cv, Integral)):
        return folds_of(truth, targets(groups, rows, "groups"), splitter.get_n_splits(), seed=0)
    folds, numbers = np.full(rows, -1), np.arange(rows)
    for fold, split in enumerate(splitter.split(X, y, groups)):
        train, test = (numbers[np.asarray(part)] if len(part) else numbers[:0] for part in split)
        if not (len(train) and len(test)):
            raise _refusal(f"split {fold} has an empty side")
        if (folds[test] >= 0).any():
            raise _refusal(f"split {fold} tests rows that an earlier one does")
        if not np.array_equal(np.sort(np.concatenate([train, test])), numbers):
            raise _refusal(f"split {fold} does not train on exactly the rows that it does not test")
        folds[test] = fold
    if (folds < 0).any():
        raise _refusal(f"no split tests row {folds.argmin()}")
    return folds


def _refusal(cause: str) -> InputError:
    return InputError(f"cv: {cause}. The test sets must partition the rows; otherwise use GridSearchCV.")
