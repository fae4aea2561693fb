"""One rank's live variables: their values, their gradient and which way each can move."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.pile import joined
from kubesvm.backends.samples import Rows
from kubesvm.model.dual import Dual
from kubesvm.parallel.route import Route

_BY_VARIABLE = "group", "home", "linear", "lower", "upper", "beta", "base"


@dataclass
class Variables:
    rows: Rows
    """The samples that live variables stand for, each once. They are the kernel's columns."""
    ids: Indices
    """Each column's place in the whole data set."""
    sums: Vector
    """K @ base for each column. A back end may pad it, or put a window on its own memory in its place."""
    column: Indices
    group: Indices
    home: Indices
    """Where a variable came from. It follows the variable from rank to rank, and means nothing here."""
    linear: Vector
    lower: Vector
    upper: Vector
    beta: Vector
    base: Vector
    """β as the gradient knows it. It differs from `beta` only between rounds."""
    group_count: int

    def __post_init__(self) -> None:
        self.freedom = self._freedom(slice(None))
        """A variable's queues: bit 2g if it is in group g and can rise, and bit 2g + 1 if it can fall."""

    @classmethod
    def of(cls, dual: Dual, rows: Rows, ids: Indices, group_count: int) -> "Variables":
        """Start from the dual's first point, with the gradient of zero. `home` numbers the variables."""
        count = len(dual.start)
        values = dual.linear, dual.lower, dual.upper, dual.start.copy(), np.zeros(count)
        return cls(
            rows, ids, np.zeros(len(rows)), dual.rows, dual.groups, np.arange(count), *values, group_count
        )

    def __len__(self) -> int:
        return len(self.beta)

    def gradient(self, which: Indices | slice = slice(None)) -> Vector:
        return self.sums[self.column[which]] + self.linear[which]

    def objective(self) -> float:
        """Return this rank's part."""
        return float(0.5 * (self.beta * (self.gradient() + self.linear)).sum())

    def free(self) -> Indices:
        return np.flatnonzero((self.lower < self.beta) & (self.beta < self.upper))

    def move(self, which: Indices, beta: Vector) -> None:
        """Set some variables, and leave the gradient behind."""
        self.beta[which] = beta
        self.freedom[which] = self._freedom(which)

    def forget_gradient(self) -> None:
        self.sums[:], self.base[:] = 0, 0

    def by_column(self, values: Vector) -> tuple[Indices, Vector]:
        """Sum the variables' values by column. Return the columns whose sum is not zero, and the sums."""
        sums = np.bincount(self.column, values, len(self.rows)).astype(np.float64)
        columns = np.flatnonzero(sums)
        return columns, sums[columns]

    def subset(self, which: Indices) -> tuple["Variables", Indices]:
        """Return a copy of some variables, whose `home` is `which`, and where its columns stand here."""
        used = np.zeros(len(self.rows), bool)
        used[self.column[which]] = True
        columns = np.flatnonzero(used)
        some = self._copy(columns, which, (np.cumsum(used) - 1)[self.column[which]])
        some.home = which
        return some, columns

    def of_columns(self, columns: Indices) -> "Variables":
        """Return a copy of some columns, with their variables in the same order."""
        places = np.full(len(self.rows), -1)
        places[columns] = np.arange(len(columns))
        which = np.flatnonzero(places[self.column] >= 0)
        which = which[np.argsort(places[self.column[which]], kind="stable")]
        return self._copy(columns, which, places[self.column[which]])

    def carry(self, route: Route) -> "Variables":
        """Send the columns, which `of_columns` gave, with their variables. Return those that arrive."""
        assert route.sent is not None
        counts = np.bincount(self.column, minlength=len(self.rows))
        ids, sums, arriving = route.carry(np.array([self.ids, self.sums[: len(counts)], counts]).T).T
        column = np.repeat(np.arange(len(ids)), arriving.astype(np.int64))
        ranks = np.repeat(np.arange(route.comm.size), route.sent)[self.column], route.sources[column]
        theirs = Route(route.comm, *(np.bincount(x, minlength=route.comm.size) for x in ranks))
        table = theirs.carry(np.array([getattr(self, name) for name in _BY_VARIABLE]).T).T
        values = {
            name: x.astype(getattr(self, name).dtype) for name, x in zip(_BY_VARIABLE, table, strict=True)
        }
        by_column = self.rows.carry(route), ids.astype(np.int64), sums.copy()
        return Variables(*by_column, column, **values, group_count=self.group_count)

    def extended(self, more: "Variables") -> "Variables":
        count = len(self.rows)
        return Variables(
            group_count=self.group_count,
            rows=joined(self.rows, more.rows) if count else more.rows,
            ids=np.concatenate([self.ids, more.ids]),
            sums=np.concatenate([self.sums[:count], more.sums]),
            column=np.concatenate([self.column, count + more.column]),
            **{name: np.concatenate([getattr(self, name), getattr(more, name)]) for name in _BY_VARIABLE},
        )

    def _copy(self, columns: Indices, which: Indices, column: Indices) -> "Variables":
        by_column = self.rows[columns], self.ids[columns], self.sums[columns]
        values = {name: getattr(self, name)[which] for name in _BY_VARIABLE}
        return Variables(*by_column, column, **values, group_count=self.group_count)

    def _freedom(self, which: Indices | slice) -> Array:
        beta = self.beta[which]
        ways = (beta < self.upper[which]) + 2 * (beta > self.lower[which])
        return (ways << 2 * self.group[which]).astype(np.uint8)


def in_play(gradient: Any, freedom: Any, rise_below: Any, fall_above: Any) -> Any:
    """Mark the variables whose gradient is past the limit for a move that they can make, on any device."""
    return ((freedom & 0x55 > 0) & (gradient <= rise_below)) | (
        (freedom & 0xAA > 0) & (gradient >= fall_above)
    )
