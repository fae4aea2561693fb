"""The cross-validation behind `SVMSearchCV`."""

import warnings
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from kubesvm.arrays import Indices, Matrix, Vector
from kubesvm.data.schema import Scale
from kubesvm.errors import InputError
from kubesvm.estimators.candidates import families_of, varied
from kubesvm.estimators.inputs import sample_weights, targets, variance
from kubesvm.estimators.kernel_svm import BaseSVM
from kubesvm.estimators.parameters import kernel_of, settings_of, task_of
from kubesvm.estimators.scaler import scaler_for
from kubesvm.estimators.scoring import SCORINGS, truth_for
from kubesvm.estimators.splits import folds_from
from kubesvm.estimators.training import workshop_of
from kubesvm.learners.grid import Cell
from kubesvm.learners.tuning import Scores, Search
from kubesvm.model.kernel import Kernel


@dataclass
class Trial:
    X: Any
    y: Any
    groups: Any
    sample_weight: Any
    cv: Any
    scoring: str
    scale: Scale
    seen: dict[str, Any] = field(default_factory=dict, init=False)
    """The fitted attributes that describe the data."""
    _folds: Indices | None = field(default=None, init=False)

    def scores(self, base: BaseSVM, candidates: list[dict[str, Any]]) -> Scores:
        families = families_of(candidates)
        parts = [self._search([varied(base, candidates[number]) for number in own]) for own in families]
        order = np.concatenate(families).argsort()
        by_fold = np.concatenate([part.by_fold for part in parts])[order]
        return Scores(parts[0].metric, by_fold, np.concatenate([part.converged for part in parts])[order], [])

    def _search(self, family: list[BaseSVM]) -> Scores:
        first = family[0]
        samples, given, truth, _ = first._read(self.X, self.y, self.sample_weight)
        self.seen = {
            name: x for name, x in vars(first).items() if name == "classes_" or name.endswith("_in_")
        }
        rows = len(truth.targets)
        if first._task == "one-class":
            truth = replace(truth, targets=_sides(self.y, rows))
        elif len(truth.labels):
            truth = truth_for(self.scoring, truth, first.classes_)
        if self._folds is None:  # a splitter need not repeat itself
            self._folds = folds_from(self.cv, self.X, self.y, self.groups, truth)
        cells = [
            Cell(replace(task_of(variant, variant._task), probability=False), kernel)
            for variant, kernel in zip(family, self._kernels(family, samples, given), strict=True)
        ]
        metric, macro, _ = SCORINGS[self.scoring]
        worth = None if self.sample_weight is None else sample_weights(self.sample_weight, rows)
        search = Search(cells, self._folds, truth, metric, self.scale, macro, worth)
        if search.losses:
            warnings.warn(search.losses[0], UserWarning, stacklevel=2)
        with workshop_of(samples, settings_of(first), first.verbose) as workshop:
            return search.run(workshop)

    def _kernels(self, family: list[BaseSVM], samples: Matrix, given: Kernel | None) -> list[Kernel]:
        """A gamma of "scale" or "auto" is that of the refit, so that all folds share one kernel."""
        if given:
            if self.scale != "none":
                raise InputError("scale: should be 'none' with a precomputed or callable kernel")
            return [given] * len(family)
        if self.scale != "none" and any(isinstance(variant.gamma, str) for variant in family):
            samples = scaler_for(family[0], self.scale).fit_transform(samples)
        spread = cache(lambda: variance(samples))
        return [kernel_of(variant, samples.shape[1], spread) for variant in family]


def _sides(y: Any, rows: int) -> Vector:
    if y is None or not np.isin(sides := targets(y, rows), (1, -1)).all():
        raise InputError(
            "y: should be 1 for each normal sample and -1 for each outlier, to score OneClassSVM"
        )
    return sides.astype(np.float64)
