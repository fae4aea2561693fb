"""LIBSVM and SVMlight text: `label [qid:N] index:value ... [# comment]`, one sample a line."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TextIO

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Matrix, Vector
from kubesvm.data import scanner
from kubesvm.errors import InputError

MAX_LINE = 2**26
_BLOCK = 2**18
_FIELD = re.compile(rb"[^ \t\n#]*")


@dataclass(frozen=True)
class Dataset:
    samples: Matrix
    labels: Vector
    first_index: int
    """The feature index of column 0: 0 or 1."""


def read_svmlight(stream: TextIO, name: str, first_index: int | None = None, first_line: int = 1) -> Dataset:
    """Read the rest of `stream` into a CSR array that is as wide as its highest index needs.

    Training data settles `first_index`: 0 if it uses that index, and otherwise 1. Data for a model is read
    with the model's, so that its columns never depend on which indices it happens to use.
    """
    # Bytearrays grow in place, so the data is never held twice.
    labels, lengths, columns, entries = bytearray(), bytearray(), bytearray(), bytearray()
    for indices, values in _fields(stream, name, first_index or 0, first_line):
        is_feature = indices >= 0
        row_starts = np.flatnonzero(~is_feature)
        labels += values[row_starts].data
        lengths += (np.diff(row_starts, append=len(indices)) - 1).astype(np.int64).data
        columns += indices[is_feature].data
        entries += values[is_feature].data
    indices = np.frombuffer(columns, np.int32)
    if first_index is None:
        first_index = int(indices.min(initial=1))
    indices -= first_index
    bounds = np.zeros(len(lengths) // 8 + 1, np.int32 if len(indices) < 2**31 else np.int64)
    np.cumsum(np.frombuffer(lengths, np.int64), out=bounds[1:])
    shape = len(bounds) - 1, int(indices.max(initial=0)) + 1
    samples = sparse.csr_array((np.frombuffer(entries), indices, bounds), shape=shape)
    samples.eliminate_zeros()
    return Dataset(samples, np.frombuffer(labels), first_index)


def _fields(stream: TextIO, name: str, lowest: int, line: int) -> Iterator[tuple[Array, Array]]:
    """Yield the indices and values of one block of lines after another. A label has the index −1."""
    while block := stream.read(_BLOCK):
        rest = stream.readline(MAX_LINE)
        if len(rest) == MAX_LINE:
            line += block.count("\n")
            raise InputError(f"{name}:{line}: the line is longer than the limit of {MAX_LINE >> 20} MiB")
        text = (block + rest).removesuffix("\n").encode() + b"\n"
        indices, values, starts = (np.empty(len(text) // 2, kind) for kind in (np.int32, float, np.int32))
        fault, at, count, lines = scanner.scan(np.frombuffer(text, np.uint8), lowest, indices, values, starts)
        for slot in np.flatnonzero(np.isnan(values[:count])):
            values[slot] = float(_field(text, starts[slot]).rpartition(":")[2])
            if math.isinf(values[slot]):
                fault, at = scanner.BAD_VALUE if indices[slot] >= 0 else scanner.BAD_LABEL, starts[slot]
                break
        if fault != scanner.OK:
            line += text.count(b"\n", 0, at)
            raise InputError(f"{name}:{line}: {_explain(fault, _field(text, at), indices[:count])}")
        yield indices[:count], values[:count]
        line += lines


def _field(text: bytes, at: int) -> str:
    return next(_FIELD.finditer(text, at))[0].decode()


def _explain(fault: int, field: str, earlier_indices: Array) -> str:
    if "\0" in field or "\ufffd" in field:
        return "this is not UTF-8 text. Save it as UTF-8, or if it is compressed name it .gz, .bz2 or .xz"
    field = field if len(field) <= 40 else f"{field[:40]}..."
    index, colon, value = field.partition(":")
    match fault:
        case scanner.BAD_LABEL if colon and index.isdigit():
            return f"the line starts with {field!r}, and has no label before it"
        case scanner.BAD_LABEL:
            return f"the label {field!r} is not a finite number; a line is 'label index:value ...'"
        case scanner.BAD_VALUE:
            return f"the value {value!r} of feature {index} is not a finite number"
        case scanner.LOW_INDEX:
            return "feature 0 is used, but the training data counts from 1; number both files alike"
        case scanner.HIGH_INDEX:
            return f"feature {index} is above the limit of {scanner.MAX_INDEX}"
        case scanner.OUT_OF_ORDER:
            return (
                f"feature {index} comes after feature {earlier_indices[-1]}; "
                "sort the line by index and remove repeats"
            )
    return f"expected index:value with a whole index of 0 or more, but found {field!r}"


def format_number(value: float) -> str:
    """Return the shortest text that reads back as `value`, with no point in a whole number."""
    return repr(float(value)).removesuffix(".0")


def format_svmlight(data: Dataset) -> Iterator[str]:
    """Yield each sample's line."""
    samples = sparse.csr_array(data.samples)
    for label, start, end in zip(data.labels, samples.indptr, samples.indptr[1:], strict=False):
        pairs = zip(samples.indices[start:end].tolist(), samples.data[start:end].tolist(), strict=True)
        features = "".join(f" {column + data.first_index}:{format_number(value)}" for column, value in pairs)
        yield f"{format_number(label)}{features}\n"
