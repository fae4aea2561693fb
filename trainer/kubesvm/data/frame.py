"""Some rows of a table, as every reader of tables gives them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

import numpy as np

from kubesvm.arrays import Array, Indices
from kubesvm.errors import InputError

FRAME_BYTES = 2**23
"""About the size of a frame, as text or as float64."""
MAX_COLUMNS = 200_000
LABEL_NAMES = "label", "target", "class", "y"


@dataclass
class Marks:
    """What a file's numbers have shown of its decimal mark."""

    comma_likely: bool = False
    point: bool = False
    comma: bool = False

    def accept(self, mark: str | None) -> bool:
        """Note the mark of a column, and return true, unless that takes a look at its text."""
        if mark == "." and not self.comma:
            self.point = True
        elif mark == "," and not self.point and (self.comma or self.comma_likely):
            self.comma = True
        else:
            return mark is None
        return True


class OnDemand(Mapping[str, Any]):
    """Columns that are made, from their places, only if they are asked for."""

    def __init__(self, places: Mapping[str, int], make: Callable[[int], Any]) -> None:
        self._places, self._make = places, make
        self._made: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._made:
            self._made[name] = self._make(self._places[name])
        return self._made[name]

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


@dataclass(frozen=True)
class Numbers:
    """The columns that a reader has found to hold only numbers, truth values and gaps, which are NaN."""

    table: Array = field(default_factory=lambda: np.empty((0, 0)))
    """A row for each of the frame's. What stands in its other columns means nothing."""
    places: Mapping[str, int] = field(default_factory=dict)
    marks: Mapping[str, str] = field(default_factory=dict)
    """The decimal mark of those whose text has one."""

    def get(self, name: str) -> Array | None:
        return self.table[:, self.places[name]] if name in self.places else None


@dataclass(frozen=True)
class Frame:
    file: str
    columns: Mapping[str, Any]
    """Arrays of pyarrow or NumPy. Where the file has no names, the keys are numbers that count from 1."""
    places: Array | range
    """Each row's number in the file."""
    unit: str = "row"
    """What `places` counts."""
    named: bool = True
    expected_rows: int | None = None
    """An estimate of the whole file's."""
    marks: Marks = field(default_factory=Marks)
    apart: dict[str, Any] | None = None
    """The `y`, `weights` and `groups` of a file that keeps them apart from its features."""
    label_last: bool = False
    """Whether the format has the label in the last column, by custom."""
    numbers: Numbers = field(default_factory=Numbers)
    words: Callable[[str], tuple[list[str], Indices]] | None = None
    """Where the reader has a quick way to a column's different cells, and to which one each is."""

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, name: str) -> Any:
        return self.columns[name] if name in self.columns else (self.apart or {})[name]

    def fault(self, row: int, column: str, cause: str) -> InputError:
        shown = repr(column) if self.named or not column.isdecimal() else column
        return InputError(f"{self.file}, {self.unit} {self.places[row]}, column {shown}: {cause}")


def frame_rows(columns: int) -> int:
    return max(FRAME_BYTES // 8 // max(columns, 1), 64)


def check_width(file: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{file} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}; write it as LIBSVM text"
        )


def check_distinct(file: str, names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(f"{file} has two columns called {name!r}; rename one")
        seen.add(name)


def folded(name: str) -> str:
    return " ".join(normalize("NFC", name).split()).casefold()


def quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else f"{text[:40]}...")
