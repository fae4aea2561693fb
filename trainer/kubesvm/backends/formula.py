"""Every kernel, in the one shape that back ends compute."""

import math
from typing import Any, NamedTuple

import numpy as np

from kubesvm.arrays import Array
from kubesvm.backends.samples import Rows
from kubesvm.model.kernel import Kernel

POWER, EXPONENTIAL, TANH = range(3)


class Formula(NamedTuple):
    """K = f(scale · product + the row's term + the column's term) + offset, with f named by `kind`.

    f(x) is x to the `degree`, 2**x, or tanh(x · ln 2 / 2).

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

    def terms(self, rows: Rows, size: int, dtype: Any) -> Array:
        """Return the term of each of `rows`, padded to `size`."""
        terms = np.full(size, self.constant, dtype)
        if self.norm_weight:
            terms[: len(rows)] = self.norm_weight * rows.samples.norms[rows.index]
        return terms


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
