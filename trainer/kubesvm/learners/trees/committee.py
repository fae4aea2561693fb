"""Who grows which member. The ranks form groups that each hold all rows, and take separate trees."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.learners.trees.group import grow_together
from kubesvm.learners.trees.plot import Plot, root_of
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.host import COPIES, usable_bytes
from kubesvm.parallel.shard import bytes_of
from kubesvm.solver.checkpointing import Paused
from kubesvm.solver.ledger import Entry, Keeping, Kind, Stage, exchange
from kubesvm.solver.shifts import Desk, side_by_side
from kubesvm.telemetry.record import Progress, Telemetry

_ROW_BYTES = 64  # that a thread uses for each row while it grows a tree
_WORTH_THREADS = 500  # rows


@dataclass(frozen=True)
class Committee:
    key_of: Callable[[int], int]
    """Gives the key of a member's root."""
    members: int
    bootstrap: bool
    masses: Indices
    """For each row of the whole data."""
    deadline: float
    """No tree but the first is begun after it."""
    threads: int
    comm: Communicator
    keeping: Keeping
    telemetry: Telemetry

    def grow(self, plot: Plot, rows: Indices, held_bytes: int) -> list[Vector]:
        """Return the members that there was time for. All ranks call this, each with its own rows."""
        stage, comm = Stage("fit", self.keeping, self.comm), self.comm
        if wanted := [number for number in range(self.members) if number not in stage.results]:
            own = bytes_of(plot.codes), usable_bytes(comm) - held_bytes
            sizes, rooms = comm.stack(np.array(own)).T
            room, codes, scratch = max(1, rooms.min()), COPIES * sizes.sum(), _ROW_BYTES * len(self.masses)
            groups = max(1, min(len(wanted), comm.size // int(np.ceil((codes + scratch) / room))))
            homes = np.arange(comm.size) * groups // comm.size
            if groups > 1:
                plot, rows = self._copied(plot, rows, homes)
            self.telemetry.rows, _ = len(rows), plot.table
            self.telemetry.lap("prepare")
            if groups == comm.size:
                most = (room - codes) // scratch if len(rows) > _WORTH_THREADS else 1
                self._apart(plot, rows, wanted, stage, int(max(1, min(self.threads, most))))
            else:
                self._in_groups(plot, rows, wanted, stage, homes)
        return [tree for number in range(self.members) if len(tree := stage.results.get(number, np.empty(0)))]

    def _copied(self, plot: Plot, rows: Indices, homes: Indices) -> tuple[Plot, Indices]:
        """Deal every row to one rank of each group."""
        sizes, places = np.bincount(homes), np.arange(len(rows))
        destinations = ((sizes.cumsum() - sizes)[:, None] + rows % sizes[:, None]).ravel()
        places = np.tile(places, len(sizes))
        plot, (rows,) = plot.moved(self.comm, places, destinations, [rows[places]])
        self.telemetry.rebalances += 1
        return plot, rows

    def _apart(self, plot: Plot, rows: Indices, wanted: list[int], stage: Stage, workers: int) -> None:
        """Each thread of each rank takes the next tree."""
        masses = self.masses[rows]

        def do(place: int, desk: Desk) -> None:
            if (number := wanted[place]) and perf_counter() > self.deadline:
                desk.post(Entry(Kind.CUT_SHORT, number, np.empty(0)))
                return
            key = self.key_of(number)
            tree = plot.grow(root_of(key, self.bootstrap, rows, masses), key)
            desk.post(Entry(Kind.DONE, number, tree.ravel()))
            desk.telemetry.lap("inner")
            if desk.telemetry.on_round:
                desk.telemetry.on_round(self._progress(stage))

        costs, keeping, comm = [1.0] * len(wanted), self.keeping, self.comm
        side_by_side(
            do, costs, stage, keeping, self.telemetry, lambda *_: self._progress(stage), workers, comm
        )

    def _in_groups(self, plot: Plot, rows: Indices, wanted: list[int], stage: Stage, homes: Indices) -> None:
        """Each group takes a tree, and then all ranks meet."""
        comm, masses, home, groups = self.comm, self.masses[rows], homes[self.comm.rank], int(homes[-1]) + 1
        self.telemetry.watch(comm.traffic)
        with closing(comm.subset(np.flatnonzero(homes == home).tolist())) as group:
            for first in range(0, len(wanted), groups):
                wishes = self.keeping.stop_wanted(), perf_counter() > self.deadline
                stop, late = comm.total(np.array(wishes))
                if stop:
                    stage.save()
                    comm.broadcast(np.zeros(1))  # no rank leaves before the ledger is safe
                    raise Paused
                if late and stage.results:
                    return
                grown = []
                for number in wanted[first : first + groups][home : home + 1]:
                    key = self.key_of(number)
                    root = root_of(key, self.bootstrap, rows, masses)
                    tree = grow_together(plot, root, key, group, self.threads)
                    grown = [] if group.rank else [Entry(Kind.DONE, number, tree.ravel())]
                for entry in exchange(grown, comm):
                    stage.enter(entry)
                stage.save(when_due=True)
                self.telemetry.lap("inner")
                if self.telemetry.on_round:
                    self.telemetry.on_round(self._progress(stage))

    def _progress(self, stage: Stage) -> Progress:
        done = min(len(stage.results), self.members)
        return Progress(done, 0.0, 0.0, 0, 0, done / self.members)
