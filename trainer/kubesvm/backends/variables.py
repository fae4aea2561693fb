"""One rank's live variables: their values, their gradient and which way each can move."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.samples import Rows
from kubesvm.model.dual import Dual


class Table(NamedTuple):
    """Facts about a few variables. Stacked, it is one float64 array that ranks can exchange."""

    variable: Vector
    sample: Vector
    """The variable's row in its rank's shard."""
    row: Vector
    """The same row's place in the whole data set."""
    group: Vector
    gradient: Vector
    beta: Vector
    lower: Vector
    upper: Vector


@dataclass
class Variables:
    rows: Rows
    """The samples that live variables stand for, each once. They are the kernel's columns."""
    ids: Indices
    """Each column's place in the whole data set."""
    sums: Vector
    """Kβ for each column. A back end may pad it."""
    column: Indices
    group: Indices
    linear: Vector
    lower: Vector
    upper: Vector
    beta: Vector
    group_count: int

    def __post_init__(self) -> None:
        self.freedom = self._freedom(slice(None))
        """A variable's queues: bit 2g if it is in group g and can rise, and bit 2g + 1 if it can fall."""

    @classmethod
    def of(cls, dual: Dual, rows: Rows, ids: Indices, group_count: int) -> "Variables":
        """Start from the dual's first point. Its gradient is left to the caller: `sums` is zero."""
        by_variable = dual.rows, dual.groups, dual.linear, dual.lower, dual.upper, dual.start.copy()
        return cls(rows, ids, np.zeros(len(rows)), *by_variable, group_count)

    def __len__(self) -> int:
        return len(self.beta)

    def gradient(self, which: Indices | slice = slice(None)) -> Vector:
        return self.sums[self.column[which]] + self.linear[which]

    def free(self) -> Indices:
        return np.flatnonzero((self.lower < self.beta) & (self.beta < self.upper))

    def table(self, which: Indices) -> Vector:
        """Return the rows of a `Table`."""
        column = self.column[which]
        identity = which, self.rows.index[column], self.ids[column], self.group[which]
        values = self.gradient(which), self.beta[which], self.lower[which], self.upper[which]
        return np.array([*identity, *values])

    def move(self, which: Indices, beta: Vector) -> None:
        """Set some variables. The gradient follows when the back end is given the steps."""
        self.beta[which] = beta
        self.freedom[which] = self._freedom(which)

    def by_column(self, values: Vector) -> tuple[Indices, Vector]:
        """Sum the variables' values by column. Return the columns whose sum is not zero, and the sums."""
        sums = np.bincount(self.column, values, len(self.rows)).astype(np.float64)
        columns = np.flatnonzero(sums)
        return columns, sums[columns]

    def live(self, rise_below: Vector, fall_above: Vector) -> Indices:
        """Return the variables that can move and whose gradient is past their group's limit for that move."""
        gradient, group = self.gradient(), self.group if self.group_count > 1 else 0
        rising = (self.beta < self.upper) & (gradient <= rise_below[group])
        return np.flatnonzero(rising | ((self.beta > self.lower) & (gradient >= fall_above[group])))

    def subset(self, which: Indices) -> tuple["Variables", Indices]:
        """Return a copy of some variables, and where its columns stand among these."""
        used = np.zeros(len(self.rows), bool)
        used[self.column[which]] = True
        columns = np.flatnonzero(used)
        column = (np.cumsum(used) - 1)[self.column[which]]
        by_column = self.rows[columns], self.ids[columns], self.sums[columns]
        values = self.linear[which], self.lower[which], self.upper[which], self.beta[which]
        return Variables(*by_column, column, self.group[which], *values, self.group_count), columns

    def _freedom(self, which: Indices | slice) -> Array:
        beta = self.beta[which]
        ways = (beta < self.upper[which]) + 2 * (beta > self.lower[which])
        return (ways << 2 * self.group[which]).astype(np.uint8)
