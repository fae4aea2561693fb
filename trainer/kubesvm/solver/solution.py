"""What a solve returns."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.model.dual import Dual
from kubesvm.solver.assessment import Assessment, assess

Ending: TypeAlias = Literal["converged", "stalled", "time-limit", "round-limit", "no-margin", "single-pass"]
"""The fifth is ν-SVC's, where the margin that its function is divided by is lost in the gap."""
ENDINGS: tuple[Ending, ...] = get_args(Ending)


@dataclass(frozen=True)
class Solution:
    """It is the same on every rank. Variables stand in order of row, and then as the dual gave them."""

    rows: Indices
    """The row of the whole data set that each variable stands for."""
    beta: Vector
    sums: Vector
    """K @ β, for each row of the whole data set."""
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
    """The `Solution` of each part of a dual. From `thresholds` on, each field has a row for each."""

    beta: Vector
    sums: Vector
    thresholds: Vector
    """The multiplier of each equality: LIBSVM's ρ where there is one."""
    objectives: Vector
    gaps: Vector
    rounds: Vector
    endings: Indices
    """Places in `ENDINGS`."""
    exact: Array
    """Whether the sums are in float64."""
    weights: Vector | None = None
    """Those of a dual that has a `primal`, for the features as the stock has arranged them."""

    @classmethod
    def of(cls, dual: Dual, one: Solution) -> "Solutions":
        found = assess(dual, one.beta, one.sums[dual.rows] + dual.linear)
        facts = one.gap, float(one.rounds), ENDINGS.index(one.ending), one.precision == "float64"
        return cls(one.beta, one.sums, found.thresholds, found.objectives, *(np.array([x]) for x in facts))

    @classmethod
    def at(cls, dual: Dual, beta: Vector, sums: Vector, tolerance: float, otherwise: Ending) -> "Solutions":
        """Judge each part after one round in float64."""
        return cls.assessed(
            beta, sums, assess(dual, beta, sums[dual.rows] + dual.linear), tolerance, otherwise, 1
        )

    @classmethod
    def assessed(
        cls, beta: Vector, sums: Vector, found: Assessment, tolerance: float, otherwise: Ending, rounds: int
    ) -> "Solutions":
        endings = np.where(found.gaps < tolerance, ENDINGS.index("converged"), ENDINGS.index(otherwise))
        course = np.zeros(len(endings)) + rounds, endings, endings >= 0
        return cls(beta, sums, found.thresholds, found.objectives, found.gaps, *course)

    def put(self, part: int, variables: slice, one: "Solutions") -> None:
        self.beta[variables], self.sums[variables] = one.beta, one.sums
        for field, value in zip(self[2:8], one[2:8], strict=True):
            field[part] = value[0]
