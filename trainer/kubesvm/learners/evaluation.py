"""How good predictions are. A tally adds up over batches, folds and ranks, and gives the measures."""

import math

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.model.task import REGRESSORS, TaskType


class Marker:
    """Marks a task's predictions. `origin` is near a regression's targets, so that sums keep their digits.

    `labels` are a model's. Of two, the higher is positive; with more, or `macro`, classes count equally.
    """

    def __init__(self, task: TaskType, labels: Vector, origin: float = 0.0, macro: bool = False) -> None:
        self.regression, self._origin, self._macro = task in REGRESSORS, origin, macro
        self.labels = np.array([1.0, -1.0]) if task == "one-class" else labels
        self._order = np.argsort(self.labels)

    def tally(self, truth: Vector, predicted: Vector, weights: Vector | None = None) -> Vector:
        weights = np.ones(len(truth)) if weights is None else weights
        if self.regression:
            errors, y, p = predicted - truth, truth - self._origin, predicted - self._origin
            terms = errors**2, np.abs(errors), y, p, y * y, p * p, y * p
            return np.array([weights.sum(), *((weights * term).sum() for term in terms)])
        actual, said, count = self.classes(truth), self.classes(predicted), len(self.labels)
        parts = (said, weights * (actual == said)), (said, weights), (actual, weights)
        counted = (np.bincount(which, worth, count + 1)[:count] for which, worth in parts)
        return np.concatenate([[weights.sum()], *counted]).astype(np.float64)

    def measures(self, tally: Vector) -> dict[str, float]:
        """One that the data leaves undefined is NaN, except that a share of nothing is 0."""
        rows = float(tally[0]) or math.nan
        if self.regression:
            mse, mae, y, p, yy, pp, yp = (tally[1:] / rows).tolist()
            spread, own = (x - m * m if x - m * m > 1e-14 * x else math.nan for x, m in ((yy, y), (pp, p)))
            correlation = (yp - y * p) ** 2 / spread / own
            return {"mse": mse, "mae": mae, "r2": 1 - mse / spread, "squared-correlation": correlation}
        hits, said, actual = tally[1:].reshape(3, -1)
        counted = self._order[-1:] if len(hits) == 2 and not self._macro else said + actual > 0

        def mean(part: Vector, whole: Vector, among: Array) -> float:
            shares = (part / np.where(whole > 0, whole, 1))[among]
            return float(shares.mean()) if len(shares) else math.nan

        return {
            "correct": float(hits.sum()),
            "accuracy": float(hits.sum()) / rows,
            "balanced-accuracy": mean(hits, actual, actual > 0),
            "precision": mean(hits, said, counted),
            "recall": mean(hits, actual, counted),
            "f1": mean(2 * hits, said + actual, counted),
        }

    def classes(self, labels: Vector) -> Indices:
        """Return each label's place among the model's, or the place after those."""
        places = self._order[np.minimum(self.labels[self._order].searchsorted(labels), len(self.labels) - 1)]
        return np.where(self.labels[places] == labels, places, len(self.labels))

    def auc(self, truth: Vector, scores: Array, weights: Vector | None = None) -> float:
        """Return the mean area under the ROC curve of each class that occurs against the rest."""
        actual, columns = self.classes(truth), self._order[-1:] if len(self.labels) == 2 else self._order
        weights = np.ones(len(truth)) if weights is None else weights
        sides = ((actual == k, scores[:, k]) for k in columns)
        areas = [_area(own, x, weights) for own, x in sides if weights[own].any() and weights[~own].any()]
        return sum(areas) / len(areas) if areas else math.nan


def _area(positive: Array, scores: Vector, weights: Vector) -> float:
    """The chance that a positive sample outscores a negative one. A tie counts half."""
    levels = np.unique(scores, return_inverse=True)[1]
    ones, zeros = (np.bincount(levels, weights * side) for side in (positive, ~positive))
    return float((ones * (zeros.cumsum() - zeros / 2)).sum() / (ones.sum() * zeros.sum()))
