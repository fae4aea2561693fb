"""LIBSVM's model text, for two-class models."""

import io
import math
from collections.abc import Callable, Iterable
from typing import BinaryIO, TypeVar, cast, get_args

import numpy as np

from kubesvm.arrays import Vector
from kubesvm.data.svmlight import Dataset, format_number, format_svmlight, read_svmlight
from kubesvm.errors import InputError
from kubesvm.model.kernel import Kernel, KernelType
from kubesvm.model.trained import Model

T = TypeVar("T", str, int, float)

_PARAMETERS = {
    "linear": (),
    "polynomial": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
}
_KEYS = {
    "svm_type",
    "kernel_type",
    "degree",
    "gamma",
    "coef0",
    "nr_class",
    "total_sv",
    "rho",
    "label",
    "nr_sv",
}
_UNUSED_KEYS = {"probA", "probB", "prob_density_marks"}


def check_libsvm_holds(labels: Vector, scaled: bool) -> None:
    if scaled:
        raise InputError("LIBSVM's model format cannot hold scaling; give the model a name ending in .npz")
    for label in labels:
        if label != int(label) or abs(label) >= 2**31:
            raise InputError(
                f"LIBSVM's model format holds only 32-bit whole labels, not {format_number(label)}; "
                "give the model a name ending in .npz"
            )


def write_libsvm(model: Model, stream: BinaryIO) -> None:
    check_libsvm_holds(model.labels, model.scaling is not None)
    kernel, classes = model.kernel, len(model.labels)
    total, first = len(model.coefficients), int(np.count_nonzero(model.coefficients > 0))
    numbers: dict[str, Iterable[float]] = {
        **{name: [getattr(kernel, name)] for name in _PARAMETERS[kernel.type]},
        "nr_class": [classes],
        "total_sv": [total],
        "rho": [-model.intercept][: classes - 1],
        "label": model.labels + 0,  # turns −0 into 0
        "nr_sv": [first, total - first][:classes],
    }
    header = [" ".join([key, *map(format_number, values)]) for key, values in numbers.items()]
    stream.write("\n".join(["svm_type c_svc", f"kernel_type {kernel.type}", *header, "SV\n"]).encode())
    stream.writelines(
        map(str.encode, format_svmlight(Dataset(model.vectors, model.coefficients, model.first_index)))
    )


class _Header:
    """The lines before `SV`."""

    def __init__(self, stream: io.StringIO, name: str) -> None:
        self._name = name
        self._lines: dict[str, tuple[int, list[str]]] = {}
        for number, line in enumerate(stream, 1):
            key, *words = line.split() or [""]
            if key == "SV":
                self.length = number
                return
            if key and key not in _KEYS | _UNUSED_KEYS:
                raise InputError(
                    f"{name}:{number}: this is not a LIBSVM model: it has {key[:40]!r} in its header"
                )
            self._lines[key] = number, words
        raise InputError(f"{name} is cut short, or is not a LIBSVM model: it has no SV line")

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


def _finite(word: str) -> float:
    if not math.isfinite(value := float(word)):
        raise ValueError(word)
    return value


def read_libsvm(text: str, name: str) -> Model:
    """LIBSVM matches features by their index, 0 included, so the model's columns count from 0."""
    stream = io.StringIO(text)
    header = _Header(stream, name)
    if header.value("svm_type", str) not in ("c_svc", "nu_svc"):
        raise header.fault("svm_type", "should be c_svc or nu_svc: this version only classifies")
    if (classes := header.value("nr_class", int)) not in (1, 2):
        raise header.fault("nr_class", f"is {classes}, but this version handles two classes")
    if (kernel_type := header.value("kernel_type", str)) not in get_args(KernelType):
        raise header.fault("kernel_type", f"should be one of {', '.join(get_args(KernelType))}")
    used = _PARAMETERS[kernel_type]
    kernel = Kernel(
        cast(KernelType, kernel_type),
        header.value("gamma", _finite) if "gamma" in used else Kernel.gamma,
        header.value("degree", int) if "degree" in used else Kernel.degree,
        header.value("coef0", _finite) if "coef0" in used else Kernel.coef0,
    )
    labels = np.array(header.values("label", _finite, classes))
    rho = sum(header.values("rho", _finite, classes - 1), 0.0)
    total = header.value("total_sv", int)
    if sum(header.values("nr_sv", int, classes)) != total:
        raise header.fault("nr_sv", f"does not add up to {total}")
    support = read_svmlight(stream, name, first_index=0, first_line=header.length + 1)
    if len(support.labels) != total:
        raise header.fault(
            "total_sv", f"is {total}, but the file holds {len(support.labels)} support vectors"
        )
    if not text.endswith("\n"):
        raise InputError(f"{name} is cut short: its last line has no end")
    return Model(kernel, support.samples, support.labels, -rho, labels, first_index=0)
