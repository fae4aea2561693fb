"""How large a kernel's values get on some samples."""

import math

import numpy as np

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
