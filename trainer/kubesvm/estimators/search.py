"""A grid search with the interface of `GridSearchCV`, whose solves share their work."""

import warnings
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

from kubesvm.data.schema import Scale
from kubesvm.errors import InputError
from kubesvm.estimators.candidates import candidates_of, results_of, varied
from kubesvm.estimators.kernel_svm import BaseSVM
from kubesvm.estimators.parameters import flag
from kubesvm.estimators.scaler import scaler_for
from kubesvm.estimators.scoring import scoring_name
from kubesvm.estimators.trial import Trial
from kubesvm.learners.tuning import Scores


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
    """Cross-validate an estimator of kubesvm over a grid and refit the best, as `GridSearchCV` does.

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

        trial = Trial(X, y, groups, sample_weight, self.cv, scoring, self.scale)
        scores = trial.scores(base, candidates)
        self.__dict__.update(trial.seen)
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
                scaler = scaler_for(best, self.scale)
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


def _warn_of(scores: Scores) -> None:
    undefined, count = np.isnan(scores.means), len(scores.converged)
    if undefined.any():
        message = f"{undefined.sum()} of {count} settings have no score, since their nu is infeasible"
        warnings.warn(message, FitFailedWarning, stacklevel=3)
    if unfinished := np.sum(~scores.converged & ~undefined):
        message = f"{unfinished} of {count} settings did not converge, and rank below those that did"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
