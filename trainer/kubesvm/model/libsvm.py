"""LIBSVM's model text."""

import math
from collections.abc import Callable, Iterable
from itertools import chain
from typing import BinaryIO, TextIO, TypeVar, cast, get_args

import numpy as np

from kubesvm.arrays import Array, Matrix, Vector
from kubesvm.data.printing import EXACT, print_vectors
from kubesvm.data.schema import Schema
from kubesvm.data.svmlight import BLOCK, LineFault, Parser
from kubesvm.data.writing import format_number
from kubesvm.errors import InputError
from kubesvm.model.kernel import Kernel, KernelType
from kubesvm.model.task import CLASSIFIERS, DUALS, MAX_CLASSES, Multiclass, TaskType
from kubesvm.model.trained import PARTS, Model, calibration_shape, layout_of

T = TypeVar("T", str, int, float)

_TASKS: dict[str, TaskType] = {task.replace("-", "_"): task for task in DUALS}
_TRANSDUCTIVE = ["#", "transductive"]
"""Follows SV in such a model, which is otherwise a c_svc. LIBSVM skips the rest of that line."""
_PARAMETERS = {
    "linear": (),
    "polynomial": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
    "precomputed": (),
}
_KEYS = {
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho", "label"),
    *("probA", "probB", "prob_density_marks", "nr_sv"),
}


def _calibration_keys(task: TaskType) -> tuple[str, ...]:
    return (
        ("probA", "probB")
        if task in CLASSIFIERS
        else ("prob_density_marks" if task == "one-class" else "probA",)
    )


def check_libsvm_holds(labels: Vector, multiclass: Multiclass, schema: Schema, scaled: bool) -> None:
    odd = [label for label in labels if label != int(label) or abs(label) >= 2**31]
    beyond = {
        "cannot hold scaling": scaled,
        "cannot hold labels that are words": schema.words,
        "cannot hold the names of a table's columns": schema.columns,
        "cannot hold one class against the rest": multiclass == "rest" and len(labels) > 2,
        f"holds only 32-bit whole labels, not {format_number(odd[0] if odd else 0)}": odd,
    }
    for fault, applies in beyond.items():
        if applies:
            raise InputError(f"LIBSVM's model format {fault}; give the model a name ending in .npz")


def write_libsvm(model: Model, stream: BinaryIO) -> None:
    check_libsvm_holds(model.labels, model.multiclass, model.schema, model.scaling is not None)
    for name in PARTS:
        if getattr(model, name) is not None:
            raise InputError(f"LIBSVM's model format has no {name}; give the model a name ending in .npz")
    kernel, classifies, keys = model.kernel, model.task in CLASSIFIERS, _calibration_keys(model.task)
    calibration = () if model.calibration is None else model.calibration.reshape(len(keys), -1)
    numbers: dict[str, Iterable[float]] = {
        **{name: [getattr(kernel, name)] for name in _PARAMETERS[kernel.type]},
        "nr_class": [len(model.labels) if classifies else 2],
        "total_sv": [model.coefficients.shape[1]],
        "rho": -model.intercepts,
        **({"label": model.labels + 0} if classifies else {}),  # turns −0 into 0
        **dict(zip(keys, calibration, strict=False)),
        **({"nr_sv": model.counts} if classifies else {}),
    }
    header = [" ".join([key, *map(format_number, values)]) for key, values in numbers.items()]
    task, remark = (
        ("c_svc", _TRANSDUCTIVE) if model.task == "transductive" else (model.task.replace("-", "_"), [])
    )
    header.append(" ".join(["SV", *remark]))
    stream.write("\n".join([f"svm_type {task}", f"kernel_type {kernel.type}", *header, ""]).encode())
    if model.coefficients.size == 0:
        return
    first_index = 0 if kernel.type == "precomputed" else model.schema.first_index
    stream.writelines(print_vectors(model.coefficients.T, EXACT, model.vectors, first_index))


class _Header:
    """The lines before `SV`."""

    def __init__(self, lines: Iterable[str], name: str) -> None:
        self._name = name
        self._lines: dict[str, tuple[int, list[str]]] = {}
        for number, line in enumerate(lines, 1):
            key, *words = line.split() or [""]
            if key == "SV" and line.endswith("\n"):
                self.length, self.remark = number, words
                return
            if key and key in self._lines:
                raise InputError(f"{name}:{number}: {key} is in the header twice")
            if key and key not in _KEYS and line.endswith("\n"):
                raise InputError(
                    f"{name}:{number}: this is not a LIBSVM model: it has {key[:40]!r} in its header"
                )
            self._lines[key] = number, words
        raise InputError(f"{name} is cut short, or is not a LIBSVM model: it has no SV line")

    def __contains__(self, key: str) -> bool:
        return key in self._lines

    def values(self, key: str, kind: Callable[[str], T], count: int) -> list[T]:
        if key not in self._lines:
            raise InputError(f"{self._name}: the header has no {key} line")
        try:
            values = [kind(word) for word in self._lines[key][1]]
        except ValueError:
            raise self.fault(key, "is not a valid number") from None
        if len(values) != count:
            raise self.fault(key, f"has {len(values)} values, and should have {count}")
        return values

    def value(self, key: str, kind: Callable[[str], T]) -> T:
        return self.values(key, kind, 1)[0]

    def fault(self, key: str, cause: str) -> InputError:
        return InputError(f"{self._name}:{self._lines[key][0]}: {key} {cause}")


def finite(word: str) -> float:
    if not math.isfinite(value := float(word)):
        raise ValueError(word)
    return value


def read_libsvm(stream: TextIO, name: str, read: Iterable[str] = ()) -> Model:
    """LIBSVM matches features by their index, 0 included, so the model's columns count from 0.

    `read` are the lines that have been taken from the stream already.
    """
    header = _Header(chain(read, stream), name)
    if not (task := _TASKS.get(header.value("svm_type", str))):
        raise header.fault("svm_type", f"should be one of {', '.join(_TASKS)}")
    classes = header.value("nr_class", int) if task in CLASSIFIERS else 0
    if task in CLASSIFIERS and not 1 <= classes <= MAX_CLASSES:
        raise header.fault("nr_class", f"should be from 1 to {MAX_CLASSES}")
    if (kernel_type := header.value("kernel_type", str)) not in get_args(KernelType):
        raise header.fault("kernel_type", f"should be one of {', '.join(get_args(KernelType))}")
    used = _PARAMETERS[kernel_type]
    kernel = Kernel(
        cast(KernelType, kernel_type),
        header.value("gamma", finite) if "gamma" in used else Kernel.gamma,
        header.value("degree", int) if "degree" in used else Kernel.degree,
        header.value("coef0", finite) if "coef0" in used else Kernel.coef0,
    )
    (rows, functions), total = layout_of(classes, "pairs"), header.value("total_sv", int)
    labels = np.array(header.values("label", finite, classes) if classes else [])
    intercepts = -np.array(header.values("rho", finite, functions))
    counts = header.values("nr_sv", int, classes) if classes else []
    if classes and (min(counts) < 0 or sum(counts) != total):
        raise header.fault("nr_sv", f"does not add up to {total}")
    calibration, keys, shape = None, _calibration_keys(task), calibration_shape(task, functions)
    if any(key in header for key in keys):
        calibration = np.reshape([header.values(key, finite, shape[-1]) for key in keys], shape)
    coefficients, vectors = _read_vectors(stream, rows, name, header.length + 1)
    if vectors.shape[0] != total:
        raise header.fault("total_sv", f"is {total}, but the file holds {vectors.shape[0]} support vectors")
    return Model(
        "transductive" if classes == 2 and header.remark == _TRANSDUCTIVE else task,
        kernel,
        vectors,
        coefficients,
        intercepts,
        labels,
        np.array(counts, np.int64),
        calibration=calibration,
        schema=Schema(first_index=0),
    )


def _read_vectors(stream: TextIO, rows: int, name: str, number: int) -> tuple[Array, Matrix]:
    """Each line has so many `rows` of coefficients, and then features. `number` is that of the first."""
    parser, wrong = Parser(0, rows), f"a support vector of this model starts with {rows} finite coefficients"
    while text := stream.read(BLOCK):
        if not (text := text + stream.readline()).endswith("\n"):
            raise InputError(f"{name} is cut short: its last line has no end; if it is whole, add a newline")
        try:
            found, lines = parser.add(text.encode())
        except LineFault as fault:
            # With too many coefficients, the fault is in what should be a feature.
            head, colon, _ = text.split("\n")[fault.lines_before].partition(":")
            if fault.in_label or len(head.split()) != rows + len(colon):
                fault.cause = wrong
            raise fault.located(name, number) from None
        if found and not rows:
            raise InputError(f"{name}:{number}: {wrong}")
        number += lines
    data = parser.dataset(parser.extent())
    return data.labels.reshape(data.samples.shape[0], rows).T.copy(), data.samples
