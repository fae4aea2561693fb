"""Predicting labelled data, and counting what is right."""

from pathlib import Path

import numpy as np

from kubesvm.arrays import Vector
from kubesvm.backends.cpu.compiling import on_first_compile
from kubesvm.backends.devices import check_device
from kubesvm.data.schema import Schema
from kubesvm.data.sources import read_whole
from kubesvm.data.storage import check_writable, write_atomically, writing_to
from kubesvm.data.svmlight import Dataset, format_number
from kubesvm.job.report import Score
from kubesvm.job.world import interruptibly
from kubesvm.learners.prediction import decision_values, predicted_labels
from kubesvm.model.device import DeviceName
from kubesvm.model.files import load_model
from kubesvm.model.trained import Model
from kubesvm.parallel.communicator import Communicator
from kubesvm.telemetry.display import Display


def warn_of_unknown_labels(labels: Vector, classes: Vector, display: Display) -> None:
    if len(unknown := np.setdiff1d(labels, classes)):
        known = " and ".join(map(format_number, classes))
        display.warn(
            f"the test data has the label {format_number(unknown[0])}, but the model predicts {known}"
        )


def predict(model: Model, data: Dataset, threads: int | None, device: DeviceName) -> Vector:
    return predicted_labels(model, decision_values(model, data.samples, threads, device))


def score(predictions: Vector, labels: Vector, comm: Communicator) -> Score:
    """Each rank passes its own part."""
    correct, rows = map(int, comm.total(np.array([np.sum(predictions == labels), len(labels)], np.float64)))
    return Score(accuracy=correct / rows, correct=correct, rows=rows)


def predict_file(
    data_location: str,
    model_location: str,
    output: Path,
    threads: int | None,
    device: DeviceName,
    display: Display,
) -> Score:
    """Write one predicted label a line."""

    def work() -> tuple[Vector, Vector]:
        with on_first_compile(display.compiling):
            check_device(device)
            model = load_model(model_location)
            if not model.converged:
                display.warn("the model had not converged when its training stopped")
            data = read_whole(data_location, schema=Schema(model.first_index))
            warn_of_unknown_labels(data.labels, model.labels, display)
            return predict(model, data, threads, device), data.labels

    check_writable(output)
    predictions, labels = interruptibly(work)
    lines = {label: f"{format_number(label + 0)}\n".encode() for label in np.unique(predictions).tolist()}
    with writing_to(output), write_atomically(output) as stream:
        stream.writelines(lines[label] for label in predictions.tolist())
    return score(predictions, labels, Communicator())
