"""A grid search with the interface of `GridSearchCV`, whose solves share their work."""

import warnings
from dataclasses import replace
from functools import cache
from time import perf_counter
from typing import Any, Self, get_args

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kubesvm.arrays import Array
from kubesvm.data.schema import Scale
from kubesvm.errors import InputError
from kubesvm.estimators.base import BaseSVM
from kubesvm.estimators.candidates import candidates_of, families_of, results_of, varied
from kubesvm.estimators.inputs import targets, variance
from kubesvm.estimators.parameters import flag, kernel_of, settings_of, task_of
from kubesvm.estimators.scaler import Scaler
from kubesvm.estimators.scoring import SCORINGS, scoring_name, truth_for
from kubesvm.estimators.splits import folds_from
from kubesvm.estimators.training import workshop_of
from kubesvm.learners.grid import Cell
from kubesvm.learners.tuning import Scores, Search


def _delegated(name: str) -> Any:
    """Return a method that calls the best estimator's, and exists only if that does."""

    def offered(search: "SVMSearchCV") -> bool:
        if not search.refit:
            raise AttributeError(f"{name} needs refit=True")
        return hasattr(getattr(search, "best_estimator_", search.estimator), name)

    def method(self: "SVMSearchCV", X: Any) -> Any:
        check_is_fitted(self, "best_estimator_")
        return getattr(self.best_estimator_, name)(X)

    method.__name__, method.__doc__ = name, f"Call `{name}` of `best_estimator_`."
    return available_if(offered)(method)


class SVMSearchCV(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Cross-validate an estimator of kubesvm over a grid, and refit the best. It stands in for `GridSearchCV`.

    Parameters
    ----------
    estimator : SVC, NuSVC, SVR, NuSVR or OneClassSVM
    param_grid : dict, list of dicts or None
        The values to try for each parameter. `None` is the grid of the LIBSVM guide.
    cv : int, splitter or iterable of splits
        The test sets must partition the rows. A number of folds keeps the `groups` of `fit` together.
    scoring : str or None
        One of scikit-learn's names. `None` is accuracy, or in regression R².
    scale : {"none", "minmax", "standard"}
        Fitted inside each fold. `best_estimator_` is then a pipeline of the scaling and the estimator.
    refit : bool
        Whether to train `best_estimator_` on all samples.
    """

    def __init__(
        self,
        estimator: BaseSVM,
        param_grid: Any = None,
        *,
        cv: Any = 5,
        scoring: str | None = None,
        scale: Scale = "none",
        refit: bool = True,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.cv = cv
        self.scoring = scoring
        self.scale = scale
        self.refit = refit

    def fit(self, X: Any, y: Any, *, groups: Any = None, sample_weight: Any = None) -> Self:
        """For `OneClassSVM`, `y` is 1 for a normal sample and −1 for an outlier, and is only scored on."""
        if not isinstance(self.estimator, BaseSVM):
            raise InputError(
                "estimator: should be kubesvm's SVC, NuSVC, SVR, NuSVR or OneClassSVM, not "
                f"{type(self.estimator).__module__}.{type(self.estimator).__name__}"
            )
        if self.scale not in get_args(Scale):
            raise InputError(f"scale: should be 'none', 'minmax' or 'standard', not {self.scale!r}")
        base, refit = clone(self.estimator), flag("refit", self.refit)
        scoring, candidates = scoring_name(self.scoring, base._task), candidates_of(base, self.param_grid)
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)

        scores = self._scores(
            [varied(base, x) for x in candidates], candidates, scoring, X, y, groups, sample_weight
        )
        self.best_index_, self.cv_results_ = scores.best, results_of(candidates, scores)
        self.best_params_, self.n_splits_ = candidates[self.best_index_], scores.by_fold.shape[1]
        self.best_score_ = float(self.cv_results_["mean_test_score"][self.best_index_])
        self.scorer_, self.multimetric_ = get_scorer(scoring), False
        _warn_of(scores)
        if refit:
            started, best = perf_counter(), clone(varied(base, self.best_params_))
            if self.scale == "none":
                self.best_estimator_ = best.fit(X, y, sample_weight)
            else:
                scaler = self._scaler(best)
                best.fit(scaler.fit_transform(X), y, sample_weight)
                self.best_estimator_ = Pipeline([("scale", scaler), ("svm", best)])
            self.refit_time_ = perf_counter() - started
        return self

    predict = _delegated("predict")
    predict_proba = _delegated("predict_proba")
    predict_log_proba = _delegated("predict_log_proba")
    decision_function = _delegated("decision_function")
    score_samples = _delegated("score_samples")

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the best estimator's score, by `scoring`."""
        check_is_fitted(self, "best_estimator_", msg="%(name)s should first be fitted, with refit=True")
        return float(self.scorer_(self.best_estimator_, X, y, sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator) if isinstance(self.estimator, BaseSVM) else super().__sklearn_tags__()

    def _scaler(self, estimator: BaseSVM) -> Scaler:
        assert self.scale != "none"
        return Scaler(self.scale, kernel_of(estimator, 1, lambda: 1.0).minds_shift)

    def _scores(
        self,
        variants: list[BaseSVM],
        candidates: list[dict[str, Any]],
        scoring: str,
        X: Any,
        y: Any,
        groups: Any,
        sample_weight: Any,
    ) -> Scores:
        folds, parts, families = None, [], families_of(candidates)
        for family in families:
            first = variants[family[0]]
            samples, given, truth = first._read(X, y, sample_weight)
            if first._task == "one-class":
                truth = replace(truth, targets=_sides(y, len(truth.targets)))
            elif len(truth.labels):
                truth = truth_for(scoring, truth, first.classes_)
            if given and self.scale != "none":
                raise InputError("scale: should be 'none' with a precomputed or callable kernel")
            if folds is None:
                folds = folds_from(self.cv, X, y, groups, truth)
            seen = cache(
                lambda: samples if self.scale == "none" else self._scaler(first).fit_transform(samples)
            )
            spread = cache(lambda: variance(seen()))
            cells = [
                Cell(
                    replace(task_of(x, x._task), probability=False),
                    given or kernel_of(x, seen().shape[1], spread),
                )
                for x in (variants[number] for number in family)
            ]
            metric, macro, _ = SCORINGS[scoring]
            search = Search(cells, folds, truth, metric, self.scale, macro)
            for loss in search.losses[:1]:
                warnings.warn(loss, UserWarning, stacklevel=3)
            with workshop_of(samples, settings_of(first), first.verbose) as workshop:
                parts.append(search.run(workshop))
        for name in "classes_", "n_features_in_", "feature_names_in_":
            if hasattr(first, name):
                setattr(self, name, getattr(first, name))
        order = np.concatenate(families).argsort()
        by_fold, converged = (
            np.concatenate([getattr(part, name) for part in parts])[order]
            for name in ("by_fold", "converged")
        )
        return Scores(metric, by_fold, converged, [])


def _sides(y: Any, rows: int) -> Array:
    if y is None or not np.isin(sides := targets(y, rows), (1, -1)).all():
        raise InputError(
            "y: should be 1 for each normal sample and -1 for each outlier, to score OneClassSVM"
        )
    return sides.astype(np.float64)


def _warn_of(scores: Scores) -> None:
    undefined, count = np.isnan(scores.means), len(scores.converged)
    if undefined.any():
        message = f"{undefined.sum()} of {count} settings have no score, since their nu is infeasible"
        warnings.warn(message, FitFailedWarning, stacklevel=3)
    if unfinished := np.sum(~scores.converged & ~undefined):
        message = f"{unfinished} of {count} settings did not converge, and rank below those that did"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
