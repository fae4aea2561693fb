"""The kernel functions, on vectors of dot products or squared distances."""

import math
from typing import Any

import numpy as np
from numba.extending import overload

from kubesvm.backends.cpu.simd import as_exponent, fma, maximum, minimum
from kubesvm.backends.formula import EXPONENTIAL, TANH
from kubesvm.jit import inlined


def exp2_minus(x: Any, offset: Any) -> Any:
    """2**x − offset for x ≤ 64, to the last digit or two even where offset is 1 and x is tiny."""
    raise NotImplementedError("only compiled code can call this")


@overload(exp2_minus, jit_options={"forceinline": True})
def _exp2_minus(x, offset):  # type: ignore[no-untyped-def]  # numba compares the two signatures
    single = x.dtype.bitwidth == 32
    # (2**f − 1) / f on [−½, ½]: a long Taylor series, economised to a short one.
    series = np.polynomial.Polynomial([math.log(2) ** k / math.factorial(k) for k in range(1, 18)])
    short = series.convert(domain=[-0.5, 0.5], kind=np.polynomial.Chebyshev).cutdeg(5 if single else 11)
    first, second, *others = map(float, short.convert(kind=np.polynomial.Polynomial).coef[::-1])
    rest = tuple(others)
    rounder = (
        1.5 * 2**23 + 127 if single else 1.5 * 2**52 + 1023
    )  # adding it leaves round(x) + bias in low bits
    floor = -64.0 if single else -512.0  # keeps later products clear of denormals, which are slow

    def implementation(x, offset):  # type: ignore[no-untyped-def]
        clipped = maximum(x, floor)
        rounded = clipped + rounder
        fraction = clipped - (rounded - rounder)
        quotient = fma(first, fraction, second)
        for coefficient in rest:
            quotient = fma(quotient, fraction, coefficient)
        whole = as_exponent(rounded)
        return fma(whole * fraction, quotient, whole - offset)

    return implementation


@inlined
def evaluate(kind: int, degree: int, offset: float, x: Any) -> Any:
    """Return f(x) − offset."""
    if kind == EXPONENTIAL:
        return exp2_minus(x, offset)
    if kind == TANH:
        e = exp2_minus(minimum(x, 64.0), 1.0)
        return e / (e + 2.0)
    result = x if degree & 1 else x * 0.0 + 1.0
    while degree > 1:
        x, degree = x * x, degree >> 1
        if degree & 1:
            result = result * x
    return result
