"""Marking a model on a job's test data."""

import numpy as np

from kubesvm.arrays import Array, Vector
from kubesvm.data.base import Part
from kubesvm.data.labels import label_text
from kubesvm.data.schema import Schema
from kubesvm.job.report import Score
from kubesvm.job.world import together
from kubesvm.learners.evaluation import Marker
from kubesvm.learners.prediction import Predictor
from kubesvm.learners.verdicts import class_scores, predictions
from kubesvm.model.device import DeviceName
from kubesvm.model.trained import Model
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.route import Route
from kubesvm.telemetry.display import Display

_MOST_CONFUSED = 200  # classes in a confusion matrix


def warn_of_unknown_labels(labels: Vector, classes: Vector, schema: Schema, display: Display) -> None:
    if len(unknown := np.setdiff1d(labels, classes)):
        names = [label_text(schema, label) for label in classes]
        known = " and ".join(names) if len(names) <= 2 else f"{len(names):,} others"
        display.warn(
            f"the test data has the label {label_text(schema, unknown[0])}, but the model predicts {known}"
        )


def mark(
    model: Model, test: Part, comm: Communicator, threads: int, device: DeviceName, cache_mb: float | None
) -> Score | None:
    """Each rank predicts its own part. Only rank 0 gets the score."""
    marker = Marker(model.task, model.labels, float(model.intercepts[0]))

    def verdict(model: Model, values: Array) -> Array:
        return np.column_stack(
            [predictions(model, values), *([] if marker.regression else [class_scores(model, values)])]
        )

    with together(comm):
        found = Predictor(model).apply(verdict, test.data.samples, threads, device, cache_mb)
    route = Route.to_one(comm, Route.to_all(comm, len(found)).received)
    truth, found = route.carry(test.data.labels), route.carry(found)
    if comm.rank:
        return None
    measures = marker.measures(marker.tally(truth, found[:, 0]))
    if marker.regression:
        return Score.of(len(truth), measures)
    score = Score.of(len(truth), measures | {"auc": marker.auc(truth, found[:, 1:])})
    if len(labels := np.union1d(marker.labels, truth)) <= _MOST_CONFUSED:
        cells = labels.searchsorted(truth) * len(labels) + labels.searchsorted(found[:, 0])
        score.labels = [label_text(test.schema, label) for label in labels]
        score.confusion = np.bincount(cells, minlength=len(labels) ** 2).reshape(len(labels), -1).tolist()
    return score
