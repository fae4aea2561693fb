"""Many numbers as C's printf writes them with %g, to the last digit, for files that must match LIBSVM's."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Indices, Matrix, Vector
from kubesvm.data.eights import EACH, eight_at, store_eight, zeros_after, zeros_before
from kubesvm.data.features import compressed
from kubesvm.data.numerals import POWERS, REACH, TENS, nearest_double, times_ten_to
from kubesvm.jit import inlined, uncounted

SHORT, EXACT, FEWEST = 6, 17, 0
"""The significant digits of %g, those of %.17g, and the fewest that read back exactly."""
PIECE = 2**16
"""The values that are printed at once."""

_NEWLINE, _SPACE, _PLUS, _MINUS, _POINT, _ZERO, _COLON, _E = b"\n +-.0:e"
_SMALL = int.from_bytes(b"0.000000", "little")
_UNSURE = -1
_LONGEST = 38  # an index, a colon, a number and what follows it


def print_rows(table: Array, digits: int) -> bytes:
    """Return a line for each row of finite numbers, with spaces between them."""
    nothing = np.empty(0, np.int64)
    return _printed(table, digits, nothing, digits, nothing, np.zeros(len(table) + 1, np.int64), False)


def print_samples(labels: Vector | None, samples: Matrix, indices: Indices) -> bytes:
    """Return CSR's rows as svm-scale writes them, with a space after every field. Columns go by `indices`."""
    heads = np.empty((samples.shape[0], 0)) if labels is None else labels[:, None]
    return _printed(heads, EXACT, samples.data, SHORT, indices.take(samples.indices), samples.indptr, True)


def print_vectors(heads: Array, digits: int, samples: Matrix, first_index: int) -> Iterator[bytes]:
    """Yield whole lines: a row of `heads` in so many digits, and then a sample that reads back exactly."""
    samples = sparse.csr_array(samples) if sparse.issparse(samples) else samples
    step = len(heads) * PIECE // (heads.size + samples.size + 1) + 1
    for start in range(0, len(heads), step):
        piece = compressed(samples[start : start + step])
        keys = piece.indices + np.int64(first_index)
        yield _printed(heads[start : start + step], digits, piece.data, FEWEST, keys, piece.indptr, False)


def _printed(
    heads: Array, head_digits: int, values: Array, digits: int, keys: Indices, bounds: Array, trailing: bool
) -> bytes:
    out = np.empty(_LONGEST * (heads.size + len(values) + 1) + len(bounds), np.uint8)
    keys, bounds = keys.astype(np.int64, copy=False), bounds.astype(np.int64, copy=False)
    numbers = _rounded(heads.ravel(), head_digits), _rounded(values, digits)
    return out[: _write(*numbers, keys, bounds, heads.shape[1], trailing, out)].tobytes()


def _rounded(values: Array, digits: int) -> Indices:
    """Return a row for each: 17 digits, the power of ten of the first, the sign, and whether it is plain."""
    values, facts = np.array(values, np.float64), np.empty((len(values), 4), np.int64)
    _round(values, values.view(np.int64), digits, facts)
    for at in np.flatnonzero(facts[:, 0] == _UNSURE).tolist():
        text = np.format_float_scientific(abs(values[at]), digits - 1 if digits else None, unique=not digits)
        mantissa, exponent = text.replace(".", "").split("e")
        facts[at, :2] = int(mantissa.ljust(EXACT, "0")), int(exponent)
    facts[:, 3] = (facts[:, 1] >= -4) & (facts[:, 1] < (digits or EXACT - 1))
    return facts


@uncounted
def _round(values: Vector, bits: Indices, digits: int, facts: Indices) -> None:
    for at in range(len(values)):
        size = abs(values[at])
        mantissa, exponent = _UNSURE if size else 0, 0
        if 10.0 ** (20 - REACH) < size < 10.0 ** (REACH - 20):
            floor = ((bits[at] >> 52 & 0x7FF) - 1023) * 78913 >> 18  # that is log₁₀ 2
            floor += size > POWERS[REACH + floor + 1]  # never too high, and at most one too low
            for count in range(digits or EXACT - 2, (digits or EXACT) + 1):
                exponent = floor
                mantissa = _nearest(size, count - 1 - exponent)
                if mantissa >= TENS[count]:
                    exponent += 1
                    mantissa = _nearest(size, count - 1 - exponent)
                if mantissa == _UNSURE:
                    break
                if digits or count == EXACT or nearest_double(mantissa, exponent + 1 - count, False) == size:
                    mantissa *= TENS[EXACT - count]
                    break
        facts[at, 0], facts[at, 1], facts[at, 2] = mantissa, exponent, bits[at] < 0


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


@uncounted
def _write(
    heads: Indices, values: Indices, keys: Indices, bounds: Indices, leading: int, trailing: bool, out: Array
) -> int:
    end = 0
    for row in range(len(bounds) - 1):
        start = end
        for at in range(row * leading, (row + 1) * leading):
            end = _put(out, _put_number(out, end, heads, at), _SPACE)
        for at in range(bounds[row], bounds[row + 1]):
            end = _put(out, _put_whole(out, end, keys[at], 1), _COLON)
            end = _put(out, _put_number(out, end, values, at), _SPACE)
        end = _put(out, end - (end > start and not trailing), _NEWLINE)
    return end


@inlined
def _put_number(out: Array, end: int, facts: Indices, at: int) -> int:
    mantissa, exponent, negative, plain = facts[at, 0], facts[at, 1], facts[at, 2], facts[at, 3]
    end = _put(out, end, _MINUS) - 1 + int(negative)
    before = max(int(exponent) + 1, 0) if plain else 1  # digits that stand before the point
    if not before:
        store_eight(out, end, _SMALL)
        end += 1 - exponent
    middle, last = _spelt(mantissa // 10**8 % 10**8), _spelt(mantissa % 10**8)
    _put(out, end, _ZERO + mantissa // 10**16)
    store_eight(out, end + 1, middle | EACH * _ZERO)
    store_eight(out, end + 9, last | EACH * _ZERO)
    digits = EXACT - zeros_after(last) - (0 if last else zeros_after(middle))
    if 0 < before < digits:
        one, other = eight_at(out, end + before), eight_at(out, end + before + 8)
        store_eight(out, _put(out, end + before, _POINT), one)
        store_eight(out, end + before + 9, other)
        end += 1
    end += max(digits, before)
    if plain:
        return end
    end = _put(out, _put(out, end, _E), _MINUS if exponent < 0 else _PLUS)
    return _put_whole(out, end, abs(exponent), 2)


@inlined
def _spelt(number: int) -> int:
    """Return the eight digits of a number, one in each byte."""
    fours = number // 10_000 | number % 10_000 << 32
    firsts = (fours * 10_486 >> 20) & 0x7F0000007F
    twos = firsts | (fours - 100 * firsts) << 16
    firsts = (twos * 103 >> 10) & 0x000F000F000F000F
    return firsts | (twos - 10 * firsts) << 8


@inlined
def _put_whole(out: Array, end: int, number: int, fewest_digits: int) -> int:
    long = number >= 10**8
    first = _spelt(number // 10**8 if long else number)
    zeros = min(zeros_before(first), 8 - fewest_digits)
    store_eight(out, end, (first | EACH * _ZERO) >> 8 * zeros)
    if long:
        store_eight(out, end + 8 - zeros, _spelt(number % 10**8) | EACH * _ZERO)
    return end + 8 - zeros + 8 * long


@inlined
def _put(out: Array, end: int, byte: int) -> int:
    out[np.uint64(end)] = byte
    return end + 1
