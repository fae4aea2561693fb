"""Learning from batches that may each be too small to choose scales and landmarks from."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from kubesvm.arrays import Matrix, Vector
from kubesvm.learners.sgd.learner import Learner, sample_size

_ENOUGH_FOR_SCALES = 200


class Opening:
    """The first rows of a stream. Each time that they have doubled, learning starts afresh on all of them."""

    def __init__(self) -> None:
        self._batches: list[tuple[Matrix, Vector, Vector]] = []
        self._rows = self._surveyed = 0
        self.over = False
        """Whether the learner has had a large enough sample. No rows are held from then on."""

    def learn(
        self,
        learner: Learner | None,
        begin: Callable[[Matrix, Vector, Vector], Learner],
        batch: tuple[Matrix, Vector, Vector],
    ) -> tuple[Learner, float]:
        """Return the learner that has seen every batch once, and the cost of this one."""
        rows = self._rows + len(batch[1])
        if learner is None or (not self.over and rows >= min(2 * self._surveyed, _enough(learner))):
            learner, self._surveyed = begin(*_joined([*self._batches, batch])), rows
            if self._batches:
                learner.learn(*_joined(self._batches))
            if rows >= _enough(learner):
                self._batches, self.over = [], True
        cost = learner.learn(*batch)
        if not self.over:
            self._batches.append((batch[0].copy(), batch[1].copy(), batch[2].copy()))
            self._rows = rows
        return learner, cost


def _enough(learner: Learner) -> int:
    kernel = learner.kernel
    return _ENOUGH_FOR_SCALES if kernel.type == "linear" else sample_size(kernel, learner.settings) // 2


def _joined(batches: list[tuple[Matrix, Vector, Vector]]) -> tuple[Matrix, Vector, Vector]:
    if len(batches) == 1:
        return batches[0]
    samples, targets, weights = zip(*batches, strict=True)
    listed = any(map(sparse.issparse, samples))
    stacked = sparse.vstack([sparse.csr_array(x) for x in samples], "csr") if listed else np.vstack(samples)
    return stacked, np.concatenate(targets), np.concatenate(weights)
