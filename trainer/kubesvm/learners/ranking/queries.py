"""Rows, by query and by label."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kubesvm.arrays import Array, Indices, Vector


def run_starts(*keys: Array) -> Indices:
    """Return where each run of equal keys starts, and then the end."""
    fresh = np.ones(len(keys[0]) + 1, bool)
    fresh[1:-1] = np.any([key[1:] != key[:-1] for key in keys], axis=0)
    return np.flatnonzero(fresh)


def spread(values: Array, starts: Indices) -> Array:
    """Give each row the value of its run."""
    return np.repeat(values, np.diff(starts), axis=0)


def by_row(upper: Indices, lower: Indices, values: Vector, count: int) -> Vector:
    """Add each pair's value to its upper row, and take it from its lower one."""
    return np.asarray(np.bincount(upper, values, count) - np.bincount(lower, values, count), np.float64)


@dataclass(frozen=True)
class Queries:
    """Rows stand query by query, and within one by ascending label. A pair weighs its two rows' product."""

    rows: Indices
    starts: Indices
    levels: Indices
    """How many lower labels the row's query has."""
    below: Indices
    """How many rows of its query have those, and so are the lower ones of its pairs."""
    weights: Vector

    @classmethod
    def of(cls, labels: Vector, groups: Indices | None, weights: Vector) -> "Queries":
        """With no `groups` there is one query. Rows with no weight are left out."""
        groups, rows = np.zeros(len(labels), np.int64) if groups is None else groups, np.flatnonzero(weights)
        rows = rows[np.lexsort((labels[rows], groups[rows]))]
        starts, steps = run_starts(groups[rows]), run_starts(groups[rows], labels[rows])
        levels, firsts = spread(np.arange(len(steps) - 1), steps), spread(starts[:-1], starts)
        return cls(rows, starts, levels - levels[firsts], spread(steps[:-1], steps) - firsts, weights[rows])

    def __len__(self) -> int:
        return len(self.starts) - 1

    def where(self, kept: Array) -> "Queries":
        """Return the queries that are marked."""
        own, starts = spread(kept, self.starts), np.append(0, np.diff(self.starts)[kept].cumsum())
        return Queries(self.rows[own], starts, self.levels[own], self.below[own], self.weights[own])

    @cached_property
    def heights(self) -> Indices:
        """How many labels each query has."""
        return self.levels[self.starts[1:] - 1] + 1

    @property
    def pairs(self) -> int:
        return int(self.below.sum())
