"""Decimal numbers in text, read by compiled code and rounded correctly."""

# ruff: noqa: SIM109 (numba compiles `in` to a loop)

import numpy as np

from kubesvm.arrays import Array
from kubesvm.data.eights import EACH, byte_at, eight_at, zeros_before
from kubesvm.jit import inlined

TENS = 10 ** np.arange(19)
REACH = 250
"""The powers of ten for which the products below stay normal."""

_PLUS, _MINUS, _POINT, _ZERO, _NINE, _UPPER_E, _LOWER_E = b"+-.09Ee"


def _two_doubles(exponent: int) -> tuple[float, float]:
    """Their sum is that power of ten."""
    top, bottom = 10 ** max(exponent, 0), 10 ** max(-exponent, 0)
    over, under = (head := top / bottom).as_integer_ratio()
    return head, (top * under - over * bottom) / (bottom * under)


POWERS, _TAILS = map(np.array, zip(*map(_two_doubles, range(-REACH, REACH + 1)), strict=True))


@inlined
def _halves(x: float) -> tuple[float, float]:
    """Split x into two parts whose products are exact (Veltkamp)."""
    scaled = x * (2.0**27 + 1)
    head = scaled - (scaled - x)
    return head, x - head


@inlined
def times_ten_to(x: float, exponent: int) -> tuple[float, float]:
    """Return x × 10^exponent as the sum of two doubles (Dekker). It is exact for exponents from 0 to 22."""
    power: float = POWERS[np.uint64(REACH + exponent)]
    product = x * power
    a, b = _halves(x)
    c, d = _halves(power)
    return product, ((a * c - product) + a * d + b * c) + b * d + x * _TAILS[np.uint64(REACH + exponent)]


@inlined
def nearest_double(digits: int, exponent: int, truncated: bool) -> float:
    """Return the double nearest to digits × 10^exponent, or NaN if that is too close to call.

    Small operands are exact, so one operation rounds correctly. Their limit is far from the usual 15 to 17
    digits, so that the branch can be foreseen.
    """
    if digits < 10**13 and abs(exponent) <= 22:
        exact: float = POWERS[np.uint64(REACH + abs(exponent))]
        return digits / exact if exponent < 0 else digits * exact
    return np.nan if abs(exponent) > REACH else _nearest_product(digits, exponent, truncated)


@inlined
def _nearest_product(digits: int, exponent: int, truncated: bool) -> float:
    """It is taken to about 100 bits, and is accepted if both ends of its error interval round alike."""
    head = float(digits)
    power: float = POWERS[np.uint64(REACH + exponent)]
    product, rest = times_ten_to(head, exponent)
    rest += (digits - int(head)) * power
    doubt = product * 2.0**-95
    low = product + (rest - doubt)
    high = product + (rest + doubt + (power if truncated else 0.0))
    return low if low == high else np.nan


@inlined
def _not_digits(eight: int) -> int:
    """Return the top bit of each byte that is above 9. Those after the first may be wrong."""
    return ((eight + EACH * 0x76) | eight) & EACH << 7


@inlined
def _value(eight: int) -> int:
    """Return the number whose digits are these bytes."""
    eight = (eight * 10 + (eight >> 8)) & 0x00FF00FF00FF00FF
    eight = (eight * 100 + (eight >> 16)) & 0x0000FFFF0000FFFF
    return (eight * 10_000 + (eight >> 32)) & 0xFFFFFFFF


@inlined
def _aligned(eight: int, count: int) -> int:
    """Return the first so many bytes as digits, with zeros before them."""
    half = 32 - 4 * count  # a single shift cannot be by 64
    return (eight ^ EACH * _ZERO) << half << half


@inlined
def _around_mark(eight: int, count: int) -> tuple[int, int, int]:
    """Return so many bytes' digits, how many follow a mark, and that: 0 if none, and −1 if no number."""
    eight = _aligned(eight, count)
    one = (_not_digits(eight) >> 7) & EACH  # 1 in the mark's byte
    some = 1 if one else 0
    before = one - some
    mark = ((eight ^ EACH * _ZERO) & one * 0xFF) * EACH >> 56 & 0xFF
    decimals = 7 - ((before & EACH) * EACH >> 56) if one else 0
    digits = _value((eight & before) << 8 | eight & ~(before << 8 | 0xFF * some))
    return digits, decimals & 7, -1 if (one & one - 1 != 0) | (count == some) else mark


@inlined
def short_number(first: int, length: int) -> tuple[float, int]:
    """Read digits and a mark that fill up to 8 bytes, with no branch. The mark is `_around_mark`'s."""
    digits, decimals, mark = _around_mark(first, min(length, 8))
    return np.int32(digits) / POWERS[np.uint64(REACH + decimals)], mark if length <= 8 else -1


@inlined
def long_number(first: int, second: int, third: int, length: int) -> tuple[float, int]:
    """As `short_number`, for up to 24 bytes, of which the first 8 hold any mark."""
    digits, decimals, mark = _around_mark(first, min(length, 8))
    more = min(max(length - 8, 0), 16)
    last = max(more - 8, 0)
    second, third = _aligned(second, more - last), _aligned(third, last)
    sound = (_not_digits(second) | _not_digits(third) == 0) & (digits < TENS[np.uint64(18 - more)])
    digits = digits * TENS[np.uint64(more)] + _value(second) * TENS[np.uint64(last)] + _value(third)
    value = _nearest_product(digits if sound else 0, -decimals - more if mark else 0, False)
    return value, mark if sound & (length <= 24) & (value == value) else -1


@inlined
def digits_at(text: Array, at: int, value: int) -> tuple[int, int, int]:
    """Append the digits here to `value`, up to 18 in all. Return it, their end, and how many are left out."""
    while True:
        eight = eight_at(text, at)
        count = zeros_before(_not_digits(eight ^ EACH * _ZERO))
        if value >= TENS[np.uint64(18 - count)]:
            break
        value, at = value * TENS[np.uint64(count)] + _value(_aligned(eight, count)), at + count
        if count < 8:
            return value, at, 0
    dropped = 0
    while _ZERO <= byte_at(text, at) <= _NINE:
        if value < 10**17:
            value = 10 * value + byte_at(text, at) - _ZERO
        else:
            dropped += 1
        at += 1
    return value, at, dropped


@inlined
def number_at(text: Array, at: int, other_mark: int) -> tuple[float, int, int]:
    """Return the number that starts here, its end or −1 if there is none, and its decimal mark or 0.

    The mark is a point or the `other_mark`. The number is NaN if it cannot be rounded for certain.
    The text must go on beyond it.
    """
    sign = byte_at(text, at)
    start = at + ((sign == _MINUS) | (sign == _PLUS))
    digits, at, dropped = digits_at(text, start, 0)
    exponent, mark = dropped, byte_at(text, at)
    pointed = mark == _POINT or mark == other_mark
    if pointed:
        digits, end, more = digits_at(text, at + 1, digits)
        exponent, dropped, at = exponent - (end - at - 1 - more), dropped + more, end
    if at - start == pointed:
        return 0.0, -1, 0
    if byte_at(text, at) == _LOWER_E or byte_at(text, at) == _UPPER_E:
        byte = byte_at(text, at + 1)
        start = at + 1 + ((byte == _MINUS) | (byte == _PLUS))
        written, at, _ = digits_at(text, start, 0)
        if at == start:
            return 0.0, -1, 0
        exponent += -written if byte == _MINUS else written
    value = nearest_double(digits, exponent, dropped > 0) if exponent | dropped else float(digits)
    return value * (1 - 2 * (sign == _MINUS)), at, mark * pointed
