"""Model files. The suffix decides the format: `.npz` is ours, and anything else is LIBSVM's.

Text is read as SVMlight's where its first line says so.
"""

import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from kubesvm.arrays import Vector
from kubesvm.data.schema import Schema
from kubesvm.data.seeking import is_on_disk
from kubesvm.data.storage import open_bytes, open_text, suffix
from kubesvm.data.uri import redacted
from kubesvm.errors import InputError
from kubesvm.model.libsvm import check_libsvm_holds, read_libsvm, write_libsvm
from kubesvm.model.npz import read_npz, write_npz
from kubesvm.model.svmlight import TITLE, read_svmlight_model
from kubesvm.model.task import KINDS, REGRESSORS, Multiclass, TaskType
from kubesvm.model.trained import Model


def _is_ours(location: str | Path) -> bool:
    return suffix(str(location)) == ".npz"


def check_format_holds(
    path: Path, labels: Vector, multiclass: Multiclass, schema: Schema, scaled: bool, task: TaskType = "c-svc"
) -> None:
    """Refuse, before training, a model that the format of `path` could not hold."""
    if not _is_ours(path):
        if not KINDS[task].as_text:
            raise InputError(
                f"LIBSVM's model format cannot hold the type {task}; give the model a name ending in .npz"
            )
        check_libsvm_holds(labels, multiclass, schema, scaled)


def encode_model(model: Model, path: Path) -> bytes:
    """Return what the file at `path` should hold."""
    stream = io.BytesIO()
    (write_npz if _is_ours(path) else write_libsvm)(model, stream)
    return stream.getvalue()


def load_model(location: str, task: TaskType | None = None) -> Model:
    """`task` is for a file that does not name its own."""
    name = redacted(location)
    if _is_ours(location):
        with open_bytes(location) as stream:
            model = read_npz(stream if is_on_disk(stream) else io.BytesIO(stream.read()), name)
    else:
        with open_text(location) as text:
            first = text.readline()
            model = (
                read_svmlight_model(text, name, first)
                if TITLE.match(first)
                else read_libsvm(text, name, [first])
            )
    for fault in _faults(model):
        raise InputError(f"{name}: {fault}")
    return _as_task(model, task, name) if task else model


def _as_task(model: Model, task: TaskType, name: str) -> Model:
    if model.task_known:
        if (model.task, task) == ("epsilon-svr", "ranking"):  # as a ranker is, once it has been reduced
            return replace(model, task=task, calibration=None)
        if task != model.task:
            raise InputError(f"{name} is a model of the type {model.task}, not {task}; leave the type out")
        return model
    model = replace(model, task=task, task_known=True)
    if task in ("epsilon-svr", "ranking"):
        return model
    if task not in ("c-svc", "transductive"):
        raise InputError(f"{name} is SVMlight's, so its type is c-svc, transductive, epsilon-svr or ranking")
    negative = model.coefficients[0] < 0
    order = np.argsort(negative, kind="stable")
    return replace(
        model,
        vectors=model.vectors[order],
        coefficients=model.coefficients[:, order],
        labels=np.array([1.0, -1.0]),
        counts=np.bincount(negative, minlength=2),
    )


def _faults(model: Model) -> Iterator[str]:
    """Yield what is wrong in a model whose arrays fit together, whichever format it came in."""
    if model.kernel.gamma < 0 or not 0 <= model.kernel.degree < 2**31:
        yield "the kernel's gamma or degree is out of range"
    if model.task in ("structured", "tree-committee") and (
        model.kernel.type != "linear"
        or model.calibration is not None
        or (model.by_pairs and len(model.labels) > 2)
    ):
        yield f"a {model.task} model has no kernel, no sigmoids and no pairs of classes"
    if len(np.unique(model.labels)) < len(model.labels):
        yield "two classes have the same label"
    if model.calibration is not None:
        if model.task == "one-class" and (np.diff(model.calibration) < 0).any():
            yield "the marks for its probabilities are out of order"
        if model.task in REGRESSORS and model.calibration[0] < 0:
            yield "the scale of its errors is negative"
    if model.kernel.type == "precomputed":
        serials, alone = model.vectors.data, (np.diff(model.vectors.indptr) == 1).all()
        if (
            not alone
            or model.vectors.indices.any()
            or ((serials < 1) | (serials >= 2**31) | (serials % 1 > 0)).any()
        ):
            yield "a support vector of a precomputed kernel is not a row's number"
