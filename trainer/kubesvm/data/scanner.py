"""The compiled scanner of LIBSVM text. It finds faults; `svmlight` puts them into words."""

# ruff: noqa: SIM109 (numba compiles `in` to a loop)

import numpy as np

from kubesvm.arrays import Array
from kubesvm.data.eights import byte_at
from kubesvm.data.numerals import digits_at, number_at
from kubesvm.jit import inlined, uncounted

MAX_INDEX = 2**31 - 2

OK, BAD_LABEL, BAD_PAIR, BAD_VALUE, LOW_INDEX, HIGH_INDEX, OUT_OF_ORDER, NO_QID = range(8)

_TAB, _NEWLINE, _SPACE, _HASH, _POINT, _ZERO, _NINE, _COLON, _Q, _I, _D = b"\t\n #.09:qid"


@inlined
def _ends_field(byte: int) -> bool:
    return byte == _SPACE or byte == _NEWLINE or byte == _TAB or byte == _HASH


@inlined
def _number(text: Array, at: int) -> tuple[float, int]:
    """Read a decimal number that fills its field. Return it and where it ends, which is −1 if it is none."""
    value, at, _ = number_at(text, at, _POINT)
    return value, at if at >= 0 and _ends_field(byte_at(text, at)) else -1


@inlined
def _starts_qid(text: Array, at: int) -> bool:
    return byte_at(text, at) == _Q and byte_at(text, at + 1) == _I and byte_at(text, at + 2) == _D


@inlined
def _qid(text: Array, at: int) -> tuple[int, int]:
    """Read `qid:N`. Return N, modulo 2⁶⁴, and where it ends, which is −1 if the field is something else."""
    if byte_at(text, at + 3) != _COLON:
        return 0, -1
    value, end = 0, at + 4
    while _ZERO <= byte_at(text, end) <= _NINE:
        value = 10 * value + byte_at(text, end) - _ZERO
        end += 1
    return value, end if end > at + 4 and _ends_field(byte_at(text, end)) else -1


@inlined
def _next_field(text: Array, at: int) -> int:
    """Pass blanks and any comment, to a field or the end of the line."""
    while byte_at(text, at) == _SPACE or byte_at(text, at) == _TAB:
        at += 1
    if byte_at(text, at) == _HASH:
        while byte_at(text, at) != _NEWLINE:
            at += 1
    return at


@uncounted
def scan(
    text: Array,
    lowest: int,
    leading: int,
    grouped: bool,
    zeros: bool,
    labels: Array,
    qids: Array,
    ends: Array,
    indices: Array,
    values: Array,
    doubts: Array,
) -> tuple[int, int, int, int, int, int, int, int]:
    """Scan whole lines of `text`, which must end in a newline, into rows that keep `zeros` or not.

    Row r has so many `leading` labels, and the indices and values up to `ends[r]`. A number that could not be
    rounded for certain is NaN, and `doubts` lists where the fields of those begin. The arrays need room for
    `len(text) // 2 + 1` entries.

    Return the fault or OK and where its field begins; the numbers of lines, rows, values and doubts; and the
    lowest and the highest index. After OUT_OF_ORDER, the last is the index that came before.
    """
    at = lines = rows = count = doubted = 0
    low, high, fault = MAX_INDEX, -1, OK
    while at < len(text):
        at = start = _next_field(text, at)
        if byte_at(text, at) != _NEWLINE:
            for label in range(rows * leading, (rows + 1) * leading):
                labels[label], at = _number(text, at)
                if at < 0:
                    return BAD_LABEL, start, lines, rows, count, doubted, low, high
                if np.isnan(labels[label]):
                    doubts[doubted] = start
                    doubted += 1
                at = start = _next_field(text, at)
            fault = NO_QID if grouped else OK
            while _starts_qid(text, at):
                start, fault = at, OK
                qids[rows], at = _qid(text, at)
                if at < 0:
                    return BAD_PAIR, start, lines, rows, count, doubted, low, high
                at = _next_field(text, at)
            previous = -1
            while fault == OK and byte_at(text, at) != _NEWLINE:
                start = at
                index, at, _ = digits_at(text, at, 0)
                if at == start or byte_at(text, at) != _COLON:
                    fault = BAD_PAIR
                elif index < lowest or index > MAX_INDEX:
                    fault = LOW_INDEX if index < lowest else HIGH_INDEX
                elif index <= previous:
                    return OUT_OF_ORDER, start, lines, rows, count, doubted, low, previous
                else:
                    value, at = _number(text, at + 1)
                    if at < 0:
                        return BAD_VALUE, start, lines, rows, count, doubted, low, high
                    if np.isnan(value):
                        doubts[doubted] = start
                        doubted += 1
                    indices[np.uint64(count)], values[np.uint64(count)] = index, value
                    count += zeros | (value != 0)
                    low, previous = min(low, index), index
                    at = _next_field(text, at)
            if fault != OK:
                return fault, start, lines, rows, count, doubted, low, high
            high, ends[rows] = max(high, previous), count
            rows += 1
        at += 1
        lines += 1
    return OK, at, lines, rows, count, doubted, low, high
