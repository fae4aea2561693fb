"""Take snapshots of a solve, wherever its variables are, and start from one."""

import math
from time import perf_counter
from typing import TypeAlias

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.backends.variables import Variables
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.route import Route
from kubesvm.solver.checkpointing import Checkpointing, Paused, Snapshot
from kubesvm.solver.level import Level
from kubesvm.solver.roll import Errand
from kubesvm.solver.twins import Merged

News: TypeAlias = tuple[Indices, Vector]
"""Some variables of a level, and a row for each fact about them."""


class Keeper:
    """`ids` are the places in the whole data set of the rows that `merged` was made from."""

    def __init__(
        self,
        checkpointing: Checkpointing | None,
        merged: Merged,
        ids: Indices,
        rows_in_all: int,
        comm: Communicator,
    ) -> None:
        self._checkpointing, self._merged, self._comm = checkpointing, merged, comm
        self._rows, self._rows_in_all = ids[merged.original.rows], rows_in_all
        self._due = perf_counter() + (checkpointing.interval if checkpointing else math.inf)

    def errand(self, leading: bool) -> Errand:
        if self._checkpointing and self._checkpointing.stop_wanted():
            return Errand.STOP
        return Errand.SAVE if leading and perf_counter() >= self._due else Errand.NONE

    def collect(self, level: Level, news: News | None, top: bool) -> News:
        """Return a level's β, with the `news` from the narrower one, for the wider one or for `save`."""
        variables = level.backend.variables
        beta = variables.beta.copy()
        if news:
            beta[news[0]] = news[1][0]
        more = (variables.base, variables.sums[variables.column]) if top else ()
        return level.homeward(beta, *more)[:2]

    def gather(self, *facts: Vector, everywhere: bool) -> tuple[Indices, Vector, Vector]:
        """Undo the merging of some points, and then of the sums. Give them to rank 0, or to all.

        Return each variable's row, ascending, its value at each point, and each row's sum.
        """
        merged, comm = self._merged, self._comm
        table = np.array([self._rows, *map(merged.split, facts[:-1]), facts[-1][merged.into]])
        if comm.size > 1:
            route = Route.to_all(comm, table.shape[1])
            table = (route if everywhere else Route.to_one(comm, route.received)).carry(table.T).T
        if (table[0, 1:] < table[0, :-1]).any():
            table = table[:, np.argsort(table[0], kind="stable")]
        table = np.ascontiguousarray(table)
        rows, sums = table[0].astype(np.int64), np.zeros(self._rows_in_all)
        sums[rows] = table[-1]
        return rows, table[1:-1], sums

    def save(self, news: News, top: Level, rounds: int, stop: bool) -> None:
        assert self._checkpointing
        comm, dual, facts = self._comm, self._merged.dual, news[1][:, np.argsort(news[0])]
        # A warm start's gradient may be of a point outside the box, which merged variables cannot share out.
        if comm.total(np.array(((facts[1] < dual.lower) | (facts[1] > dual.upper)).any())):
            facts[1:] = 0
        rows, (beta, base), sums = self.gather(*facts, everywhere=False)
        if comm.rank == 0:
            self._checkpointing.save(
                Snapshot(rows, beta, base, sums, rounds, top.backend.arithmetic.precision)
            )
        if stop:
            comm.broadcast(np.zeros(1))  # no rank leaves before the snapshot is safe
            raise Paused
        self._due = perf_counter() + self._checkpointing.interval

    def resume(self, variables: Variables) -> tuple[int, bool]:
        """Put the merged variables at the snapshot, if any. Return its rounds, and if it is in float64."""
        if self._checkpointing is None:
            return 0, False
        comm, merged = self._comm, self._merged
        snapshot = self._checkpointing.resume if comm.rank == 0 else None
        header = np.zeros(3, np.int64)
        if snapshot:
            header[:] = len(snapshot.rows), snapshot.rounds, snapshot.precision == "float64"
        comm.broadcast(header)
        count, rounds, exact = header.tolist()
        if count == 0:
            return 0, False
        table = np.empty((4, count))
        if snapshot:
            table[:] = snapshot.rows, snapshot.beta, snapshot.base, snapshot.sums[snapshot.rows]
        comm.broadcast(table)
        if not np.array_equal(table[0], self._rows):
            table = table[:, self._places(table[0])]
        found, beta, base, sums = table
        if comm.total(np.array([len(found), (found != self._rows).sum()])).tolist() != [count, 0]:
            raise ValueError("the snapshot is of another problem")
        variables.base[:] = merged.join(base)
        variables.move(np.arange(len(variables)), merged.join_in_box(beta))
        variables.sums[variables.column[merged.into]] = sums
        return rounds, bool(exact)

    def _places(self, all_rows: Vector) -> Indices:
        """The variables of one row stand in the order that the dual gave them."""
        order = np.argsort(self._rows, kind="stable")
        rows, places = self._rows[order], np.empty_like(order)
        places[order] = all_rows.searchsorted(rows) + np.arange(len(rows)) - rows.searchsorted(rows)
        return np.minimum(places, len(all_rows) - 1)
