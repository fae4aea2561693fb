"""Learning an order from the labels within each query."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from kubesvm.arrays import Vector
from kubesvm.errors import InputError
from kubesvm.estimators.amounts import amounts_of
from kubesvm.estimators.inputs import group_codes
from kubesvm.estimators.kernel_svm import BaseSVM
from kubesvm.estimators.parameters import task_of
from kubesvm.learners.questions import Truth
from kubesvm.learners.ranking.measures import measures
from kubesvm.learners.verdicts import predictions
from kubesvm.model.task import Loss

_LOSSES: dict[str, Loss] = {
    "hinge": "hinge",
    "squared_hinge": "squared-hinge",
    "squared-hinge": "squared-hinge",
}


@dataclass(kw_only=True, eq=False, repr=False)
class RankSVM(BaseSVM):
    """Scores samples so that, within a query, those with higher labels come first.

    See `BaseSVM` for the parameters that `SVC` also has. It trains on the CPU, by its own algorithms.

    Parameters
    ----------
    C : float
        The cost of each pair's loss.
    loss : {"hinge", "squared_hinge"}
        The second needs the linear kernel.
    """

    _task = "ranking"

    C: float = 1.0
    loss: str = "hinge"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, qid: Any = None) -> Self:
        """With no `qid`, all samples are one query. A pair's weight is the product of its samples'."""
        if not (isinstance(self.loss, str) and self.loss in _LOSSES):
            raise InputError(f"loss: should be 'hinge' or 'squared_hinge', not {self.loss!r}")
        if self.algorithm != "auto" or self.device == "cuda":
            raise InputError("RankSVM has its own algorithms, on the CPU; leave algorithm and device out")
        return self._fit(
            replace(task_of(self, self._task), loss=_LOSSES[self.loss]), X, y, sample_weight, qid
        )

    def predict(self, X: Any) -> Vector:
        """Return each sample's score. Only their order within a query has a meaning."""
        return self._apply(predictions, X)

    def measure(self, X: Any, y: Any, *, qid: Any = None) -> dict[str, Any]:
        """Return queries, pairs, swapped_pairs, swapped_share, ndcg and ndcg_at, where they are defined."""
        scores = self.predict(X)
        return measures(amounts_of(y, len(scores)), scores, group_codes(qid, len(scores)))

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, qid: Any = None) -> float:
        """Return the share of the comparable pairs that are in order, or NaN if there are none."""
        if sample_weight is not None:  # a Pipeline passes it even when it is None
            raise InputError("sample_weight: a ranking's score counts every pair equally")
        return 1 - float(self.measure(X, y, qid=qid).get("swapped_share", np.nan))

    def reduced(self, *_: Any, **__: Any) -> Self:
        raise InputError("a ranking model cannot be reduced")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _derive(self) -> None:
        if sparse.issparse(self._model.vectors) and not self._container:  # the weights of dense samples
            self._model = replace(self._model, vectors=self._model.vectors.toarray())
        super()._derive()

    def _truth(self, y: Any, weights: Vector) -> Truth:
        return Truth(amounts_of(y, len(weights)), weights)
