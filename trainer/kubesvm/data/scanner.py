"""The compiled scanner of LIBSVM text. It finds faults; `svmlight` puts them into words."""

# ruff: noqa: SIM109 (numba compiles `in` to a loop)

from fractions import Fraction

import numpy as np

from kubesvm.arrays import Array
from kubesvm.jit import compiled, inlined

MAX_INDEX = 2**31 - 2

OK, BAD_LABEL, BAD_PAIR, BAD_VALUE, LOW_INDEX, HIGH_INDEX, OUT_OF_ORDER, NO_QID = range(8)

_TAB, _NEWLINE, _SPACE, _HASH, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _COLON = b"\t\n #+-.09:"
_UPPER_E, _LOWER_E, _Q, _I, _D = b"Eeqid"

# Each power of ten as the sum of two doubles, in the range where the products below stay normal.
REACH = 250
_POWERS = [Fraction(10) ** exponent for exponent in range(-REACH, REACH + 1)]
_HEADS = np.array([float(power) for power in _POWERS])
_TAILS = np.array([float(power - Fraction(float(power))) for power in _POWERS])


@inlined
def _halves(x: float) -> tuple[float, float]:
    """Split x into two parts whose products are exact (Veltkamp)."""
    scaled = x * (2.0**27 + 1)
    head = scaled - (scaled - x)
    return head, x - head


@inlined
def times_ten_to(x: float, exponent: int) -> tuple[float, float]:
    """Return x × 10^exponent as the sum of two doubles (Dekker). It is exact for exponents from 0 to 22."""
    power: float = _HEADS[REACH + exponent]
    product = x * power
    a, b = _halves(x)
    c, d = _halves(power)
    return product, ((a * c - product) + a * d + b * c) + b * d + x * _TAILS[REACH + exponent]


@inlined
def _nearest(digits: int, exponent: int, truncated: bool) -> float:
    """Return the double nearest to digits × 10^exponent, or NaN if that is too close to call.

    Small operands are exact, so one operation rounds correctly. Otherwise the product is taken to about
    100 bits, and is accepted when both ends of its error interval round to the same double.
    """
    head = float(digits)
    if digits <= 2**53 and abs(exponent) <= 22:
        exact: float = _HEADS[REACH + abs(exponent)]
        return head / exact if exponent < 0 else head * exact
    if abs(exponent) > REACH:
        return np.nan
    power: float = _HEADS[REACH + exponent]
    product, rest = times_ten_to(head, exponent)
    rest += (digits - int(head)) * power
    doubt = product * 2.0**-95
    low = product + (rest - doubt)
    high = product + (rest + doubt + (power if truncated else 0.0))
    return low if low == high else np.nan


@inlined
def _byte(text: Array, at: int) -> int:
    byte: int = text[np.uint64(at)]  # an unsigned index spares the test for a negative one
    return byte


@inlined
def _ends_field(byte: int) -> bool:
    return byte == _SPACE or byte == _NEWLINE or byte == _TAB or byte == _HASH


@inlined
def _whole(text: Array, at: int) -> tuple[int, int]:
    """Read digits, and return their value, which saturates far above `MAX_INDEX`, and where they end."""
    value = 0
    while _ZERO <= _byte(text, at) <= _NINE:
        if value < 2**40:
            value = 10 * value + _byte(text, at) - _ZERO
        at += 1
    return value, at


@inlined
def _number(text: Array, at: int) -> tuple[float, int]:
    """Read a decimal number that fills its field. Return it and where it ends, which is −1 if it is none."""
    sign = _byte(text, at)
    if sign == _MINUS or sign == _PLUS:
        at += 1
    digits = exponent = after_point = 0
    start, truncated = at, False
    while True:
        byte = _byte(text, at)
        if _ZERO <= byte <= _NINE:
            if digits < 10**17:
                digits = 10 * digits + byte - _ZERO
                exponent -= after_point
            else:
                truncated = True
                exponent += 1 - after_point
        elif byte == _POINT and not after_point:
            after_point = 1
        else:
            break
        at += 1
    if at - start == after_point:
        return 0.0, -1
    if byte == _LOWER_E or byte == _UPPER_E:
        byte = _byte(text, at + 1)
        start = at + (2 if byte == _MINUS or byte == _PLUS else 1)
        written, at = _whole(text, start)
        if at == start:
            return 0.0, -1
        exponent += -written if byte == _MINUS else written
    value = _nearest(digits, exponent, truncated)
    return -value if sign == _MINUS else value, at if _ends_field(_byte(text, at)) else -1


@inlined
def _starts_qid(text: Array, at: int) -> bool:
    return _byte(text, at) == _Q and _byte(text, at + 1) == _I and _byte(text, at + 2) == _D


@inlined
def _qid(text: Array, at: int) -> tuple[int, int]:
    """Read `qid:N`. Return N, modulo 2⁶⁴, and where it ends, which is −1 if the field is something else."""
    if _byte(text, at + 3) != _COLON:
        return 0, -1
    value, end = 0, at + 4
    while _ZERO <= _byte(text, end) <= _NINE:
        value = 10 * value + _byte(text, end) - _ZERO
        end += 1
    return value, end if end > at + 4 and _ends_field(_byte(text, end)) else -1


@inlined
def _next_field(text: Array, at: int) -> int:
    """Pass blanks and any comment, to a field or the end of the line."""
    while _byte(text, at) == _SPACE or _byte(text, at) == _TAB:
        at += 1
    if _byte(text, at) == _HASH:
        while _byte(text, at) != _NEWLINE:
            at += 1
    return at


@compiled
def scan(
    text: Array,
    lowest: int,
    labelled: bool,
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

    Row r has the indices and values up to `ends[r]`. A number that could not be rounded for certain is NaN,
    and `doubts` lists where the fields of those begin. The arrays need room for `len(text) // 2` entries.

    Return the fault or OK and where its field begins; the numbers of lines, rows, values and doubts; and the
    lowest and the highest index. After OUT_OF_ORDER, the last is the index that came before.
    """
    at = lines = rows = count = doubted = 0
    low, high, fault = MAX_INDEX, -1, OK
    while at < len(text):
        at = start = _next_field(text, at)
        if _byte(text, at) != _NEWLINE:
            if labelled:
                labels[rows], at = _number(text, at)
                if at < 0:
                    return BAD_LABEL, start, lines, rows, count, doubted, low, high
                if np.isnan(labels[rows]):
                    doubts[doubted] = start
                    doubted += 1
                at = _next_field(text, at)
            fault = NO_QID if grouped else OK
            while _starts_qid(text, at):
                start, fault = at, OK
                qids[rows], at = _qid(text, at)
                if at < 0:
                    return BAD_PAIR, start, lines, rows, count, doubted, low, high
                at = _next_field(text, at)
            previous = -1
            while fault == OK and _byte(text, at) != _NEWLINE:
                start = at
                index, at = _whole(text, at)
                if at == start or _byte(text, at) != _COLON:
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
