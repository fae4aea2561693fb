"""Predicting data a batch at a time, and counting what is right."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np

from kubesvm.backends.cpu.compiling import on_first_compile
from kubesvm.backends.devices import check_device
from kubesvm.data.batches import Batch, in_whole_groups, read_batches
from kubesvm.data.destination import open_destination
from kubesvm.data.formats import format_of
from kubesvm.data.parts import find_parts
from kubesvm.data.schema import Format, Labels
from kubesvm.data.storage import check_not_input, reading, suffix
from kubesvm.data.stores import Endpoints, find_object, is_object, reading_from
from kubesvm.data.unlabelled import has_label
from kubesvm.data.uri import local_path, redacted, scheme
from kubesvm.errors import InputError
from kubesvm.job.answers import Layout, Plain, answer
from kubesvm.job.plan import MODEL
from kubesvm.job.ranking import Ranked
from kubesvm.job.report import Score
from kubesvm.job.testing import warn_of_unknown_labels
from kubesvm.job.unknown_task import NOTE, Signs
from kubesvm.job.world import interruptibly
from kubesvm.learners.evaluation import Marker
from kubesvm.learners.prediction import Predictor, unchanged
from kubesvm.model.device import DeviceName
from kubesvm.model.files import load_model
from kubesvm.model.task import CLASSIFIERS, DUALS, KINDS, REGRESSORS, TaskType
from kubesvm.model.trained import Model
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.host import usable_threads
from kubesvm.telemetry.display import Display

_CONTROLS = re.compile(rb"[\0-\x08\x0b-\x1f\x7f]|\xc2[\x80-\x9f]")


@dataclass(frozen=True)
class Scoring:
    """No location in it names a claim."""

    data: str
    model: str
    output: Path | str
    """A path, or else an object's location."""
    probability: bool = False
    decision_values: bool = False
    id_column: str | None = None
    format: Format = "auto"
    threads: int | None = None
    device: DeviceName = "cpu"
    endpoints: Endpoints = field(default_factory=Endpoints)
    task: TaskType | None = None
    """For a model whose file does not name it."""


def score(scoring: Scoring, display: Display) -> list[str]:
    """Write the predictions, and return the lines that svm-predict would print."""

    def work() -> list[str]:
        with on_first_compile(display.compiling), reading_from(scoring.endpoints):
            check_device(scoring.device)
            location = model_file(scoring.model)
            parts = find_parts(scoring.data)
            check_not_input(scoring.output, [location, *parts])
            model = load_model(location, scoring.task)
            if not model.task_known:
                display.note(NOTE)
            if not model.converged:
                display.warn("the model had not converged when its training stopped")
            notes = _probability_notes(model, scoring)
            with closing(_layout(model, scoring, parts, stream, display)) as layout:
                return notes + (_rank if model.task == "ranking" else _predict)(
                    model, scoring, layout, display
                )

    with open_destination(scoring.output, scoring.endpoints) as stream:  # here, where a signal can undo it
        return interruptibly(work)


def model_file(location: str) -> str:
    """A job's output folder stands for the model in it."""
    is_folder = location.endswith("/") or (not scheme(location) and local_path(location).is_dir())
    if not is_folder and is_object(location) and suffix(location) != ".npz":
        bucket, path = find_object(location)
        with reading(location):
            is_folder = bucket.request(lambda files: files.info(path))["type"] == "directory"
    return f"{location.removesuffix('/')}/{MODEL}" if is_folder else location


def labels_kind(model: Model) -> Labels:
    return "classes" if model.task in CLASSIFIERS else "optional" if model.task == "one-class" else "numbers"


def _probability_notes(model: Model, scoring: Scoring) -> list[str]:
    if model.forest:
        return []
    if model.calibration is None:
        if scoring.probability:
            remedy = "train it with -b 1" if model.task in DUALS else f"no {model.task} model does"
            raise InputError(f"{redacted(scoring.model)} does not support probability estimates; {remedy}")
        return []
    if not scoring.probability:
        return ["Model supports probability estimates, but disabled in prediction."]
    if model.task not in REGRESSORS:
        return []
    return [
        "Prob. model for test data: target value = predicted value + z,",
        f"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={model.calibration[0]:g}",
    ]


def _layout(model: Model, scoring: Scoring, parts: list[str], stream: BinaryIO, display: Display) -> Layout:
    """Labels for LIBSVM text stay bare in a file named .csv, which is what svm-predict would put there."""
    kind, put = suffix(str(scoring.output)), _writer_of(stream)
    is_table = kind in (".parquet", ".pq") or scoring.decision_values or bool(scoring.id_column)
    if kind in (".csv", ".tsv") and not is_table:
        is_table = scoring.probability or format_of(parts, scoring.format) != "libsvm"
    if not is_table:
        return Plain(model, scoring.probability, put)
    from kubesvm.job.answer_tables import Columns, Delimited, Parquet

    columns = Columns(model, scoring.probability, scoring.decision_values, scoring.id_column)
    if kind in (".parquet", ".pq"):
        return Parquet(columns, stream)
    return Delimited(columns, "," if kind == ".csv" else "\t", put, display.warn)


def _writer_of(stream: BinaryIO) -> Callable[[bytes], object]:
    """Words and ids must not drive a terminal."""
    return (lambda text: stream.write(_CONTROLS.sub(b"?", text))) if stream.isatty() else stream.write


def _batches(model: Model, scoring: Scoring) -> Iterator[Batch]:
    kind, grouped = labels_kind(model), KINDS[model.task].grouped
    threads = scoring.threads or usable_threads(Communicator())
    batches = read_batches(
        scoring.data, model.schema, scoring.format, kind, scoring.id_column, grouped, threads
    )
    return in_whole_groups(batches, scoring.data) if model.transitions else batches


def _rank(model: Model, scoring: Scoring, layout: Layout, _: Display) -> list[str]:
    predictor, ranked = Predictor(model), Ranked()
    for batch in _batches(model, scoring):
        values = predictor.apply(unchanged, batch.samples, scoring.threads, scoring.device)
        layout.write(answer(model, values, False, batch.ids))
        if batch.labels is not None:
            ranked.add(batch.labels, values[:, 0], batch.groups)
    return str(ranked.score(Communicator()) or "").splitlines()


def _predict(model: Model, scoring: Scoring, layout: Layout, display: Display) -> list[str]:
    classifies, regresses = model.task in CLASSIFIERS, model.task in REGRESSORS
    marker = Marker(model.task, model.labels, float(model.intercepts[0]) if regresses else 0.0)
    predictor, tally, may_warn = Predictor(model), marker.tally(np.empty(0), np.empty(0)), classifies
    signs = None if model.task_known else Signs(model)
    for batch in _batches(model, scoring):
        labels = np.empty(0) if batch.labels is None else batch.labels
        scored = has_label(labels, batch.schema) | (model.task != "transductive")
        if may_warn and not np.isin(labels[scored], model.labels).all():
            warn_of_unknown_labels(labels[scored], model.labels, batch.schema, display)
            may_warn = False
        start = 0
        means = scoring.threads, scoring.device
        for values in predictor.of_groups(batch.samples, batch.groups, *means, source=redacted(scoring.data)):
            rows = slice(start, start := start + len(values))
            answers = answer(
                model, values, scoring.probability, None if batch.ids is None else batch.ids[rows]
            )
            layout.write(answers)
            if batch.labels is not None:
                tally += marker.tally(labels[rows][scored[rows]], answers.predicted[scored[rows]])
                if signs:
                    signs.add(labels[rows], answers.predicted)
    lines = str(Score.of(int(tally[0]), marker.measures(tally))).splitlines() if tally[0] else []
    return signs.lines(lines) if signs else lines
