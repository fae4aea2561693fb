"""The quadratic programme that every kernel task reduces to."""

import numpy as np
from numpy.typing import ArrayLike

from kubesvm.arrays import Vector


class Dual:
    """One rank's variables of: minimise ½ βᵀKβ + linearᵀβ with lower ≤ β ≤ upper and each group's sum fixed.

    A variable carries its sign, so C-SVC has β = yα and linear = −y. Weights are bounds. Regression puts
    two variables on each row. The ν tasks have two groups, and get their sums from `start`.

    `rows` is the row of this rank's shard that each variable stands for: by default, one variable a row.
    `groups` is the equality that each is in, from 0 to at most 3: by default, all are in one.
    `start` is a point in the box, which also fixes each group's sum: by default, zero.
    """

    def __init__(
        self,
        linear: ArrayLike,
        lower: ArrayLike,
        upper: ArrayLike,
        rows: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        start: ArrayLike | None = None,
    ) -> None:
        self.linear, self.lower, self.upper = (np.array(x, np.float64) for x in (linear, lower, upper))
        count = len(self.linear)
        self.rows = np.arange(count) if rows is None else np.array(rows, np.int64)
        self.groups = np.zeros(count, np.int64) if groups is None else np.array(groups, np.int64)
        self.start = np.zeros(count) if start is None else np.array(start, np.float64)
        if any(x.shape != (count,) for x in (self.lower, self.upper, self.rows, self.groups, self.start)):
            raise ValueError("a dual needs one of each value for every variable")
        if not ((self.lower <= self.start) & (self.start <= self.upper)).all():
            raise ValueError("a dual must start inside its box")


def fill(values: Vector, bounds: Vector, amount: float) -> Vector:
    """Move the first `values` to their `bounds`, until they have gone `amount` between them."""
    room = np.abs(bounds - values)
    left = amount - (room.cumsum() - room)
    whole = left >= room - 1e-13 * amount
    return np.where(
        whole, bounds, values + np.sign(bounds - values) * np.where(left > 1e-13 * amount, left, 0)
    )
