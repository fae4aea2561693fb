"""LIBSVM and SVMlight text: `label [qid:N] index:value ... [# comment]`, one sample a line."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TextIO

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Indices, Matrix, Vector
from kubesvm.data import scanner
from kubesvm.errors import InputError

MAX_LINE = 2**26
BLOCK = 2**18
"""The most text that is parsed at once, apart from the rest of its last line."""
_FIELD = re.compile(rb"[^ \t\n#]*")


@dataclass(frozen=True)
class Dataset:
    samples: Matrix
    labels: Vector
    first_index: int
    """The feature index of column 0: 0 or 1."""
    weights: Vector | None = None
    groups: Indices | None = None
    """Codes that mean the same to every reader."""


class LineFault(Exception):
    """A fault in a block of lines, whose place in the file may not be known yet."""

    def __init__(self, lines_before: int, cause: str) -> None:
        self.lines_before, self.cause = lines_before, cause

    def located(self, name: str, first_line: int) -> InputError:
        """`first_line` is the number of the block's first line."""
        return InputError(f"{name}:{first_line + self.lines_before}: {self.cause}")


class Parser:
    """Collects the samples of blocks of whole lines.

    Training data settles `first_index`: 0 if it uses that index, and otherwise 1. Data for a model is read
    with the model's, so that its columns never depend on which indices it happens to use.
    """

    def __init__(self, first_index: int | None) -> None:
        self._first_index = first_index
        # Bytearrays grow in place, so the data is never held twice.
        self._labels, self._row_starts, self._indices, self._values = (bytearray() for _ in range(4))

    def add(self, text: bytes) -> tuple[int, int]:
        """Return the number of samples and of lines in `text`, or raise its first `LineFault`."""
        if b"\r" in text:
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if not text.endswith(b"\n"):
            text += b"\n"
        indices, values, lines = _fields(text, self._first_index or 0)
        is_feature = indices >= 0
        row_starts = np.flatnonzero(~is_feature)
        held = len(self._values) // 8
        self._labels += values[row_starts].data
        self._row_starts += (row_starts + np.arange(held, held - len(row_starts), -1, dtype=np.int64)).data
        self._indices += indices[is_feature].data
        self._values += values[is_feature].data
        return len(row_starts), lines

    def labels(self) -> Vector:
        return np.frombuffer(self._labels)

    def extent(self) -> Indices:
        """Return the lowest and the highest feature index, or nothing if there is no feature."""
        indices = np.frombuffer(self._indices, np.int32)
        return np.array([indices.min(), indices.max()] if len(indices) else [], np.int64)

    def dataset(self, extent: Indices) -> Dataset:
        """Finish, with a CSR array for data whose lowest and highest indices are those in `extent`."""
        first_index = int(extent.min(initial=1)) if self._first_index is None else self._first_index
        indices, starts = np.frombuffer(self._indices, np.int32), np.frombuffer(self._row_starts, np.int64)
        indices -= first_index
        bounds = np.full(len(starts) + 1, len(indices), np.int32 if len(indices) < 2**31 else np.int64)
        bounds[:-1] = starts
        shape = len(starts), int(extent.max(initial=first_index)) - first_index + 1
        samples = sparse.csr_array((np.frombuffer(self._values), indices, bounds), shape=shape)
        samples.eliminate_zeros()
        return Dataset(samples, self.labels(), first_index)


def read_svmlight(stream: TextIO, name: str, first_index: int | None = None, first_line: int = 1) -> Dataset:
    """Read the rest of `stream` into a CSR array that is as wide as its highest index needs."""
    parser = Parser(first_index)
    while block := stream.read(BLOCK):
        try:
            _, lines = parser.add((block + stream.readline(MAX_LINE + 1)).encode())
        except LineFault as fault:
            raise fault.located(name, first_line) from None
        first_line += lines
    return parser.dataset(parser.extent())


def _fields(text: bytes, lowest: int) -> tuple[Array, Array, int]:
    """Return the fields' indices and values, and the number of lines. A label has the index −1."""
    last_line = text.rfind(b"\n", 0, -1) + 1  # no other can be longer than a block
    end = last_line if len(text) - 1 - last_line > MAX_LINE else len(text)
    indices, values, starts = (np.empty(end // 2, kind) for kind in (np.int32, float, np.int32))
    fitting = np.frombuffer(text, np.uint8, end)
    fault, at, count, lines = scanner.scan(fitting, lowest, indices, values, starts)
    for slot in np.flatnonzero(np.isnan(values[:count])):
        values[slot] = float(_field(text, starts[slot]).rpartition(":")[2])
        if math.isinf(values[slot]):
            fault, at = scanner.BAD_VALUE if indices[slot] >= 0 else scanner.BAD_LABEL, starts[slot]
            break
    if fault != scanner.OK:
        raise LineFault(text.count(b"\n", 0, at), _explain(fault, _field(text, at), indices[:count]))
    if end < len(text):
        raise LineFault(lines, f"the line is longer than the limit of {MAX_LINE >> 20} MiB")
    return indices[:count], values[:count], lines


def _field(text: bytes, at: int) -> str:
    return next(_FIELD.finditer(text, at))[0].decode(errors="replace")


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
