"""The model files of SVMlight, SVMrank and SVMmulticlass, which are only read."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TextIO, TypeVar

import numpy as np
from scipy import sparse

from kubesvm.arrays import Matrix
from kubesvm.data.schema import Schema
from kubesvm.data.svmlight import BLOCK, Dataset, LineFault, Parser
from kubesvm.errors import InputError
from kubesvm.model.kernel import Kernel, KernelType
from kubesvm.model.libsvm import finite
from kubesvm.model.linear import linear_model, weights_of
from kubesvm.model.task import MAX_CLASSES
from kubesvm.model.trained import Model

T = TypeVar("T", int, float)

TITLE = re.compile(r"\s*(SVM-[a-z]+)\s+Version\b", re.IGNORECASE)
"""What the first line starts with."""
_KERNELS: tuple[KernelType, ...] = "linear", "polynomial", "rbf", "sigmoid"
_MOST = 2**31 - 1


class _Header:
    """Each line has one value, known by its place, and then a comment."""

    def __init__(self, stream: TextIO, name: str) -> None:
        self._stream, self._name, self.number = stream, name, 1

    def text(self, what: str) -> str:
        line, self.number = self._stream.readline(), self.number + 1
        if line.isspace():
            return self.text(what)
        if not line.endswith("\n") and "#" not in line:
            raise self.fault(f"the model is cut short, at {what}")
        return line.partition("#")[0].strip()

    def value(self, what: str, kind: Callable[[str], T]) -> T:
        text = self.text(what)
        try:
            return kind(text)
        except ValueError:
            raise self.fault(f"expected {what}, but found {text[:40]!r}") from None

    def count(self, what: str, least: int = 0, most: int = _MOST) -> int:
        if not least <= (value := self.value(what, int)) <= most:
            raise self.fault(f"{what} is {value}, and should be from {least} to {most}")
        return value

    def fault(self, cause: str, number: int | None = None) -> InputError:
        return InputError(f"{self._name}:{number or self.number}: {cause}")


def read_svmlight_model(stream: TextIO, name: str, title: str) -> Model:
    """`title` is the first line, which has been read. A model with one function predicts that function."""
    header, program = _Header(stream, name), title.split()[0]
    if program.lower() == "svm-light":
        return _function(header, stream, name, len(_KERNELS))
    if program.lower() != "svm-multiclass":
        raise header.fault(
            f"this is a model of {program[:40]}, and only those of SVM-light, SVM-rank and SVM-multiclass "
            "are read; train it again with the type structured"
        )
    classes, width = (
        header.count("the number of classes", 2, MAX_CLASSES),
        header.count("the number of features", 1),
    )
    header.count("the loss function")
    return _by_class(weights_of(_function(header, stream, name, 1)), classes, width, name)


def _function(header: _Header, stream: TextIO, name: str, kernels: int) -> Model:
    """The kernel must be among the first so many `kernels`."""
    kernel = _kernel(header, kernels)
    highest, highest_at = header.count("the highest feature index"), header.number
    header.value("the number of training documents", int)
    total, total_at = header.count("the number of support vectors plus 1", 1) - 1, header.number
    threshold = header.value("the threshold b", finite)
    data = _vectors(stream, name, header.number + 1)
    if (found := len(data.labels)) != total:
        cause = f"this line promises {total:,} support vectors, but the file holds {found:,}"
        raise header.fault(cause + "; it may be cut short" * (found < total), total_at)
    if (used := data.samples.shape[1] - 1) > highest:
        raise header.fault(f"the highest feature index is {highest}, but a vector uses {used}", highest_at)
    return Model(
        "epsilon-svr",
        kernel,
        data.samples,
        data.labels[None].copy(),
        np.array([0 - threshold]),
        schema=Schema(first_index=0),
        task_known=False,
    )


def _kernel(header: _Header, kernels: int) -> Kernel:
    """SVMlight's -s is the γ of the polynomial and sigmoid kernels, and its -g only that of the RBF."""
    if (code := header.count("the kernel type", most=len(_KERNELS))) == len(_KERNELS):
        raise header.fault(
            "the model has a user-defined kernel, whose code is not in the file; "
            "train it again with a precomputed kernel"
        )
    if code >= kernels:
        raise header.fault("SVM-multiclass's models are read only with the linear kernel")
    kind, degree = _KERNELS[code], header.value("the kernel parameter -d", int)
    gamma, scale, constant = (header.value(f"the kernel parameter -{x}", finite) for x in "gsr")
    header.text("the kernel parameter -u")
    if kind in ("linear", "rbf"):
        return Kernel(kind, gamma if kind == "rbf" else Kernel.gamma)
    return Kernel(kind, scale, degree if kind == "polynomial" else Kernel.degree, constant)


def _vectors(stream: TextIO, name: str, number: int) -> Dataset:
    """They are lines of data, with a coefficient for a label. `number` is that of the first."""
    parser = Parser(0)
    while lines := stream.readlines(BLOCK):
        if not (lines[-1].endswith("\n") or "#" in lines[-1] or lines[-1].isspace()):
            raise InputError(
                f"{name}:{number + len(lines) - 1}: the model is cut short in this line; "
                "if it is whole, add a newline"
            )
        try:
            number += parser.add("".join(lines).encode())[1]
        except LineFault as fault:
            fault.cause = fault.cause.replace("label", "coefficient").partition("; if this is a table")[0]
            raise fault.located(name, number) from None
    return parser.dataset(parser.extent())


def _by_class(joint: Matrix, classes: int, width: int, name: str) -> Model:
    """The `joint` weights are those of class 1 from index 1, then those of class 2, and so on."""
    owners, features = np.divmod(joint.indices.astype(np.int64) - 1, width)
    if ((owners < 0) | (owners >= classes)).any():
        raise InputError(f"{name}:2: {classes} classes of {width} features do not cover the model's weights")
    weights = sparse.csr_array(
        (joint.data, (owners, features + 1)), (classes, int(features.max(initial=0)) + 2)
    )
    weights = weights[[0]] - weights[[1]] if classes == 2 else weights
    model = linear_model(
        "c-svc", weights, np.zeros(weights.shape[0]), np.arange(1.0, classes + 1), "rest", True
    )
    return replace(model, schema=Schema(first_index=0))
