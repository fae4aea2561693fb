"""Delimited text as if it had no quotes and only simple numbers, which is work for vectors."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from kubesvm.arrays import Array, Vector
from kubesvm.data.eights import byte_at, load_eight, matches
from kubesvm.data.numerals import long_number, short_number
from kubesvm.jit import uncounted

_NEWLINE, _RETURN, _MINUS = b"\n\r-"
_TILE = 256


def find_stops(text: Array, delimiter: int) -> tuple[Array, int]:
    """Return where each delimiter, newline and return is, and how many are the latter two."""
    delimiters, endings = _count(text, delimiter)
    _list(text, delimiter, stops := np.empty(delimiters + endings, np.int32))
    return stops, endings


def read_cells(text: Array, stops: Array) -> tuple[Vector, Array]:
    """Return the number before each stop, and its decimal mark: 0 if none, and below 0 if it was not read."""
    values, marks = np.empty(len(stops)), np.empty(len(stops), np.int8)
    _read(text, stops, values, marks, np.empty((4, _TILE), np.int64))
    return values, marks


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


@uncounted
def _list(text: Array, delimiter: int, stops: Array) -> None:
    count, whole = 0, len(text) // 64 * 64
    for at in range(0, whole, 64):
        bits = matches(text, at, delimiter) | matches(text, at, _NEWLINE) | matches(text, at, _RETURN)
        while bits:
            stops[np.uint64(count)] = at + trailing_zeros(bits)
            count, bits = count + 1, bits & bits - 1
    for at in range(whole, len(text)):
        if text[at] == delimiter or text[at] == _NEWLINE or text[at] == _RETURN:
            stops[count] = at
            count += 1


@uncounted
def _read(text: Array, stops: Array, values: Vector, marks: Array, scratch: Array) -> None:
    """A tile's bytes are gathered first. `sizes` are twice the lengths, and odd after a minus."""
    at, firsts, seconds, thirds, sizes = 0, scratch[0], scratch[1], scratch[2], scratch[3]
    for tile in range(0, len(stops), _TILE):
        count, long = min(_TILE, len(stops) - tile), 0
        for cell in range(count):
            negative, stop = byte_at(text, at) == _MINUS, stops[np.uint64(tile + cell)]
            start, at = at + negative, stop + 1
            if start + 24 > len(text):
                sizes[cell] = 0
                continue
            firsts[cell], seconds[cell] = load_eight(text, start), load_eight(text, start + 8)
            thirds[cell], sizes[cell] = load_eight(text, start + 16), 2 * (stop - start) + negative
            long += stop - start > 8
        own_values, own_marks = values[tile:], marks[tile:]
        if 8 * long < count:
            for cell in range(count):
                value, own_marks[cell] = short_number(firsts[cell], sizes[cell] >> 1)
                own_values[cell] = -value if sizes[cell] & 1 else value
        else:
            for cell in range(count):
                value, own_marks[cell] = long_number(
                    firsts[cell], seconds[cell], thirds[cell], sizes[cell] >> 1
                )
                own_values[cell] = -value if sizes[cell] & 1 else value
