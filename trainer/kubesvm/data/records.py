"""The compiled pass over delimited text. It finds the rows and their cells, and reads those of numbers."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.data.cells import MISSING
from kubesvm.data.eights import byte_at, eight_at, first_bytes
from kubesvm.data.labels import TRUTHS
from kubesvm.data.numerals import number_at
from kubesvm.data.spans import QUOTE, past_spaces, words_of
from kubesvm.data.stops import find_stops, read_cells
from kubesvm.jit import inlined, uncounted

POINT, COMMA, TEXT = 1, 2, 3
"""What a column has shown: decimal points, decimal commas, or what must be judged by its text."""

_NEWLINE, _RETURN, _COMMA, _POINT = b"\n\r,."
_GLANCE = 2**16  # beyond so many bytes, a few rows are first looked for at the start
_KNOWN = dict.fromkeys(sorted(MISSING), np.nan) | {
    spelt(word): value for word, value in TRUTHS.items() for spelt in (str.lower, str.title, str.upper)
}
_WORDS = np.array([int.from_bytes(word.encode(), "little") for word in _KNOWN])
_MEANINGS = np.array([np.nan, *_KNOWN.values()])


@dataclass(frozen=True)
class Records:
    """Whole rows, without the blank ones."""

    text: Array
    lines: Indices
    """The number of lines before each row."""
    fields: Indices
    bounds: Array
    """For each row in turn, where its cells start, and then where one more would."""
    values: Vector
    """One for each cell. A gap is NaN, and those of a column with `TEXT` mean nothing."""
    kinds: Array
    """For each column."""
    used_bytes: int
    used_lines: int

    def rows(self) -> list[list[str]]:
        """Return the cells of text that holds no NUL."""
        ends = np.cumsum(self.fields)
        places = np.arange(len(self.values)) + np.repeat(np.arange(len(ends)), self.fields)
        words = words_of(self.text, self.bounds[places], self.bounds[places + 1])
        return [words[start:stop] for start, stop in pairwise([0, *ends.tolist()])]


def lines_end(text: bytes) -> int:
    """Return where the last whole line ends. A newline may yet follow a return in the last place."""
    newline = text.rfind(b"\n")
    return max(newline, text.rfind(b"\r", newline + 1, -1)) + 1


def find_records(text: bytes, delimiter: str, most: int | None = None, width: int = 0) -> Records:
    """Return the rows of `text` that end in it, or the first `most`. So many columns are read as numbers."""
    if most and len(text) > _GLANCE:
        early = find_records(text[: len(text) // 8], delimiter, most, width)
        if len(early.lines) == most:
            return early
    whole = np.frombuffer(text, np.uint8, lines_end(text))
    kinds = np.append(np.zeros(width, np.uint8), np.uint8(TEXT))
    stops, endings = find_stops(whole, ord(delimiter))
    values, marks = read_cells(whole, stops)
    facts = np.empty((min(most or endings, endings), 2), np.int64)
    bounds = np.empty(len(stops) + len(facts), np.int32)
    rows, cells, *used = _scan(whole, ord(delimiter), stops, marks, kinds, facts, bounds, values)
    lines, fields = facts[:rows].T
    return Records(whole, lines, fields, bounds[: cells + rows], values[:cells], kinds[:-1], *used)


@inlined
def _plain(text: Array, at: int, stop: int, other_mark: int) -> tuple[float, int]:
    """Return the number that fills a cell, and its decimal mark or 0, or −1 if there is no such number."""
    at = past_spaces(text, at)
    quoted = byte_at(text, at) == QUOTE
    value, at, mark = number_at(text, at + 1 if quoted else at, other_mark)
    if at < 0 or np.isnan(value) or (quoted and byte_at(text, at) != QUOTE):
        return value, -1
    return value, mark if past_spaces(text, at + quoted) == stop else -1


@inlined
def _pass_quotes(text: Array, at: int) -> tuple[int, int, bool]:
    """Return their end, or −1 if they are open; the newlines in them; and whether they hold anything."""
    lines, filled = 0, False
    while byte_at(text, at) == QUOTE:  # a doubled quote closes the cell and opens it
        at += 1
        while at < len(text) and byte_at(text, at) != QUOTE:
            lines, filled, at = lines + (byte_at(text, at) == _NEWLINE), True, at + 1
        if at == len(text):
            return -1, 0, False
        at += 1
    return at, lines, filled


@inlined
def _known(text: Array, start: int, stop: int) -> int:
    """Return the place of a cell's meaning among `_MEANINGS`, or 0 if it has none."""
    word, place = first_bytes(eight_at(text, start), min(stop - start, 8)), 0
    for at in range(len(_WORDS)):
        place += (at + 1) * (word == _WORDS[at])
    return place


@uncounted
def _scan(
    text: Array,
    delimiter: int,
    stops: Array,
    marks: Array,
    kinds: Array,
    facts: Array,
    bounds: Array,
    values: Vector,
) -> tuple[int, int, int, int]:
    """Return the numbers of rows, cells, bytes and lines that were used. `text` ends in a line ending.

    `values` and `marks` come with an entry for each of `stops`, and `values` leaves with one for each cell.
    """
    at = passed = rows = cells = lines = 0
    other_mark = _POINT if delimiter == _COMMA else _COMMA
    while rows < len(facts) and at < len(text):
        row_start, cell, inner, filled, byte = at, cells, 0, False, delimiter
        while byte == delimiter:
            column, stop = np.uint64(min(cell - cells, len(kinds) - 1)), stops[np.uint64(passed)]
            bounds[np.uint64(cell + rows)] = at
            value, mark = values[np.uint64(passed)], marks[np.uint64(passed)]
            if not ((mark == 0) | (mark == _POINT) | (mark == other_mark)):
                value, mark = _plain(text, at, stop, other_mark) if kinds[column] < TEXT else (np.nan, -1)
            if mark >= 0:
                kind, filled = POINT * (mark == _POINT) + COMMA * (mark == _COMMA), True
            else:
                start = past_spaces(text, at)
                at, more, holds = _pass_quotes(text, start)
                if at < 0:
                    return rows, cells, row_start, lines
                while stop < at:
                    passed += 1
                    stop = stops[passed]
                known = _known(text, start, stop) if kinds[column] < TEXT else 0
                value, kind = _MEANINGS[known], 0 if known else TEXT
                inner, filled = inner + more, filled | holds | (stop > at)
            if kind & ~kinds[column]:
                kinds[column] |= kind
            values[np.uint64(cell)], byte = value, byte_at(text, stop)
            cell, passed, at = cell + 1, passed + 1, stop + 1
        if filled:
            bounds[cell + rows], facts[rows, 0], facts[rows, 1] = at, lines, cell - cells
            rows, cells = rows + 1, cell
        if byte == _RETURN and at < len(text) and byte_at(text, at) == _NEWLINE:
            at, passed = at + 1, passed + 1
        lines += inner + 1
    return rows, cells, at, lines
