"""How large a kernel's values get on some samples."""

import math

import numpy as np
from scipy import sparse

from kubesvm.arrays import Indices, Vector
from kubesvm.backends.precomputed import Precomputed
from kubesvm.model.kernel import Kernel
from kubesvm.solver.stock import Stock


def squared_radius(kernel: Kernel, stock: Stock) -> float:
    """Return the largest K(x, x). Every rank of the stock calls this."""
    if isinstance(kernel, Precomputed):
        return float(np.abs(kernel.matrix.diagonal()).max())
    if kernel.type == "rbf":
        return 1.0
    norm = stock.largest_norm(kernel)
    if kernel.type == "linear":
        return norm
    ends = np.abs(np.array([0, kernel.gamma * norm]) + kernel.coef0).max()
    return math.tanh(ends) if kernel.type == "sigmoid" else float(ends**kernel.degree)


def unresolved(kernel: Kernel, stock: Stock, rows: Indices, beta: Vector, tolerance: float) -> Indices:
    """Return the variables whose own term is so large that float64 rounds it by more than the tolerance.

    Sums that hold one can look optimal by luck. Every rank of the stock calls this.
    """
    if kernel.type != "polynomial":  # the others are bounded, or summed by their weights
        return np.empty(0, np.int64)
    weights = np.finfo(float).epsneg * np.abs(beta)
    if not len(suspects := np.flatnonzero(weights * squared_radius(kernel, stock) > tolerance)):
        return suspects
    norms = sparse.csr_array(stock.fetch(rows[suspects]), dtype=float).power(2).sum(axis=1)
    own: Vector = np.abs(kernel.gamma * norms + kernel.coef0) ** kernel.degree
    return suspects[weights[suspects] * own > tolerance]
