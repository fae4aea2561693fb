"""Scoring a model whose file does not name its task. The data's labels say which score makes sense."""

import numpy as np

from kubesvm.arrays import Vector
from kubesvm.job.report import Score
from kubesvm.model.trained import Model

NOTE = (
    "SVMlight's models do not name their task, so this one gives its decision values. "
    "To say what it is, give --type c-svc, epsilon-svr or ranking."
)


class Signs:
    """Counts the decision values that have their label's sign."""

    def __init__(self, model: Model) -> None:
        self._may_rank = not model.intercepts.any()
        self._counts, self._right, self._others = np.zeros(3, np.int64), 0, False

    def add(self, labels: Vector, values: Vector) -> None:
        counts = np.array([np.count_nonzero(labels == label) for label in (-1, 0, 1)])
        self._counts, self._others = self._counts + counts, self._others or counts.sum() < len(labels)
        self._right += int(np.count_nonzero(labels == np.where(values > 0, 1, -1)))

    def lines(self, as_regression: list[str]) -> list[str]:
        """A 0 among labels of 1 and −1 is no label. With no −1 it could be a class or a grade."""
        if self._others:
            return [] if self._may_rank else as_regression
        negative, zero, positive = self._counts.tolist()
        if not (rows := negative + positive) or (zero and not negative):
            return []
        return [str(Score(rows=rows, correct=self._right, accuracy=self._right / rows))]
