"""Many numbers as C's printf writes them with %g, to the last digit, for files that must match LIBSVM's."""

import math

import numpy as np

from kubesvm.arrays import Array, Indices, Matrix, Vector
from kubesvm.data.scanner import REACH, times_ten_to
from kubesvm.jit import compiled, inlined

SHORT, EXACT = 6, 17
"""The significant digits of %g and of %.17g."""

_NEWLINE, _SPACE, _PLUS, _MINUS, _POINT, _ZERO, _COLON, _E = b"\n +-.0:e"
_TENS = 10 ** np.arange(19)
_UNSURE = -1
_LONGEST = 38  # an index, a colon, a number and what follows it


def print_rows(table: Array, digits: int) -> bytes:
    """Return a line for each row of finite numbers, with spaces between them."""
    bounds = np.arange(len(table) + 1) * table.shape[1]
    return _printed(table.ravel(), np.full(table.size, digits), np.full(table.size, -1), bounds, False)


def print_samples(labels: Vector | None, samples: Matrix, indices: Indices) -> bytes:
    """Return CSR's rows as svm-scale writes them, with a space after every field. Columns go by `indices`."""
    values, keys, bounds = samples.data, indices[samples.indices], samples.indptr
    if labels is not None:
        values, keys = np.insert(values, bounds[:-1], labels), np.insert(keys, bounds[:-1], -1)
        bounds = bounds + np.arange(len(bounds))
    return _printed(values, np.where(keys < 0, EXACT, SHORT), keys, bounds, True)


def _printed(values: Vector, digits: Indices, keys: Indices, bounds: Indices, trailing: bool) -> bytes:
    values = np.array(values, np.float64)
    digits, keys, bounds = (array.astype(np.int64, copy=False) for array in (digits, keys, bounds))
    mantissas, exponents = np.empty((2, len(values)), np.int64)
    _round(values, digits, mantissas, exponents)
    for at in np.flatnonzero(mantissas == _UNSURE).tolist():
        mantissa, exponent = f"{abs(values[at]):.{digits[at] - 1}e}".split("e")
        mantissas[at], exponents[at] = int(mantissa.replace(".", "")), int(exponent)
    out = np.empty(_LONGEST * len(values) + len(bounds), np.uint8)
    end = _write(np.signbit(values), mantissas, exponents, digits, keys, bounds, trailing, out)
    return out[:end].tobytes()


@compiled
def _round(values: Vector, digits: Indices, mantissas: Indices, exponents: Indices) -> None:
    """Give each value as a whole number of so many digits, and the power of ten of the first of them."""
    for at in range(len(values)):
        size = abs(values[at])
        if size == 0 or not 10.0 ** (20 - REACH) < size < 10.0 ** (REACH - 20):
            mantissas[at], exponents[at] = _UNSURE if size else 0, 0
            continue
        exponent = math.floor(math.log10(size) - 1e-12)  # never too high, and at most one too low
        mantissa = _nearest(size, digits[at] - 1 - exponent)
        if mantissa >= _TENS[digits[at]]:
            exponent += 1
            mantissa = _nearest(size, digits[at] - 1 - exponent)
        mantissas[at], exponents[at] = mantissa, exponent


@inlined
def _nearest(size: float, shift: int) -> int:
    """Round size × 10^shift to a whole number. A tie goes to the even one."""
    head, tail = times_ten_to(size, shift)
    whole, more = math.floor(head), math.floor(tail + 0.5)
    beyond_half = (head - whole - 0.5) + (tail - more)
    if beyond_half < -0.5:  # measure from the half that is nearer
        more, beyond_half = more - 1, (head - whole + 0.5) + (tail - more)
    if abs(beyond_half) < 1e-9 and not 0 <= shift <= 22:
        return _UNSURE
    whole += more
    return whole + (whole % 2 if beyond_half == 0 else beyond_half > 0)


@compiled
def _write(
    negative: Array,
    mantissas: Indices,
    exponents: Indices,
    digits: Indices,
    keys: Indices,
    bounds: Indices,
    trailing: bool,
    out: Array,
) -> int:
    end = 0
    for row in range(len(bounds) - 1):
        for at in range(bounds[row], bounds[row + 1]):
            if keys[at] >= 0:
                end = _put(out, _put_whole(out, end, keys[at], 1), _COLON)
            if negative[at]:
                end = _put(out, end, _MINUS)
            end = _put_number(out, end, mantissas[at], exponents[at], digits[at])
            if trailing or at + 1 < bounds[row + 1]:
                end = _put(out, end, _SPACE)
        end = _put(out, end, _NEWLINE)
    return end


@inlined
def _put_number(out: Array, end: int, mantissa: int, exponent: int, digits: int) -> int:
    plain = -4 <= exponent < digits
    decimals = digits - 1 - (exponent if plain else 0) if mantissa else 0
    while decimals and mantissa % 10 == 0:
        mantissa, decimals = mantissa // 10, decimals - 1
    end = _put_whole(out, end, mantissa, decimals + 1)
    if decimals:
        for at in range(end, end - decimals, -1):
            out[at] = out[at - 1]
        out[end - decimals] = _POINT
        end += 1
    if plain:
        return end
    end = _put(out, _put(out, end, _E), _MINUS if exponent < 0 else _PLUS)
    return _put_whole(out, end, abs(exponent), 2)


@inlined
def _put_whole(out: Array, end: int, number: int, fewest_digits: int) -> int:
    length = fewest_digits
    while length < len(_TENS) and number >= _TENS[length]:
        length += 1
    for at in range(end + length - 1, end - 1, -1):
        out[at], number = _ZERO + number % 10, number // 10
    return end + length


@inlined
def _put(out: Array, end: int, byte: int) -> int:
    out[end] = byte
    return end + 1
