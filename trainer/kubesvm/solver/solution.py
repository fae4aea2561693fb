"""What a solve returns."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from kubesvm.arrays import Indices, Vector

Ending: TypeAlias = Literal["converged", "stalled", "time-limit", "round-limit"]
ENDINGS: tuple[Ending, ...] = get_args(Ending)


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


class Solutions(NamedTuple):
    """The `Solution` of each part of a dual."""

    beta: Vector
    sums: Vector
    thresholds: Vector
    """A row for each part."""
    figures: Vector
    """A row for each part: its objective, gap, rounds, place in `ENDINGS`, and whether it is in float64."""

    @classmethod
    def of(cls, one: Solution) -> "Solutions":
        figures = one.objective, one.gap, one.rounds, ENDINGS.index(one.ending), one.precision == "float64"
        return cls(one.beta, one.sums, one.thresholds[None], np.array([figures], np.float64))

    @property
    def unfinished(self) -> Indices:
        return self.figures[:, 3].nonzero()[0]

    @property
    def exact(self) -> bool:
        return bool(self.figures[:, 4].all())
