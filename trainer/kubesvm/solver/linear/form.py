"""A dual of the linear kernel, as both methods take it."""

from dataclasses import dataclass

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.backends.design import GROUPS, Design
from kubesvm.model.coarse import COARSE
from kubesvm.model.dual import Dual


@dataclass
class Point:
    beta: Vector
    weights: Vector
    """Xᵀβ, and then the offset of each of `GROUPS`: a variable's gradient is x·w + offset + linear + Dβ."""
    aim: float = 0.0
    """The gap that is wanted."""
    rounds_left: int = 0


class Form:
    """Minimise ½‖Xᵀβ‖² + linearᵀβ + ½ βᵀDβ over a box. `rows` are the variables' samples in the `design`.

    A dual with a `primal` adds ½ (bias · Σβ)². Any other has its groups' `sums` fixed, with the offsets as
    their multipliers.
    """

    burst_cycles = 1e7
    """Rounds are taken in bursts of about this cost, between which a solve can be watched or stopped."""

    def __init__(self, dual: Dual, design: Design, rows: Indices) -> None:
        self.dual, self.design, self.rows, primal = dual, design, rows, dual.primal
        self.lower, self.upper, self.caps = dual.lower, dual.upper, dual.upper - dual.lower
        self.squared, self.diagonal = bool(primal and primal.squared), np.zeros(len(rows))
        if self.squared:
            np.divide(0.5, self.caps, out=self.diagonal, where=self.caps > 0)
            self.lower, self.upper = np.where(dual.lower, -np.inf, 0), np.where(dual.upper, np.inf, 0)
        self.bias = primal.bias**2 if primal else 0.0
        self.sums = None if primal else self.by_group(dual.start)
        self.norms = design.samples.norms[rows]
        self.centre: Vector | None = None
        """Taken from the samples. Where β sums to zero, that changes nothing but the offsets."""
        if (
            self.norms.max() > COARSE**2
            and self.sums is not None
            and abs(self.sums.sum()) <= 1e-9 * self.sums[0]
        ):
            distinct, self.rows = np.unique(rows, return_inverse=True)
            self.design, self.centre, self._reach = design.centred(distinct)
            self.norms = self.design.samples.norms[self.rows]

    def by_group(self, values: Vector, which: Indices | slice = slice(None)) -> Vector:
        if self.dual.group_count == 1:
            return np.array([values.sum(), *[0.0] * (GROUPS - 1)])
        return np.bincount(self.dual.groups[which], values, GROUPS).astype(np.float64)

    def combined(self, which: Indices, factors: Vector) -> Vector:
        """Return the sum of some variables' samples times `factors`, and then each group's sum of those."""
        return np.concatenate(
            [self.design.combined(self.rows[which], factors), self.by_group(factors, which)]
        )

    def times(self, weights: Vector) -> Vector:
        """Return each variable's x·w + offset."""
        values = self.design.times(self.rows, weights)
        values += weights[-GROUPS] if self.dual.group_count == 1 else weights[-GROUPS:][self.dual.groups]
        return values

    def point(self, beta: Vector) -> Point:
        beta = np.minimum(np.maximum(beta, self.lower), self.upper)
        if not len(support := beta.nonzero()[0]):
            return Point(beta, np.zeros(self.design.width + GROUPS))
        weights = self.combined(support, beta[support])
        weights[-GROUPS:] *= self.bias
        return Point(beta, weights)

    def weights_of(self, beta: Vector, near: Vector) -> Vector:
        """Return Xᵀβ, but on a coarse feature the `near` weight if only rounding sets them apart."""
        weights = self.point(beta).weights
        if self.centre is not None:
            rounding = np.flatnonzero(
                np.abs(weights - near)[:-GROUPS] < 1e-11 * np.abs(beta).sum() * self._reach
            )
            weights[rounding] = near[rounding]
        return weights

    def squares(self, weights: Vector) -> float:
        """Return ‖w‖², with the intercept's part."""
        own = np.einsum("i,i", weights[:-GROUPS], weights[:-GROUPS])
        return float(own + (weights[-GROUPS] ** 2 / self.bias if self.bias else 0))

    def objective(self, point: Point) -> float:
        beta = point.beta
        own = np.einsum("i,i,i", beta, beta, self.diagonal) if self.squared else 0
        return float((self.squares(point.weights) + own) / 2 + np.einsum("i,i", beta, self.dual.linear))
