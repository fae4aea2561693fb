"""The compiled scanner of LIBSVM text. It finds faults; `svmlight` puts them into words."""

# ruff: noqa: SIM109 (numba compiles `in` to a loop)

from fractions import Fraction

import numpy as np

from kubesvm.arrays import Array
from kubesvm.jit import compiled, inlined

MAX_INDEX = 2**31 - 2

OK, BAD_LABEL, BAD_PAIR, BAD_VALUE, LOW_INDEX, HIGH_INDEX, OUT_OF_ORDER = range(7)

_TAB, _NEWLINE, _SPACE, _HASH, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _COLON = b"\t\n #+-.09:"
_UPPER_E, _LOWER_E, _Q, _I, _D = b"Eeqid"

# Each power of ten as the sum of two doubles, in the range where the products below stay normal.
_REACH = 250
_POWERS = [Fraction(10) ** exponent for exponent in range(-_REACH, _REACH + 1)]
_HEADS = np.array([float(power) for power in _POWERS])
_TAILS = np.array([float(power - Fraction(float(power))) for power in _POWERS])


@inlined
def _halves(x: float) -> tuple[float, float]:
    """Split x into two parts whose products are exact (Veltkamp)."""
    scaled = x * (2.0**27 + 1)
    head = scaled - (scaled - x)
    return head, x - head


@inlined
def _nearest(digits: int, exponent: int, truncated: bool) -> float:
    """Return the double nearest to digits × 10^exponent, or NaN if that is too close to call.

    Small operands are exact, so one operation rounds correctly. Otherwise the product is taken to about
    100 bits (Dekker), and is accepted when both ends of its error interval round to the same double.
    """
    head = float(digits)
    if digits <= 2**53 and abs(exponent) <= 22:
        exact: float = _HEADS[_REACH + abs(exponent)]
        return head / exact if exponent < 0 else head * exact
    if abs(exponent) > _REACH:
        return np.nan
    power: float = _HEADS[_REACH + exponent]
    product = head * power
    a, b = _halves(head)
    c, d = _halves(power)
    rest: float = ((a * c - product) + a * d + b * c) + b * d
    rest += head * _TAILS[_REACH + exponent] + (digits - int(head)) * power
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


@compiled
def scan(text: Array, lowest: int, indices: Array, values: Array, starts: Array) -> tuple[int, int, int, int]:
    """Scan whole lines of `text`, which must end in a newline, into fields.

    Field k begins at `text[starts[k]]`, and is `indices[k]:values[k]`, or a label if its index is −1. A
    value that could not be rounded for certain is NaN. The arrays need room for `len(text) // 2` fields.
    Return the fault or OK, where its field begins, the number of fields read and the number of lines.
    """
    at = count = lines = 0
    previous = -2  # the last index of this line: −1 after the label, −2 before it
    while at < len(text):
        byte = _byte(text, at)
        if _ends_field(byte):
            if byte == _HASH:
                while _byte(text, at + 1) != _NEWLINE:
                    at += 1
            elif byte == _NEWLINE:
                previous = -2
                lines += 1
            at += 1
            continue
        start, index = at, -1
        if previous == -1 and byte == _Q and _byte(text, at + 1) == _I and _byte(text, at + 2) == _D:
            if _byte(text, at + 3) == _COLON:
                _, at = _whole(text, at + 4)
            if at <= start + 4 or not _ends_field(_byte(text, at)):
                return BAD_PAIR, start, count, lines
            continue
        if previous != -2:
            index, at = _whole(text, at)
            if at == start or _byte(text, at) != _COLON:
                return BAD_PAIR, start, count, lines
            if index < lowest or index > MAX_INDEX:
                return LOW_INDEX if index < lowest else HIGH_INDEX, start, count, lines
            if index <= previous:
                return OUT_OF_ORDER, start, count, lines
            at += 1
        value, at = _number(text, at)
        if at < 0:
            return BAD_LABEL if index < 0 else BAD_VALUE, start, count, lines
        slot = np.uint64(count)
        indices[slot], values[slot], starts[slot] = index, value, start
        previous = index
        count += 1
    return OK, at, count, lines
