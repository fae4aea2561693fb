"""What a solve returns."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from kubesvm.arrays import Indices, Matrix, Vector

Ending: TypeAlias = Literal["converged", "stalled", "time-limit", "round-limit"]


@dataclass(frozen=True)
class Solution:
    """The trained function is Σ coefficients[i] K(vectors[i], x) − thresholds[0].

    Only rank 0 has the support vectors. All else is the same on every rank.
    """

    support: Indices
    """Rows of the whole data set whose coefficient is not zero. On one rank they ascend."""
    vectors: Matrix
    """Those rows, in the layout and dtype that they were given in."""
    coefficients: Vector
    """For each of those rows, the sum of its variables."""
    thresholds: Vector
    """The multiplier of each equality: LIBSVM's ρ where there is one."""
    objective: float
    bounded: int
    """Variables that rest on a bound other than zero."""
    gap: float
    """The largest violation of optimality that is left."""
    rounds: int
    algorithm: Literal["smo", "pgpdt"]
    precision: Literal["float32", "float64"]
    """The kernel's arithmetic at the end."""
    ending: Ending

    @property
    def converged(self) -> bool:
        return self.ending == "converged"
