"""The compiled pass over delimited text. It finds the rows and their cells, and reads those of numbers."""

# ruff: noqa: SIM109 (numba compiles `in` to a loop)

from dataclasses import dataclass

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.data.cells import MISSING
from kubesvm.data.eights import byte_at, eight_at, marked, store_eight, zeros_before
from kubesvm.data.labels import TRUTHS
from kubesvm.data.numerals import number_at
from kubesvm.jit import inlined, uncounted

POINT, COMMA, TEXT = 1, 2, 3
"""What a column has shown: decimal points, decimal commas, or what must be judged by its text."""

_NEWLINE, _RETURN, _SPACE, _QUOTE, _COMMA, _POINT = b'\n\r ",.'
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

    def cells(self, starts: Array, nexts: Array) -> tuple[Array, Array]:
        """Return the text of the cells between these bounds, without quotes, and its offsets."""
        starts, nexts = np.array(starts), np.array(nexts)
        out, offsets = np.empty(nexts.sum() - starts.sum() + 8, np.uint8), np.zeros(len(starts) + 1, np.int32)
        _gather(self.text, starts, nexts, out, offsets)
        return out[: offsets[-1]], offsets

    def rows(self) -> list[list[str]]:
        """Return the cells of text that holds no NUL."""
        rows = []
        for bounds in np.split(self.bounds, np.cumsum(self.fields + 1))[:-1]:
            text, offsets = self.cells(bounds[:-1], bounds[1:])
            rows.append(np.insert(text, offsets[1:-1], 0).tobytes().decode().split("\0"))
        return rows


def lines_end(text: bytes) -> int:
    """Return where the last whole line ends. A newline may yet follow a return in the last place."""
    newline = text.rfind(b"\n")
    return max(newline, text.rfind(b"\r", newline + 1, -1)) + 1


def find_records(text: bytes, delimiter: str, most: int | None = None, width: int = 0) -> Records:
    """Return the rows of `text` that end in it, or the first `most`. So many columns are read as numbers."""
    whole = np.frombuffer(text, np.uint8, lines_end(text))
    kinds = np.append(np.zeros(width, np.uint8), np.uint8(TEXT))
    delimiters, endings = _count(whole, ord(delimiter))
    facts = np.empty((min(most or endings, endings), 2), np.int64)
    bounds, values = np.empty(delimiters + 2 * len(facts), np.int32), np.empty(delimiters + len(facts))
    rows, cells, *used = _scan(whole, ord(delimiter), kinds, facts, bounds, values)
    lines, fields = facts[:rows].T
    return Records(whole, lines, fields, bounds[: cells + rows], values[:cells], kinds[:-1], *used)


@uncounted
def _count(text: Array, delimiter: int) -> tuple[int, int]:
    delimiters = endings = 0
    for block in range(len(text) // 128 + 1):
        some = others = np.uint8(0)  # narrow sums fill a vector
        for at in range(128 * block, min(128 * block + 128, len(text))):
            byte = text[np.uint64(at)]
            some = np.uint8(some + (byte == np.uint8(delimiter)))
            others = np.uint8(others + ((byte == _NEWLINE) | (byte == _RETURN)))
        delimiters, endings = delimiters + int(some), endings + int(others)
    return delimiters, endings


@inlined
def _ends_cell(byte: int, delimiter: int) -> bool:
    return byte == delimiter or byte == _NEWLINE or byte == _RETURN


@inlined
def _past_spaces(text: Array, at: int) -> int:
    while byte_at(text, at) == _SPACE:
        at += 1
    return at


@inlined
def _plain(text: Array, at: int, delimiter: int) -> tuple[float, int, int]:
    """Return the number that fills a cell, the cell's end or −1 if there is no such number, and its kind."""
    quoted = byte_at(text, at) == _QUOTE
    value, at, mark = number_at(text, at + 1 if quoted else at, _POINT if delimiter == _COMMA else _COMMA)
    if at < 0 or np.isnan(value) or (quoted and byte_at(text, at) != _QUOTE):
        return value, -1, 0
    at = _past_spaces(text, at + quoted)
    kind = POINT * (mark == _POINT) + COMMA * (mark == _COMMA)
    return value, at if _ends_cell(byte_at(text, at), delimiter) else -1, kind


@inlined
def _pass_cell(text: Array, at: int, delimiter: int) -> tuple[int, int, bool]:
    """Return a cell's end, or −1 if its quote is open; the newlines in it; and whether it holds anything."""
    lines, filled = 0, False
    while byte_at(text, at) == _QUOTE:  # a doubled quote closes the cell and opens it
        at += 1
        while at < len(text) and byte_at(text, at) != _QUOTE:
            lines, filled, at = lines + (byte_at(text, at) == _NEWLINE), True, at + 1
        if at == len(text):
            return -1, 0, False
        at += 1
    first, count = at, 8
    while count == 8:
        eight = eight_at(text, at)
        count = zeros_before(marked(eight, delimiter) | marked(eight, _NEWLINE) | marked(eight, _RETURN))
        at += count
    return at, lines, filled or at > first


@inlined
def _known(text: Array, start: int, stop: int) -> int:
    """Return the place of a cell's meaning among `_MEANINGS`, or 0 if it has none."""
    word, place = eight_at(text, start) & (1 << 8 * min(stop - start, 7)) - 1, 0
    for at in range(len(_WORDS)):
        place += (at + 1) * (word == _WORDS[at])
    return place


@uncounted
def _scan(
    text: Array, delimiter: int, kinds: Array, facts: Array, bounds: Array, values: Vector
) -> tuple[int, int, int, int]:
    """`text` ends in a line ending. Return the numbers of rows, cells, bytes and lines that were used."""
    at = rows = cells = lines = 0
    while rows < len(facts) and at < len(text):
        row_start, cell, inner, filled, byte = at, cells, 0, False, delimiter
        while byte == delimiter:
            column = np.uint64(min(cell - cells, len(kinds) - 1))
            bounds[np.uint64(cell + rows)] = at
            start, at, value, kind = _past_spaces(text, at), -1, np.nan, 0
            if kinds[column] < TEXT:
                value, at, kind = _plain(text, start, delimiter)
            if at >= 0:
                filled = True
            else:
                at, more, holds = _pass_cell(text, start, delimiter)
                if at < 0:
                    return rows, cells, row_start, lines
                known = _known(text, start, at) if kinds[column] < TEXT else 0
                value, kind, inner, filled = (
                    _MEANINGS[known],
                    0 if known else TEXT,
                    inner + more,
                    filled | holds,
                )
            if kind & ~kinds[column]:
                kinds[column] |= kind
            values[np.uint64(cell)], byte = value, byte_at(text, at)
            cell, at = cell + 1, at + 1
        if filled:
            bounds[cell + rows], facts[rows, 0], facts[rows, 1] = at, lines, cell - cells
            rows, cells = rows + 1, cell
        at += byte == _RETURN and at < len(text) and byte_at(text, at) == _NEWLINE
        lines += inner + 1
    return rows, cells, at, lines


@uncounted
def _gather(text: Array, starts: Array, nexts: Array, out: Array, offsets: Array) -> None:
    size = 0
    for cell in range(len(starts)):
        at, stop = _past_spaces(text, np.int64(starts[cell])), nexts[cell] - 1  # type: ignore[arg-type]
        while byte_at(text, at) == _QUOTE:
            at += 1
            while byte_at(text, at) != _QUOTE:
                out[size], size, at = text[at], size + 1, at + 1
            at += 1
            out[size] = _QUOTE
            size += byte_at(text, at) == _QUOTE
        for step in range(0, stop - at, 8):
            store_eight(out, size + step, eight_at(text, at + step))
        size += stop - at
        offsets[cell + 1] = size
