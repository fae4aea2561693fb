"""Reducing a model file."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy import sparse

from kubesvm.backends.cpu.compiling import on_first_compile
from kubesvm.data.batches import read_batches
from kubesvm.data.destination import open_destination
from kubesvm.data.parts import find_parts
from kubesvm.data.schema import Format
from kubesvm.data.storage import check_not_input
from kubesvm.data.stores import Endpoints, reading_from
from kubesvm.data.unlabelled import has_label
from kubesvm.data.uri import redacted
from kubesvm.errors import InputError
from kubesvm.job.comparison import account_of, stage_of
from kubesvm.job.report import ReductionReport, Score, Stage
from kubesvm.job.scoring import labels_kind, model_file
from kubesvm.job.testing import warn_of_unknown_labels
from kubesvm.job.unknown_task import NOTE
from kubesvm.job.world import interruptibly
from kubesvm.learners.evaluation import Marker
from kubesvm.learners.judging import Evidence
from kubesvm.learners.prediction import Predictor
from kubesvm.learners.reduction import reduce_model
from kubesvm.learners.verdicts import predictions
from kubesvm.model.files import check_format_holds, encode_model, load_model
from kubesvm.model.task import CLASSIFIERS, Target, TaskType
from kubesvm.model.trained import Model
from kubesvm.telemetry.display import Display


@dataclass(frozen=True)
class Order:
    """No location in it names a claim."""

    model: str
    output: Path | str
    """A path, or else an object's location."""
    target: Target
    data: str | None = None
    test: str | None = None
    format: Format = "auto"
    threads: int | None = None
    seed: int = 0
    endpoints: Endpoints = field(default_factory=Endpoints)
    task: TaskType | None = None
    """For a model whose file does not name it."""


def reduce_file(order: Order, display: Display) -> ReductionReport:
    def work() -> ReductionReport:
        with on_first_compile(display.compiling), reading_from(order.endpoints):
            location = model_file(order.model)
            parts = [part for data in (order.data, order.test) if data for part in find_parts(data)]
            check_not_input(order.output, [location, *parts])
            model = load_model(location, order.task)
            if model.task == "ranking":
                raise InputError(f"{redacted(location)} is a ranking model, and those cannot be reduced")
            if not model.task_known:
                if order.data or order.test or order.target.max_loss is not None:
                    raise InputError(
                        f"{redacted(location)} is SVMlight's, and does not name the task that it is to be "
                        "scored in; give --type c-svc or epsilon-svr, or only a count or a share"
                    )
                display.note(NOTE)
            check_format_holds(name, model.labels, model.multiclass, model.schema, model.scaling is not None)
            data = _read(order.data, model, order.format, display) if order.data else None
            test = _read(order.test, model, order.format, display) if order.test else data
        started = time.perf_counter()
        with on_first_compile(display.compiling):
            found = reduce_model(model, order.target, data, order.threads, order.seed, data and data.samples)
            seconds, content = time.perf_counter() - started, encode_model(found.model, name)
            stream.write(content)
            before = _stage(model, len(encode_model(model, name)), test, model, order.threads)
            after = _stage(found.model, len(content), test, model, order.threads)
        return account_of(found, before, after, seconds)

    name = Path(redacted(str(order.output)))
    with open_destination(order.output, order.endpoints) as stream:  # here, where a signal can undo it
        return interruptibly(work)


def _read(location: str, model: Model, format: Format, display: Display) -> Evidence:
    batches = list(read_batches(location, model.schema, format, labels_kind(model)))
    parts = [batch.samples for batch in batches]
    if any(map(sparse.issparse, parts)):
        parts, width = list(map(sparse.csr_array, parts)), max(part.shape[1] for part in parts)
        for part in parts:
            part.resize(part.shape[0], width)
    samples = sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.concatenate(parts)
    labelled = [batch.labels for batch in batches if batch.labels is not None]
    labels = np.concatenate(labelled) if labelled else None
    if labels is not None and model.task == "transductive":
        kept = np.flatnonzero(has_label(labels, batches[-1].schema))
        samples, labels = (samples[kept], labels[kept]) if len(kept) else (samples, None)
    if labels is not None and model.task in CLASSIFIERS:
        warn_of_unknown_labels(labels, model.labels, batches[-1].schema, display)
    return Evidence(samples, labels, redacted(location))


def _stage(model: Model, size: int, test: Evidence | None, full: Model, threads: int | None) -> Stage:
    """With no data, the model is timed on the `full` one's vectors, which are scaled already."""
    if test is None:
        return stage_of(replace(model, scaling=None), size, full.vectors, threads, None)
    score = None
    if test.labels is not None:
        marker = Marker(model.task, model.labels, float(test.labels[0]))
        tally = marker.tally(test.labels, Predictor(model).apply(predictions, test.samples, threads))
        score = Score.of(len(test.labels), marker.measures(tally))
    return stage_of(model, size, test.samples, threads, score)
