"""The compiled pass that finds the rows of delimited text, so that each keeps the number of its line."""

# ruff: noqa: SIM109 (numba compiles `in` to a loop)

from dataclasses import dataclass

import numpy as np

from kubesvm.arrays import Array
from kubesvm.jit import compiled

_NEWLINE, _RETURN, _SPACE, _QUOTE = b'\n\r "'


@dataclass(frozen=True)
class Records:
    text: Array
    """Whole rows, without blank ones, and without the spaces that start a field."""
    ends: Array
    """Where each row ends in `text`."""
    lines: Array
    """The number of lines before each row."""
    fields: Array
    used_bytes: int
    used_lines: int


def find_records(text: bytes, delimiter: str, most: int | None = None) -> Records:
    """Return the rows of `text` that end in it, or the first `most` of them."""
    out, facts = np.empty(len(text), np.uint8), np.empty((most or len(text) // 2 + 1, 3), np.int32)
    rows, used_bytes, used_lines = _tidy(np.frombuffer(text, np.uint8), ord(delimiter), out, facts)
    ends, lines, fields = facts[:rows].T.astype(np.int64)
    return Records(out[: ends[-1] if rows else 0], ends, lines, fields, used_bytes, used_lines)


@compiled
def _tidy(text: Array, delimiter: int, out: Array, facts: Array) -> tuple[int, int, int]:
    at = size = rows = lines = used_bytes = used_lines = 0
    while rows < len(facts):
        fields, filled, byte, start = 0, False, delimiter, size
        while byte == delimiter:
            fields += 1
            while at < len(text) and text[at] == _SPACE:
                at += 1
            while at < len(text) and text[at] == _QUOTE:  # a doubled quote closes the field and opens it
                out[size] = _QUOTE
                size, at, byte = size + 1, at + 1, 0
                while at < len(text) and byte != _QUOTE:
                    byte = out[size] = text[at]
                    lines += byte == _NEWLINE
                    filled |= byte != _QUOTE
                    size, at = size + 1, at + 1
            first = at
            while True:
                if at >= len(text):
                    return rows, used_bytes, used_lines
                byte = out[np.uint64(size)] = text[np.uint64(at)]
                size, at = size + 1, at + 1
                if byte == delimiter or byte == _NEWLINE or byte == _RETURN:
                    break
            filled |= at > first + 1
        if byte == _RETURN:
            if at == len(text):  # a newline may follow
                break
            at += text[at] == _NEWLINE
            out[size - 1] = _NEWLINE
        if filled:
            facts[rows, 0], facts[rows, 1], facts[rows, 2] = size, used_lines, fields
            rows += 1
        else:
            size = start
        lines += 1
        used_bytes, used_lines = at, lines
    return rows, used_bytes, used_lines
