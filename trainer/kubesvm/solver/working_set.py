"""Which variables a round optimises: the worst violators enter, and the most promising stay.

Every rank makes the choice from the same figures, by comparisons alone, so all of them agree.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.base import Backend
from kubesvm.backends.variables import Variables
from kubesvm.jit import compiled
from kubesvm.parallel.communicator import Communicator

_FAR_AGE = 2**20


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
        table = self.table
        at_bound = (beta == table.lower) | (beta == table.upper)
        stays = best(-(table.age + _FAR_AGE * at_bound + table.row / 2**32)[None], count)[0]
        own, counts = (
            stays[self.at],
            np.bincount(table.rank[stays].astype(np.int64), minlength=len(self.counts)),
        )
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
            chosen = best(scores, count)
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


def best(scores: Vector, count: int) -> Array:
    """Mark the `count` highest of each row. Of equals, the first win."""
    if not 0 < count < scores.shape[1]:
        return np.full(scores.shape, count > 0)
    marks = np.empty(scores.shape, bool)
    _mark(scores, np.partition(scores, -count, axis=1)[:, -count].copy(), count, marks)
    return marks


def select(backend: Backend, offer: Offer, scores: Vector, comm: Communicator) -> WorkingSet:
    """Add each queue's best offers to those kept. `scores` has a row for each rank's."""
    (queues, count), kept, variables = offer.scores.shape, offer.kept, backend.variables
    scores = scores.reshape(comm.size, queues, count).swapaxes(0, 1).reshape(queues, -1)
    enters = (best(scores, count) & (scores > -np.inf)).reshape(queues, comm.size, count)
    places = np.concatenate([np.arange(len(kept.own)), len(kept.own) + np.flatnonzero(enters[:, comm.rank])])
    places = places[np.argsort(offer.variables[places])]
    facts = _tabulate(variables, offer, places, comm.rank)
    facts[:, -1] = backend.cached(offer.variables[places])

    facts = comm.concatenate(facts, kept.counts + enters.sum(axis=(0, 2)))
    columns, counts, limits = (
        np.empty(facts.shape[::-1]),
        np.zeros(comm.size, np.int64),
        np.empty((2, queues // 2)),
    )
    table = Table(*columns[:, : _survey(facts, columns, counts, limits)])
    first = int(counts[: comm.rank].sum())
    at = slice(first, first + int(counts[comm.rank]))
    return WorkingSet(table, counts, at, table.variable[at].astype(np.int64), Margins(*limits))


def _tabulate(variables: Variables, offer: Offer, places: Indices, rank: int) -> Vector:
    facts = np.zeros((len(places), len(Table._fields)))
    identity, box = (
        (variables.ids, variables.column, variables.group),
        (variables.beta, variables.lower, variables.upper),
    )
    _fill(facts, rank, places, offer.variables, offer.gradient, offer.kept.ages, *identity, *box)
    return facts


@compiled
def _mark(scores: Vector, cuts: Vector, count: int, marks: Array) -> None:
    for row in range(len(scores)):
        ties = count
        for score in scores[row]:
            ties -= score > cuts[row]
        for k in range(scores.shape[1]):
            tied = scores[row, k] == cuts[row] and ties > 0
            marks[row, k] = tied or scores[row, k] > cuts[row]
            ties -= tied


@compiled
def _fill(
    facts: Vector,
    rank: int,
    places: Indices,
    offered: Indices,
    gradient: Vector,
    ages: Vector,
    ids: Indices,
    column: Indices,
    group: Indices,
    beta: Vector,
    lower: Vector,
    upper: Vector,
) -> None:
    """Write a row of `facts`, in the order of `Table`, for each of the `places` of an offer."""
    for k in range(len(places)):
        place, row = places[k], facts[k]
        v = offered[place]
        row[0], row[1], row[2], row[3], row[4] = rank, v, ids[column[v]], group[v], gradient[place]
        row[5], row[6], row[7], row[8] = beta[v], lower[v], upper[v], ages[place] if place < len(ages) else 0


@compiled
def _survey(facts: Vector, columns: Vector, counts: Indices, limits: Vector) -> int:
    """Transpose `facts`, less repeats of a variable that two queues chose. Return how many are left.

    Count each rank's, and find each group's `Margins`.
    """
    for group in range(limits.shape[1]):
        limits[0, group], limits[1, group] = np.inf, -np.inf
    size = 0
    for k in range(len(facts)):
        row = facts[k]
        if k and row[0] == facts[k - 1, 0] and row[1] == facts[k - 1, 1]:
            continue
        for field in range(len(row)):
            columns[field, size] = row[field]
        size, group = size + 1, int(row[3])
        counts[int(row[0])] += 1
        if row[5] < row[7]:
            limits[0, group] = min(limits[0, group], row[4])
        if row[5] > row[6]:
            limits[1, group] = max(limits[1, group], row[4])
    return size
