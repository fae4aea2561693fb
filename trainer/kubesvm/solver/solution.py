"""What a solve returns."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from kubesvm.arrays import Indices, Vector

Ending: TypeAlias = Literal["converged", "stalled", "time-limit", "round-limit"]


@dataclass(frozen=True)
class Solution:
    """It is the same on every rank. Variables stand in order of row, and then as the dual gave them."""

    rows: Indices
    """The row of the whole data set that each variable stands for."""
    beta: Vector
    sums: Vector
    """K @ β, for each row of the whole data set."""
    thresholds: Vector
    """The multiplier of each equality: LIBSVM's ρ where there is one."""
    objective: float
    gap: float
    """The largest violation of optimality that is left."""
    rounds: int
    precision: Literal["float32", "float64"]
    """The arithmetic of `sums`."""
    ending: Ending

    @property
    def converged(self) -> bool:
        return self.ending == "converged"

    @property
    def coefficients(self) -> Vector:
        """For each row, the sum of its variables."""
        return np.bincount(self.rows, self.beta, len(self.sums)).astype(np.float64, copy=False)
