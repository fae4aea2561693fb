"""Kernel rows one at a time, in float64: for work that needs too few of them to repay a sweep."""

from typing import Any

from kubesvm.backends.cpu.functions import evaluate
from kubesvm.backends.cpu.simd import REGISTER, fma, load, store, zeros
from kubesvm.backends.formula import Formula
from kubesvm.jit import inlined

BYTES = 4 * REGISTER
LANES = BYTES // 8


@inlined
def pack(matrix: Any, width: int, places: Any, count: int, size: int, columns: Any) -> None:
    """Write so many rows of the matrix as [strip][feature][lane]. The last is repeated up to `size`."""
    for i in range(size):
        source = matrix + places[min(i, count - 1)] * width
        target = columns + ((i & -LANES) * width + (i & (LANES - 1)))
        for k in range(width):
            target[k * LANES] = source[k]


@inlined
def apply_formula(formula: Formula, products: Any, size: int) -> None:
    """Turn products into kernel values. The formula is one that needs no norms."""
    for at in range(0, size, LANES):
        x = fma(load(products + at, BYTES), formula.scale, 2 * formula.constant)
        store(products + at, evaluate(formula.kind, formula.degree, formula.offset, x))


@inlined
def compute_row(formula: Formula, sample: Any, columns: Any, width: int, size: int, out: Any) -> None:
    for at in range(0, size, LANES):
        product, strip = zeros(out, BYTES), columns + at * width
        if formula.differences:
            for k in range(width):
                difference = load(strip + k * LANES, BYTES) - sample[k]
                product = fma(difference, difference, product)
        else:
            for k in range(width):
                product = fma(load(strip + k * LANES, BYTES), sample[k], product)
        store(out + at, product)
    apply_formula(formula, out, size)
