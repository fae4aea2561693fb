"""What the first rows of delimited text show: its delimiter, any title, and whether it has a header."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice, zip_longest

from kubesvm.data.cells import NO_NUMBER, NUMBER_LIKE
from kubesvm.data.frame import LABEL_NAMES, check_distinct, check_width, folded
from kubesvm.data.records import find_records
from kubesvm.errors import InputError

_ROWS = 60
_DELIMITERS = "\t;|,"
"""The first wins a tie, since decimal commas can pass for delimiters."""
_is_number = re.compile(NUMBER_LIKE).match


@dataclass(frozen=True)
class Header:
    delimiter: str
    names: list[str]
    """That of a column with no name is empty."""
    named: bool
    rows: int
    """Those before the data."""


def read_header(text: bytes, file: str, tabs: bool, expected: set[str]) -> Header:
    """`text` is the start of the file, and holds a row."""
    shapes = {each: _shape(text, each) for each in _DELIMITERS}
    delimiter = max(shapes, key=lambda each: shapes[each][0])
    if not shapes[delimiter][0] or (tabs and shapes["\t"][0]):
        delimiter = "\t" if tabs else ","
    width = shapes[delimiter][1]
    check_width(file, width)
    rows = [list(map(str.strip, row)) for row in find_records(text, delimiter, _ROWS).rows()] or [[""]]
    known = set(map(folded, expected))
    titles = next((at for at, row in enumerate(rows) if not _is_title(row, width)), 0)
    first, *rest = rows[titles:]
    first[0] = first[0].removeprefix("# ")  # as NumPy's savetxt writes it
    if _is_header(first, rest, known):
        names = ["" if at == 0 and name == "Unnamed: 0" else name for at, name in enumerate(first)]
        check_distinct(file, filter(None, names))
        return Header(delimiter, names, True, titles + 1)
    if (counting := first[not first[0] :]) == list(map(str, range(len(counting)))) and len(counting) > 2:
        raise InputError(
            f"{file} starts with 0, 1, 2, which may be a header or a sample; give it a header of words"
        )
    comments = next((at for at, row in enumerate(rows) if not row[0].startswith("#")), 0)
    return Header(delimiter, [str(number + 1) for number in range(width)], False, comments)


def _shape(text: bytes, delimiter: str) -> tuple[int, int]:
    """Return how many rows have the usual number of fields, or 0 if that is one, and that number."""
    counts = Counter(find_records(text, delimiter, _ROWS).fields.tolist())
    width = max(counts, key=lambda fields: (counts[fields], fields), default=1)
    return counts[width] if width > 1 else 0, width


def _is_title(row: list[str], width: int) -> bool:
    """A spreadsheet pads a title with empty cells."""
    return len(row) != width or (bool(row[0]) and 2 * sum(map(bool, row)) <= width)


def _is_header(first: list[str], rest: list[list[str]], known: set[str]) -> bool:
    """Weigh the cells that are like those below them against words that stand over numbers."""
    alike = unlike = 0
    for cell, *below in islice(zip_longest(first, *rest, fillvalue=""), len(first)):
        if _is_number(cell) or (cell and cell in below):
            alike += 1
        elif folded(cell) in known or folded(cell) in LABEL_NAMES:
            return True
        elif cell.lower() not in NO_NUMBER and any(map(_is_number, below)):
            unlike += 1
    return not alike or unlike > alike or (len(first) > 1 and known >= set(map(folded, first)))
