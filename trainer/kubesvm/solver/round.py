"""One round: the leader solves the working set's block, and every rank adds the steps to its gradient."""

from typing import NamedTuple

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.backend import Backend
from kubesvm.backends.base import PADDING, Subproblem
from kubesvm.backends.samples import Rows
from kubesvm.parallel.route import Route
from kubesvm.parallel.shares import MOST_DEFERRED
from kubesvm.solver.level import Crew
from kubesvm.solver.matvec import SharedProducts
from kubesvm.solver.policy import Policy
from kubesvm.solver.roll import Roll
from kubesvm.solver.working_set import Kept, Offer, WorkingSet
from kubesvm.telemetry.record import Telemetry

_EARLY, _WORTH_DEFERRING = 0.05, 0.1  # parts of a sweep
_TURN = 4  # rounds; a variable must be able to follow another into the working set


class Steps(NamedTuple):
    """The arguments of `Backend.update`."""

    rows: Rows
    ids: Indices
    steps: Vector
    lasting: Array


class Rounds:
    """One rank's part in the rounds of one crew.

    Where the leader computes blocks alone, another rank puts off some of its columns, and sweeps them while
    the leader works on the next block. None of those can enter that block, so its two ends take turns.
    """

    def __init__(self, backend: Backend, crew: Crew, policy: Policy, telemetry: Telemetry) -> None:
        self._backend, self._crew, self._policy, self._telemetry = backend, crew, policy, telemetry
        self.spread = policy.spreads_block(crew.links)
        self._products = SharedProducts(backend, crew.comm, crew.links, policy, telemetry)
        self._defers = (
            crew.comm.rank > 0 and policy.defers(len(backend.variables.rows)) and backend.updates_parts()
        )
        self._owed: tuple[Steps, slice] | None = None
        self._count, self._paces = 0, np.zeros(2)  # the leader's recent sweeps, and this rank's

    @property
    def owing(self) -> int:
        return len(self._owed[0].ids) if self._owed else 0

    def offer(self, kept: Kept, count: int) -> Offer:
        """Choose among the variables whose gradient is up to date, and put right that of those kept."""
        backend, rank, variables = self._backend, self._crew.comm.rank, self._backend.variables
        if not self._owed:
            return Offer.of(backend, kept, count, slice(0, len(variables)), rank)
        steps, columns = self._owed
        first, last = variables.column.searchsorted([columns.start, columns.stop]).tolist()
        offer = Offer.of(
            backend, kept, count, slice(0, first) if first else slice(last, len(variables)), rank
        )
        self._telemetry.lap("select")
        stale = np.arange(*offer.variables.searchsorted([first, last]))
        samples = variables.rows[variables.column[offer.variables[stale]]]
        offer.correct(stale, backend.expand(steps.rows, steps.steps, samples, exact=False))
        self._telemetry.lap("rows")
        return offer

    def settle(self) -> None:
        """Sweep the columns that were put off."""
        if self._owed:
            (steps, columns), self._owed = self._owed, None
            self._backend.update_part(steps.rows, steps.steps, columns)

    def run(self, chosen: WorkingSet, roll: Roll, tolerance: float) -> tuple[Vector, float]:
        """Return the working set's new β, and the change in the objective."""
        table, comm, telemetry = chosen.table, self._crew.comm, self._telemetry
        variables, ids = self._backend.variables, table.row.astype(np.int64)
        own = variables.rows[variables.column[chosen.own]]
        rows = self._crew.store.fetch(own, ids, table.rank.astype(np.int64))
        telemetry.lap("communication" if comm.size > 1 else "select")
        slabs = self._slabs(chosen, rows, ids)
        if comm.rank == 0:
            decision = self._decide(*slabs, chosen, tolerance)
        else:
            self.settle()
            self._products.serve()
            decision = np.empty(len(rows) + 1)
        comm.broadcast(decision)
        telemetry.lap("communication" if comm.rank else "inner")

        beta, change = decision[:-1], float(decision[-1])
        variables.move(chosen.own, beta[chosen.at])
        variables.base[chosen.own] = beta[chosen.at]
        free = (table.lower < beta) & (beta < table.upper)
        moved = np.flatnonzero(beta != table.beta)
        steps = _by_row(Steps(rows[moved], ids[moved], (beta - table.beta)[moved], free[moved]))
        self._update(steps, self._deferrable(roll))
        return beta, change

    def _update(self, steps: Steps, deferred: float) -> None:
        """Sweep all columns but a part at one end."""
        count, self._count = len(self._backend.variables.rows), self._count + 1
        at_start = self._count // _TURN % 2
        cut = int(count * (deferred if at_start else 1 - deferred)) // PADDING * PADDING
        if not (deferred and cut and len(steps.ids)):
            self._backend.update(*steps)
            return
        ends = slice(0, cut), slice(cut, count)
        later, now = ends if at_start else ends[::-1]
        self._owed = steps, later
        self._backend.update_part(steps.rows, steps.steps, now)

    def _slabs(self, chosen: WorkingSet, rows: Rows, ids: Indices) -> tuple[list[Array], Indices, Array]:
        """Return the arguments of `Backend.block`, which only the leader gets whole."""
        backend, comm, size = self._backend, self._crew.comm, len(rows)
        if not self.spread:
            cached = np.zeros(size, bool)
            whole = [backend.slab(rows, ids, cached, chosen.own, slice(0, size))] if comm.rank == 0 else []
            return whole, np.array([size]), cached
        cached = chosen.table.cached > 0
        slab = backend.slab(rows, ids, cached, chosen.own, chosen.at)
        if comm.size == 1:
            return [slab], chosen.counts, cached
        self._telemetry.lap("block")
        entries = size * PADDING * -(-chosen.counts // PADDING)
        entries[0] = 0
        others = Route.to_one(comm, entries).carry(backend.download(slab if comm.rank else slab[:0]).ravel())
        self._telemetry.lap("communication")
        parts = np.split(others, entries.cumsum()[:-1])[1:] if comm.rank == 0 else []
        return [slab, *(part.reshape(size, -1) for part in parts)], chosen.counts, cached

    def _decide(
        self, slabs: list[Array], widths: Indices, cached: Array, chosen: WorkingSet, tolerance: float
    ) -> Vector:
        """Return the new β, and then the objective's change."""
        block = self._backend.block(slabs, widths, cached)
        self._telemetry.lap("block")
        table, policy, middle = chosen.table, self._policy, chosen.margins.middle
        groups = table.group.astype(np.int64)
        box = table.beta, table.lower, table.upper, groups, len(middle)
        rule = tolerance, policy.method, policy.pairs, policy.iterations
        with self._products.leading() as shared:
            beta, change = self._backend.solve_block(
                block, Subproblem(table.gradient - middle[groups], *box, *rule), shared
            )
        self._telemetry.lap("inner")
        return np.append(beta, change)

    def _deferrable(self, roll: Roll) -> float:
        """Return the part of its sweep to put off, for this rank to be ready just before the leader is."""
        if not self._defers:
            return 0.0
        self._paces = 0.8 * self._paces + roll.sweeping[[0, self._crew.comm.rank]]
        part = 1 - self._paces[0] / self._paces[1] + _EARLY if self._paces[1] else 0.0
        return min(part, MOST_DEFERRED) if part > _WORTH_DEFERRING else 0.0


def _by_row(steps: Steps) -> Steps:
    """Merge the steps of variables that stand for the same row."""
    ordered = np.sort(steps.ids)
    if (ordered[1:] != ordered[:-1]).all():
        return steps
    ids, first, which = np.unique(steps.ids, return_index=True, return_inverse=True)
    merged = np.bincount(which, steps.steps).astype(np.float64)
    return Steps(steps.rows[first], ids, merged, np.bincount(which, steps.lasting) > 0)
