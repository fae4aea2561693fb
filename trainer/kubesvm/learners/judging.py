"""What a smaller model loses beside the full one."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kubesvm.arrays import Indices, Matrix, Vector
from kubesvm.backends.base import Device
from kubesvm.errors import InputError
from kubesvm.learners.prediction import Predictor
from kubesvm.learners.verdicts import predictions
from kubesvm.model.task import REGRESSORS
from kubesvm.model.trained import Model

_MOST_ROWS = 50_000


class Evidence(NamedTuple):
    samples: Matrix
    labels: Vector | None = None
    name: str = "the data"


def judged_rows(count: int, seed: int) -> Indices:
    """Return the rows that measure a loss, ascending."""
    return np.sort(np.random.default_rng(seed).choice(count, min(count, _MOST_ROWS), replace=False))


class Judge:
    """Measures in points of accuracy, or in hundredths of R².

    Without labels, and for one class, the full model's predictions stand for the truth. Without samples, its
    support vectors do, which are the samples that are hardest to get right.
    """

    def __init__(self, model: Model, evidence: Evidence | None, device: Device, seed: int) -> None:
        if evidence is None and model.task == "one-class":
            raise InputError(
                "a one-class model's support vectors say nothing of the inside of its boundary; give data to "
                "measure the loss on, or ask for a count or a share"
            )
        self._scaled, self._device, self._regresses = evidence is None, device, model.task in REGRESSORS
        samples, labels, name = evidence or Evidence(model.vectors, None, "the model's support vectors")
        rows = judged_rows(samples.shape[0], seed)
        self._samples = samples if len(rows) == samples.shape[0] else samples[rows]
        self._full = self._truth = self._predict(model)
        measure = "R² against the full model" if self._regresses else "agreement with the full model"
        if labels is not None and model.task != "one-class":
            self._truth, measure = labels[rows], "R²" if self._regresses else "accuracy"
            if not (np.ptp(self._truth) if self._regresses else np.isin(self._truth, model.labels).any()):
                fault = "are all equal" if self._regresses else "are none of the model's"
                raise InputError(f"the labels of {name} {fault}, so they cannot measure a loss")
        self.basis = f"{measure} on {len(rows):,} rows of {name}"

    def loss(self, smaller: Model) -> float:
        """One class's gain does not pay for another's loss, or a rare class could be traded away."""
        truth, said = self._truth, self._predict(smaller)
        if self._regresses:
            added = float(np.mean((said - truth) ** 2 - (self._full - truth) ** 2))
            return 100 * max(0.0, added) / max(float(truth.var()), 1e-300)
        classes = np.unique(truth, return_inverse=True)[1]
        lost = np.bincount(classes, self._full == truth) - np.bincount(classes, said == truth)
        return 100 * float(np.maximum(lost, 0).sum()) / len(truth)

    def _predict(self, model: Model) -> Vector:
        model = replace(model, scaling=None) if self._scaled else model
        return Predictor(model).apply(predictions, self._samples, device=self._device)
