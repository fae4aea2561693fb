"""The settings that `SVMSearchCV` tries, and its table of them."""

import copy
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid

from kubesvm.errors import InputError
from kubesvm.estimators.kernel_svm import BaseSVM
from kubesvm.estimators.parameters import kernel_of
from kubesvm.learners.grid import Cell, axes_of
from kubesvm.learners.tuning import Scores
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import LOSSES, MAX_CELLS, Task

_OF_CELL = "C", "nu", "epsilon", "gamma", "degree", "coef0"


def candidates_of(estimator: BaseSVM, grid: Any) -> list[dict[str, Any]]:
    """They are in the order of `GridSearchCV`. With no `grid`, they are those of the LIBSVM guide."""
    if grid is None:
        given = callable(estimator.kernel) or estimator.kernel == "precomputed"
        kernel = Kernel("precomputed") if given else kernel_of(estimator, 1, lambda: 1.0)
        axes = axes_of(Cell(Task(estimator._task), kernel), {})
        grid = {"C" if name == "c" else name: values for name, values in axes.items()}
    candidates, known = ParameterGrid(grid), estimator.get_params(deep=False)
    if not 0 < len(candidates) <= MAX_CELLS:
        raise InputError(f"param_grid: should have from 1 to {MAX_CELLS:,} cells, not {len(candidates):,}")
    if unknown := [name for part in candidates.param_grid for name in part if name not in known]:
        raise InputError(f"param_grid: {type(estimator).__name__} has no parameter {unknown[0]!r}")
    return list(candidates)


def families_of(candidates: Sequence[dict[str, Any]]) -> list[list[int]]:
    """Group those that differ only in the numbers of a cell, since one search can take them."""
    families = defaultdict(list)
    for number, candidate in enumerate(candidates):
        families[tuple((name, repr(x)) for name, x in candidate.items() if name not in _OF_CELL)].append(
            number
        )
    return list(families.values())


def varied(estimator: BaseSVM, candidate: dict[str, Any]) -> BaseSVM:
    """The estimator is not fitted. This is far quicker than `clone` and `set_params`."""
    variant = copy.copy(estimator)
    variant.__dict__.update(candidate)
    return variant


def results_of(candidates: list[dict[str, Any]], scores: Scores) -> dict[str, Any]:
    """Return `cv_results_`, in which higher is always better."""
    sign, order = -1 if scores.metric in LOSSES else 1, scores.order
    results: dict[str, Any] = {}
    for name in dict.fromkeys(name for candidate in candidates for name in candidate):
        values = [candidate[name] for candidate in candidates if name in candidate]
        numeric = all(isinstance(value, int | float | np.number) for value in values)
        column = np.ma.MaskedArray(
            np.zeros(len(candidates), np.array(values).dtype if numeric else object), True
        )
        for number, candidate in enumerate(candidates):
            if name in candidate:
                column[number] = candidate[name]
        results[f"param_{name}"] = column
    results["params"] = candidates
    results |= {f"split{fold}_test_score": sign * own for fold, own in enumerate(scores.by_fold.T)}

    standing = np.column_stack([np.nan_to_num(scores.means.round(12), nan=np.inf), scores.converged])[order]
    worse = np.append(True, (standing[1:] != standing[:-1]).any(axis=1))
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.maximum.accumulate(worse * np.arange(1, len(order) + 1))
    return results | {
        "mean_test_score": sign * scores.means,
        "std_test_score": scores.spreads,
        "rank_test_score": ranks,
        "converged": scores.converged,
    }
