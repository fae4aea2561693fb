"""Some rows of a table, as every reader of tables gives them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

from kubesvm.arrays import Array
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


@dataclass(frozen=True)
class Frame:
    file: str
    columns: dict[str, Any]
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
