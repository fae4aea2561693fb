"""Which variables a round optimises: the worst violators enter, and the most promising stay.

Every rank makes the choice from the same table, by comparisons alone, so all of them agree.
"""

import math
from dataclasses import dataclass

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.base import Backend
from kubesvm.backends.variables import Table
from kubesvm.parallel.communicator import Communicator
from kubesvm.telemetry.record import Telemetry

_FAR_AGE = 2**30


@dataclass(frozen=True)
class Kept:
    """The variables that stay for the next round."""

    own: Indices
    """Those of this rank."""
    ages: Indices
    """Rounds that each has stayed, for those of all ranks, in order of rank and variable."""


NONE_KEPT = Kept(np.empty(0, np.int64), np.empty(0, np.int64))


@dataclass(frozen=True)
class WorkingSet:
    table: Table
    """In order of rank and variable."""
    own: Array
    """Marks this rank's variables."""
    ages: Indices
    least: Vector
    """For each group, the least gradient among all live variables that can rise, or +∞."""
    greatest: Vector
    """For each group, the greatest gradient among all live variables that can fall, or −∞."""

    @property
    def gap(self) -> float:
        return max(0.0, float((self.greatest - self.least).max()))

    @property
    def middle(self) -> Vector:
        """For each group, the gradient that its free variables tend to."""
        ends = [
            [x for x in pair if math.isfinite(x)]
            for pair in zip(self.least.tolist(), self.greatest.tolist(), strict=True)
        ]
        return np.array([sum(finite) / max(1, len(finite)) for finite in ends])

    def keep(self, beta: Vector, count: int) -> Kept:
        """Choose `count` to stay, given their new values: free variables first, and then the newest."""
        at_bound = (beta == self.table.lower) | (beta == self.table.upper)
        stays = np.zeros(len(beta), bool)
        stays[np.argsort(self.ages + _FAR_AGE * at_bound, kind="stable")[:count]] = True
        return Kept(self.table.variable[stays & self.own].astype(np.int64), self.ages[stays] + 1)


def select(backend: Backend, kept: Kept, count: int, comm: Communicator, telemetry: Telemetry) -> WorkingSet:
    """Add to `kept` each group's `count` best risers and `count` best fallers."""
    variables = backend.variables
    found = backend.candidates(kept.own, count)
    stays = np.zeros(len(found))
    stays[np.searchsorted(found, kept.own)] = 1
    facts = np.array([np.full(len(found), comm.rank), stays, *variables.table(found)])
    if comm.size > 1:
        telemetry.lap("select")
        facts = comm.concatenate(facts.T).T
        telemetry.lap("communication")

    table, chosen = Table(*facts[2:]), facts[1] > 0
    ages = np.zeros(len(chosen), np.int64)
    ages[chosen] = kept.ages
    new, extremes = ~chosen, []
    for group in range(variables.group_count):
        member = table.group == group
        for movable, score in (
            (table.beta < table.upper, table.gradient),
            (table.beta > table.lower, -table.gradient),
        ):
            movable &= member
            extremes.append(score[movable].min(initial=np.inf))
            queue = np.flatnonzero(movable & new)
            chosen[queue[np.argsort(score[queue], kind="stable")[:count]]] = True
    facts, limits = np.ascontiguousarray(facts[:, chosen]), np.array(extremes)
    return WorkingSet(Table(*facts[2:]), facts[0] == comm.rank, ages[chosen], limits[::2], -limits[1::2])
