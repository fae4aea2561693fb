"""LIBSVM and SVMlight text: `label [qid:N] index:value ... [# comment]`, one sample a line."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TextIO

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Indices, Matrix, Vector
from kubesvm.data import scanner
from kubesvm.data.growing import Growing
from kubesvm.data.printing import FEWEST, print_vectors
from kubesvm.data.writing import format_number as format_number
from kubesvm.errors import InputError

MAX_LINE = 2**26
BLOCK = 2**18
"""The most text that is parsed at once, apart from the rest of its last line."""
NOT_UTF8 = "this is not UTF-8 text. Save it as UTF-8, or if it is compressed name it .gz, .bz2 or .xz"
NO_QID = -(2**63)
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

    def __init__(self, lines_before: int, cause: str, in_label: bool = False) -> None:
        self.lines_before, self.cause, self.in_label = lines_before, cause, in_label

    def located(self, name: str, first_line: int) -> InputError:
        """`first_line` is the number of the block's first line."""
        return InputError(f"{name}:{first_line + self.lines_before}: {self.cause}")


class Parsed(NamedTuple):
    """The samples of one block."""

    lines: int
    labels: Vector
    qids: Indices
    ends: Array
    indices: Array
    values: Vector
    low: int
    high: int


class Parser:
    """Collects the samples of blocks of whole lines.

    Training data settles `first_index`: 0 if it uses that index, and otherwise 1. Data for a model is read
    with the model's, so that its columns never depend on which indices it happens to use.

    If `grouped`, a line must have a qid. With `qids` alone, one that has none is in the group `NO_QID`.
    A line starts with so many `leading` labels.
    """

    def __init__(
        self,
        first_index: int | None,
        leading: int = 1,
        grouped: bool = False,
        zeros: bool = False,
        qids: bool = False,
    ) -> None:
        self._first_index, self._leading, self._grouped, self._zeros = first_index, leading, grouped, zeros
        self._keeps_qids = grouped or qids
        kinds = float, np.int64, np.int64, np.int32, float
        self._labels, self._qids, self._ends, self._indices, self._values = map(Growing, kinds)
        self._low, self._high = scanner.MAX_INDEX, -1

    def add(self, text: bytes) -> tuple[int, int]:
        """Return the number of samples and of lines in `text`, or raise its first `LineFault`."""
        return self.keep(self.parse(text))

    def parse(self, text: bytes) -> Parsed:
        """The first half of `add`, which any thread may do."""
        if b"\r" in text:
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if not text.endswith(b"\n"):
            text += b"\n"
        last_line = text.rfind(b"\n", 0, -1) + 1  # no other can be longer than a block
        end = last_line if len(text) - 1 - last_line > MAX_LINE else len(text)
        kinds = float, np.int64, np.int32, np.int32, float, np.int32
        labels, qids, ends, indices, values, doubts = arrays = [
            np.empty(end // 2 + 1, kind) for kind in kinds
        ]
        if self._keeps_qids:
            qids[: text.count(b"\n")] = NO_QID
        rules = self._first_index or 0, self._leading, self._grouped, self._zeros
        fault, at, lines, rows, count, doubted, low, high = scanner.scan(
            np.frombuffer(text, np.uint8, end), *rules, *arrays
        )
        exact = _round_exactly(text, doubts[:doubted])
        if fault != scanner.OK:
            raise _fault(fault, text, at, high)
        if end < len(text):
            raise LineFault(lines, f"the line is longer than the limit of {MAX_LINE >> 20} MiB")
        labels, values = labels[: rows * self._leading], values[:count]
        for numbers, replacements in zip((labels, values), exact, strict=True):
            if replacements:
                numbers[np.isnan(numbers)] = replacements
        qids = qids[: rows * self._keeps_qids]
        return Parsed(lines, labels, qids, ends[:rows], indices[:count], values, low, high)

    def keep(self, block: Parsed) -> tuple[int, int]:
        self._labels.append(block.labels)
        self._qids.append(block.qids)
        self._ends.append(block.ends + np.int64(len(self._values)))
        self._indices.append(block.indices)
        self._values.append(block.values)
        self._low, self._high = min(self._low, block.low), max(self._high, block.high)
        return len(block.ends), block.lines

    def labels(self) -> Vector:
        return self._labels.whole()

    def extent(self) -> Indices:
        """Return the lowest and the highest feature index, or nothing if there is no feature."""
        return np.array([self._low, self._high] if self._high >= 0 else [], np.int64)

    def dataset(self, extent: Indices) -> Dataset:
        """Finish, with a CSR array for data whose lowest and highest indices are those in `extent`."""
        first_index, width = settled(extent, self._first_index)
        indices, ends = self._indices.whole(), self._ends.whole()
        indices -= first_index
        bounds = np.zeros(len(ends) + 1, np.int32 if len(indices) < 2**31 else np.int64)
        bounds[1:] = ends
        samples = sparse.csr_array((self._values.whole(), indices, bounds), shape=(len(ends), width))
        if not (self._zeros or samples.data.all()):  # a doubtful value has underflowed
            samples.eliminate_zeros()
        groups = self._qids.whole() if self._keeps_qids else None
        return Dataset(samples, self.labels(), first_index, groups=groups)


def settled(extent: Indices, first_index: int | None) -> tuple[int, int]:
    """Return the first index, unless it is given, and the width of data that uses these indices."""
    first_index = int(extent.min(initial=1)) if first_index is None else first_index
    return first_index, int(extent.max(initial=first_index)) - first_index + 1


def has_qids(name: str, some_have: bool, first_without: int | None) -> bool:
    """Refuse data of which only a part has them. Samples count from 0."""
    if some_have and first_without is not None:
        raise InputError(
            f"{name}: sample {first_without + 1:,} has no qid, but others have; give every line one"
        )
    return some_have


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


def _round_exactly(text: bytes, starts: Array) -> tuple[list[float], list[float]]:
    """Return the labels, and the values, of the fields that begin at `starts`."""
    found: tuple[list[float], list[float]] = [], []
    for start in starts.tolist():
        _, colon, digits = _field(text, start).rpartition(":")
        if math.isinf(number := float(digits)):
            raise _fault(scanner.BAD_VALUE if colon else scanner.BAD_LABEL, text, start, 0)
        found[bool(colon)].append(number)
    return found


def _fault(fault: int, text: bytes, at: int, previous_index: int) -> LineFault:
    cause = _explain(fault, _field(text, at), previous_index)
    return LineFault(text.count(b"\n", 0, at), cause, fault == scanner.BAD_LABEL)


def _field(text: bytes, at: int) -> str:
    return next(_FIELD.finditer(text, at))[0].decode(errors="replace")


def _explain(fault: int, field: str, previous_index: int) -> str:
    if "\0" in field or "\ufffd" in field:
        return NOT_UTF8
    field = field if len(field) <= 40 else f"{field[:40]}..."
    index, colon, value = field.partition(":")
    match fault:
        case scanner.BAD_LABEL if colon and index.isdigit():
            return f"the line starts with {field!r}, and has no label before it"
        case scanner.BAD_LABEL if re.search("[,;]", field):
            return f"the label {field!r} is not one number; if this is a table, set the format to csv"
        case scanner.NO_QID:
            return "the line has no qid, by which the samples are to be grouped"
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
                f"feature {index} comes after feature {previous_index}; "
                "sort the line by index and remove repeats"
            )
    return f"expected index:value with a whole index of 0 or more, but found {field!r}"


def format_svmlight(data: Dataset) -> Iterator[str]:
    """Yield the samples' lines, several at a time."""
    return map(bytes.decode, print_vectors(data.labels[:, None], FEWEST, data.samples, data.first_index))
