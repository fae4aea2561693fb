"""The quadratic programme that every kernel task reduces to."""

from dataclasses import dataclass

from kubesvm.arrays import Indices, Vector


@dataclass(frozen=True)
class Dual:
    """One rank's variables of: minimise ½ βᵀKβ + linearᵀβ with lower ≤ β ≤ upper and each group's sum fixed.

    A variable carries its sign, so C-SVC has β = yα and linear = −y. Weights are bounds. Regression puts
    two variables on each row. The ν tasks have two groups, and get their sums from `start`.
    """

    linear: Vector
    lower: Vector
    upper: Vector
    rows: Indices | None = None
    """The row of this rank's shard that each variable stands for. By default, one variable a row."""
    groups: Indices | None = None
    """The equality that each variable is in, counted from zero. By default, all are in one."""
    start: Vector | None = None
    """A point in the box, which also fixes each group's sum. By default, zero."""
