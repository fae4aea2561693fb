"""x log₂ x in fixed point. Sums of it are exact, so their order does not matter."""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from kubesvm.arrays import Vector
from kubesvm.jit import inlined

_BITS, _ONE = 12, 2.0**16


def _logarithms() -> Vector:
    """By the series of atanh, since a library's last digit may depend on the CPU."""
    fractions, exponents = np.frexp(np.maximum(1.0, np.arange(2**_BITS + 1)))
    z, series = (2 * fractions - 1) / (2 * fractions + 1), np.zeros(len(fractions))
    for odd in range(35, 0, -2):
        series = series * (z * z) + 1 / odd
    logarithms: Vector = exponents - 1 + z * series * (2 / 0.6931471805599453)
    return logarithms


_LOGS = _logarithms()
_SMALL = (np.arange(len(_LOGS)) * _LOGS * _ONE).astype(np.int64)


@inlined
def x_log_x(x: int) -> int:
    """For x from 0 to 2⁴⁰."""
    if x <= 1 << _BITS:
        return _SMALL[np.uint64(x)]  # type: ignore[no-any-return]
    shift = 64 - _BITS - leading_zeros(x)
    top = np.uint32(x >> shift)
    rest = ((x << 64 - _BITS - 12 - shift) & (1 << 40) - 1) * 2.0**-40
    below, above = _LOGS[top], _LOGS[top + np.uint32(1)]
    return int(x * _ONE * (shift + below + rest * (above - below)))
