"""Which variables a round optimises: the worst violators enter, and the most promising stay.

Every rank makes the choice from the same figures, by comparisons alone, so all of them agree.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.backends.base import Backend
from kubesvm.parallel.communicator import Communicator
from kubesvm.solver.selection import allot, choose_kept, fill, mark_best, survey


class Table(NamedTuple):
    """Facts about a few variables. Stacked, it is one float64 array that ranks can exchange."""

    rank: Vector
    variable: Vector
    row: Vector
    """The variable's place in the whole data set."""
    group: Vector
    gradient: Vector
    beta: Vector
    lower: Vector
    upper: Vector
    age: Vector
    """Rounds for which it has stayed."""
    cached: Vector


@dataclass(frozen=True)
class Kept:
    """The variables that stay for the next round."""

    own: Indices
    ages: Vector
    counts: Indices
    """How many each rank has."""

    @classmethod
    def none(cls, ranks: int) -> "Kept":
        return cls(np.empty(0, np.int64), np.empty(0), np.zeros(ranks, np.int64))


@dataclass(frozen=True)
class Margins:
    least: Vector
    """For each group, the least gradient among all live variables that can rise, or +∞."""
    greatest: Vector
    """For each group, the greatest gradient among all live variables that can fall, or −∞."""

    @property
    def gap(self) -> float:
        return max(0.0, *(self.greatest - self.least).tolist())

    @property
    def middle(self) -> Vector:
        """For each group, the gradient that its free variables tend to."""
        ends = [
            [x for x in pair if math.isfinite(x)]
            for pair in zip(self.least.tolist(), self.greatest.tolist(), strict=True)
        ]
        return np.array([sum(finite) / max(1, len(finite)) for finite in ends])


@dataclass(frozen=True)
class WorkingSet:
    table: Table
    """In order of rank and variable."""
    counts: Indices
    """How many each rank has."""
    at: slice
    """Where this rank's stand."""
    own: Indices
    """Which of its variables those are."""
    margins: Margins

    def keep(self, beta: Vector, count: int) -> Kept:
        """Choose `count` to stay, given their new values: free variables first, and then the newest."""
        table, stays, counts = self.table, np.empty(len(beta), bool), np.zeros(len(self.counts), np.int64)
        choose_kept((table.rank, table.row, table.lower, table.upper, table.age), beta, count, stays, counts)
        own = stays[self.at]
        return Kept(self.own[own], table.age[self.at][own] + 1, counts)


@dataclass(frozen=True)
class Offer:
    """One rank's best variables of each queue, beside those that it keeps."""

    kept: Kept
    scores: Vector
    """[queue, place], or −∞ for an empty place."""
    variables: Indices
    """Those kept, and then those of each queue."""
    gradient: Vector

    @classmethod
    def of(cls, backend: Backend, kept: Kept, count: int) -> "Offer":
        scores, found = backend.candidates(kept.own, count)
        if scores.shape[1] > count:
            chosen = np.empty(scores.shape, bool)
            mark_best(scores, count, chosen)
            scores, found = scores[chosen].reshape(-1, count), found[chosen]
        variables = np.concatenate([kept.own, found.ravel()])
        empty = len(backend.variables) == 0
        return cls(
            kept,
            scores,
            variables,
            np.zeros(len(variables)) if empty else backend.variables.gradient(variables),
        )

    def correct(self, change: Vector) -> None:
        """Add to the gradient of `variables`."""
        entering = change[len(self.kept.own) :].reshape(self.scores.shape)
        self.gradient[:] += change
        self.scores[::2] -= entering[::2]
        self.scores[1::2] += entering[1::2]


def select(backend: Backend, offer: Offer, scores: Vector, comm: Communicator) -> WorkingSet:
    """Add each queue's best offers to those kept. `scores` has a row for each rank's."""
    kept, variables = offer.kept, backend.variables
    places, counts = np.empty(len(offer.variables), np.int64), kept.counts.copy()
    scores = np.ascontiguousarray(scores).reshape(comm.size, *offer.scores.shape)
    places = places[: allot(scores, comm.rank, len(kept.own), counts, places)]
    places = places[offer.variables[places].argsort()]
    facts = np.empty((len(places), len(Table._fields)))
    identity, box = (
        (variables.ids, variables.column, variables.group),
        (variables.beta, variables.lower, variables.upper),
    )
    fill(facts, comm.rank, places, offer.variables, offer.gradient, kept.ages, *identity, *box)
    facts[:, -1] = backend.cached(offer.variables[places])

    facts = comm.concatenate(facts, counts)
    columns, limits = np.empty(facts.shape[::-1]), np.empty((2, variables.group_count))
    table = Table(*columns[:, : survey(facts, columns, counts, limits)])
    first = sum(counts.tolist()[: comm.rank])
    at = slice(first, first + int(counts[comm.rank]))
    return WorkingSet(table, counts, at, table.variable[at].astype(np.int64), Margins(*limits))
