"""The quadratic programme that every kernel task reduces to."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.jit import compiled


class Primal(NamedTuple):
    bias: float
    """The value of the constant feature whose weight gives the intercept."""
    squared: bool
    """Whether losses are squared. A bound b then adds β²/4|b| to the objective, and no longer limits β."""
    unit: float
    """What the tolerance is a share of."""


class Dual:
    """One rank's variables of: minimise ½ βᵀKβ + linearᵀβ with lower ≤ β ≤ upper and each group's sum fixed.

    A variable carries its sign, so C-SVC has β = yα and linear = −y. Weights are bounds. Regression puts
    two variables on each row. The ν tasks have two groups, and get their sums from `start`.

    `rows` is the row of this rank's shard that each variable stands for: by default, one variable a row.
    `groups` is the equality that each is in, from 0 to at most 3: by default, all are in one.
    `start` is a point in the box, which also fixes each group's sum: by default, zero.
    `parts` numbers each variable's problem, ascending from 0, where several that do not touch are posed at
    once. Each has its own groups, and only a `Bench` takes more than one.
    `primal` makes it the dual of a linear model that is learnt as weights. It then has no equality.
    """

    def __init__(
        self,
        linear: ArrayLike,
        lower: ArrayLike,
        upper: ArrayLike,
        rows: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        start: ArrayLike | None = None,
        parts: ArrayLike | None = None,
        primal: Primal | None = None,
    ) -> None:
        self.primal = primal
        self.linear, self.lower, self.upper = (np.array(x, np.float64) for x in (linear, lower, upper))
        count = len(self.linear)
        self.rows = np.arange(count) if rows is None else np.array(rows, np.int64)
        self.groups = np.zeros(count, np.int64) if groups is None else np.array(groups, np.int64)
        self.start = np.zeros(count) if start is None else np.array(start, np.float64)
        self.parts = np.zeros(count, np.int64) if parts is None else np.array(parts, np.int64)
        self.group_count = 1 if groups is None else int(self.groups.max(initial=0)) + 1
        self.part_count = 1 if parts is None else int(self.parts[-1]) + 1
        if any(x.shape != (count,) for x in (self.lower, self.upper, self.rows, self.groups, self.start)):
            raise ValueError("a dual needs one of each value for every variable")
        if not ((self.lower <= self.start) & (self.start <= self.upper)).all():
            raise ValueError("a dual must start inside its box")

    @property
    def equalities(self) -> Indices:
        """Each variable's group, counted over all parts."""
        return self.groups if self.part_count == 1 else self.parts * self.group_count + self.groups

    def some(self, which: Array | slice, rows: Indices | None = None) -> "Dual":
        """Return some variables of one part, which now stand for `rows`."""
        box = self.linear[which], self.lower[which], self.upper[which]
        return Dual(*box, rows, self.groups[which], self.start[which])


@compiled
def fill(values: Vector, lower: Vector, upper: Vector, sets: Indices, lack: Vector) -> None:
    """Add to each set of `values` what it lacks, by moving them in order, each as far as its bounds allow."""
    for v in range(len(values)):
        moved = min(max(values[v] + lack[sets[v]], lower[v]), upper[v])
        lack[sets[v]] = lack[sets[v]] - (moved - values[v]) if moved in (lower[v], upper[v]) else 0.0
        values[v] = moved
