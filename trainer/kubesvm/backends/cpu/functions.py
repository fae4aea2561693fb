"""The kernel functions, on vectors of dot products or squared distances."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from kubesvm.backends.cpu.simd import as_exponent, fma, maximum, minimum
from kubesvm.jit import inlined
from kubesvm.model.kernel import Kernel

POWER, EXPONENTIAL, TANH = range(3)


class Formula(NamedTuple):
    """K = f(scale · product + the row's term + the column's term) + offset, with f named by `kind`.

    A sample's term is `constant + norm_weight · ‖x‖²`. The product is x·z, or ‖x − z‖² if `differences`.
    Sweeps work with K − offset: where K is near 1, that keeps the digits that matter.
    """

    kind: int
    degree: int
    scale: float
    norm_weight: float
    constant: float
    offset: float
    differences: bool


def formula(kernel: Kernel, differences: bool, near_one: bool) -> Formula:
    gamma, half = float(kernel.gamma), kernel.coef0 / 2
    if kernel.type == "linear":
        return Formula(POWER, 1, 1.0, 0.0, 0.0, 0.0, False)
    if kernel.type == "polynomial":
        return Formula(POWER, int(kernel.degree), gamma, 0.0, half, 0.0, False)
    gamma /= math.log(2)
    if kernel.type == "sigmoid":
        return Formula(TANH, 0, 2 * gamma, 0.0, 2 * half / math.log(2), 0.0, False)
    scale, norm_weight = (-gamma, 0.0) if differences else (2 * gamma, -gamma)
    return Formula(EXPONENTIAL, 0, scale, norm_weight, 0.0, float(near_one), differences)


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
