"""Predicting labelled data, and counting what is right."""

from pathlib import Path

import numpy as np

from kubesvm.arrays import Vector
from kubesvm.backends.cpu.compiling import on_first_compile
from kubesvm.backends.devices import check_device
from kubesvm.data.labels import label_text
from kubesvm.data.sources import read_whole
from kubesvm.data.storage import check_writable, write_atomically, writing_to
from kubesvm.job.report import Score
from kubesvm.job.testing import warn_of_unknown_labels
from kubesvm.job.world import interruptibly
from kubesvm.learners.evaluation import Marker
from kubesvm.learners.prediction import Predictor
from kubesvm.learners.verdicts import predictions
from kubesvm.model.device import DeviceName
from kubesvm.model.files import load_model
from kubesvm.model.trained import Model
from kubesvm.telemetry.display import Display


def predict_file(
    data_location: str,
    model_location: str,
    output: Path,
    threads: int | None,
    device: DeviceName,
    display: Display,
) -> Score:
    """Write one predicted label a line."""

    def work() -> tuple[Model, Vector, Vector]:
        with on_first_compile(display.compiling):
            check_device(device)
            model = load_model(model_location)
            if not model.converged:
                display.warn("the model had not converged when its training stopped")
            data = read_whole(data_location, schema=model.schema)
            if len(model.labels):
                warn_of_unknown_labels(data.labels, model.labels, model.schema, display)
            return model, Predictor(model).apply(predictions, data.samples, threads, device), data.labels

    check_writable(output)
    model, predicted, labels = interruptibly(work)
    lines = {
        label: f"{label_text(model.schema, label)}\n".encode() for label in np.unique(predicted).tolist()
    }
    with writing_to(output), write_atomically(output) as stream:
        stream.writelines(lines[label] for label in predicted.tolist())
    marker = Marker(model.task, model.labels, float(model.intercepts[0]))
    return Score.of(len(labels), marker.measures(marker.tally(labels, predicted)))
