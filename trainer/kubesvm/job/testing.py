"""Marking a model on a job's test data."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from kubesvm.arrays import Vector
from kubesvm.data.base import Part
from kubesvm.data.labels import label_text
from kubesvm.data.peers import Peers
from kubesvm.data.schema import Schema
from kubesvm.data.svmlight import Dataset
from kubesvm.data.unlabelled import has_label
from kubesvm.job.ranking import Ranked
from kubesvm.job.report import Score
from kubesvm.job.world import together
from kubesvm.learners.evaluation import Marker
from kubesvm.learners.prediction import Predictor
from kubesvm.learners.structured.tagging import sequences_of
from kubesvm.learners.verdicts import class_scores, predictions
from kubesvm.model.device import DeviceName
from kubesvm.model.task import REGRESSORS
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


def with_whole_groups(test: Part, comm: Communicator) -> Part:
    """Move rows so that each group is on one rank, in the data's order. Every rank must call this."""
    data = test.data
    if data.groups is None or comm.size == 1:
        return test
    homes = np.unique(comm.concatenate(np.unique(data.groups))).searchsorted(data.groups) % comm.size
    leaving = np.argsort(homes, kind="stable")
    route = Route.to_each(comm, homes[leaving])
    rows = route.carry(test.rows[leaving])
    order = np.argsort(rows)
    labels, groups = (route.carry(values[leaving])[order] for values in (data.labels, data.groups))
    samples = route.carry_matrix(data.samples[leaving])[order]
    return replace(test, data=Dataset(samples, labels, data.first_index, groups=groups), rows=rows[order])


def labelled_part(test: Part, peers: Peers, display: Display) -> Part | None:
    """Return what a transductive model is scored on, if there is any. Every rank must call this."""
    data, kept = test.data, np.flatnonzero(has_label(test.data.labels, test.schema))
    if not np.concatenate(peers.gather(np.array([len(kept)]))[0]).any():
        display.warn("every row of the test data is unlabelled, so the model is not scored")
        return None
    labelled = Dataset(data.samples[kept], data.labels[kept], data.first_index)
    return replace(test, data=labelled, rows=test.rows[kept])


def with_whole_sequences(test: Part, comm: Communicator) -> Part:
    """As `with_whole_groups`, but refuse now what a tagger could not be marked on."""
    if (groups := test.data.groups) is not None:
        groups = comm.concatenate(groups)[np.argsort(comm.concatenate(test.rows))]
    with together(comm):
        sequences_of(groups, "the test data")
    return with_whole_groups(test, comm)


def mark(
    model: Model, test: Part, comm: Communicator, threads: int, device: DeviceName, cache_mb: float | None
) -> Score | None:
    """Each rank predicts its own part. Only rank 0 gets the score."""
    if model.task == "ranking":
        ranked, data = Ranked(), test.data
        with together(comm):
            scores = Predictor(model).apply(predictions, data.samples, threads, device, cache_mb)
        ranked.add(data.labels, scores, data.groups)
        return ranked.score(comm)
    labels = np.empty(0) if model.task in REGRESSORS else comm.concatenate(np.unique(test.data.labels))
    return mark_batches(model, [test.data], labels, test.schema, comm, (threads, device, cache_mb))


def mark_batches(
    model: Model,
    batches: Iterable[Dataset],
    labels: Vector,
    schema: Schema,
    comm: Communicator,
    means: tuple[int, DeviceName, float | None],
    ranked: float = 1.0,
) -> Score | None:
    """As `mark`. `labels` are the whole test data's, and the AUC is that of the part `ranked` of its rows."""
    marker, predictor = Marker(model.task, model.labels, float(model.intercepts[0])), Predictor(model)
    labels, rng = np.union1d(marker.labels, labels), np.random.default_rng(comm.rank)
    confused = 0 if marker.regression or len(labels) > _MOST_CONFUSED else len(labels)
    tally, confusion = marker.tally(np.empty(0), np.empty(0)), np.zeros(confused**2)
    scored = [np.empty((0, 1 + len(marker.labels)))]
    with together(comm):
        for data in batches:
            start = 0
            for values in predictor.of_groups(data.samples, data.groups, *means):
                truth, said = data.labels[start : (start := start + len(values))], predictions(model, values)
                tally += marker.tally(truth, said)
                if confused:
                    cells = labels.searchsorted(truth) * confused + labels.searchsorted(said)
                    confusion += np.bincount(cells, minlength=confused**2)
                if not marker.regression:
                    kept = rng.random(len(truth)) < ranked
                    scored.append(np.column_stack([truth, class_scores(model, values)])[kept])
    tally, confusion, own = comm.total(tally), comm.total(confusion), np.concatenate(scored)
    scores = Route.to_one(comm, Route.to_all(comm, len(own)).received).carry(own)
    if comm.rank:
        return None
    if marker.regression:
        return Score.of(int(tally[0]), marker.measures(tally))
    score = Score.of(int(tally[0]), marker.measures(tally) | {"auc": marker.auc(scores[:, 0], scores[:, 1:])})
    if confused:
        score.labels = [label_text(schema, label) for label in labels]
        score.confusion = confusion.astype(np.int64).reshape(confused, -1).tolist()
    return score
