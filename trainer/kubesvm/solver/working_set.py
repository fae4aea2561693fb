"""Which variables a round optimises: the worst violators enter, and the most promising stay.

Each rank's rows are a fair sample of all, so each brings its own worst, in proportion to how many it holds.
All ranks then choose who stays from the same figures, by comparisons alone, and so agree.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.backends.backend import Backend
from kubesvm.solver.selection import choose_kept, fill, mark_best, survey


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

    def free(self, beta: Vector) -> int:
        return int(np.count_nonzero((self.table.lower < beta) & (beta < self.table.upper)))

    def keep(self, beta: Vector, count: int) -> Kept:
        """Choose `count` to stay, given their new values: free variables first, and then the newest."""
        table, stays, counts = self.table, np.empty(len(beta), bool), np.zeros(len(self.counts), np.int64)
        choose_kept((table.rank, table.row, table.lower, table.upper, table.age), beta, count, stays, counts)
        own = stays[self.at]
        return Kept(self.own[own], table.age[self.at][own] + 1, counts)


def places(size: int, kept: Kept, held: Indices, queues: int) -> Indices:
    """Return how many variables each rank may add from each queue, given how many it holds."""
    live = int(held.sum())
    if live <= size:
        return held
    ends = held.cumsum() * max(1, (size - int(kept.counts.sum())) // queues) // live
    counts: Indices = np.maximum(np.diff(ends, prepend=0), held > 0) if len(held) > 1 else ends
    return counts


@dataclass(frozen=True)
class Offer:
    """One rank's part of a working set."""

    variables: Indices
    """Ascending. One that is among the best of two queues stands twice."""
    facts: Vector
    """A row for each, as in `Table`, and then an empty row for each place that was not filled."""

    @classmethod
    def of(cls, backend: Backend, kept: Kept, count: int, among: slice, rank: int) -> "Offer":
        """Add to those kept the `count` best of each queue, from `among` the variables."""
        state = backend.variables
        scores, found = backend.gradient.candidates(kept.own, max(1, count), among)
        chosen = scores > -np.inf
        if scores.shape[1] > count:
            mark_best(scores, count, chosen)
            chosen &= scores > -np.inf
        variables = np.concatenate([kept.own, found[chosen]])
        order, ages = variables.argsort(), np.zeros(len(variables))
        variables, ages[: len(kept.own)] = variables[order], kept.ages
        facts = np.full((len(kept.own) + len(scores) * count, len(Table._fields)), -1.0)
        real = state.gradient(variables), state.beta, state.lower, state.upper
        fill(facts, rank, variables, ages[order], (state.ids, state.column, state.group), real)
        facts[: len(variables), -1] = backend.cached(variables)
        return cls(variables, facts)

    def correct(self, places: Indices, change: Vector) -> None:
        """Add to the gradient of some of `variables`."""
        self.facts[places, Table._fields.index("gradient")] += change


def assemble(messages: Vector, starts: Indices, ends: Indices, rank: int, group_count: int) -> WorkingSet:
    """Join the ranks' offers, whose facts lie between `starts` and `ends` of `messages`."""
    fields = len(Table._fields)
    columns, limits = np.empty((fields, len(messages) // fields + 2)), np.empty((2, group_count))
    counts = np.empty(len(starts), np.int64)
    table = Table(*columns[:, : survey(messages, starts, ends, columns, counts, limits)])
    first = sum(counts.tolist()[:rank])
    at = slice(first, first + int(counts[rank]))
    return WorkingSet(table, counts, at, table.variable[at].astype(np.int64), Margins(*limits))
