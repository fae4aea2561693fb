"""One round: the leader solves the working set's block, and every rank adds the steps to its gradient."""

from typing import NamedTuple

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.base import SLAB_PADDING, Backend, Subproblem
from kubesvm.backends.samples import Rows
from kubesvm.parallel.route import Route
from kubesvm.parallel.shares import MOST_DEFERRED
from kubesvm.solver.level import Crew
from kubesvm.solver.matvec import SharedProducts
from kubesvm.solver.policy import Policy
from kubesvm.solver.roll import Roll
from kubesvm.solver.working_set import Offer, WorkingSet
from kubesvm.telemetry.record import Telemetry

_EARLY, _WORTH_DEFERRING = 0.05, 0.1  # parts of a sweep


class Steps(NamedTuple):
    """The arguments of `Backend.update`."""

    rows: Rows
    ids: Indices
    steps: Vector
    lasting: Array

    def only(self, which: Array) -> "Steps":
        return Steps(self.rows[which], self.ids[which], self.steps[which], self.lasting[which])


class Rounds:
    """One rank's part in the rounds of one crew.

    Where the leader computes blocks alone, another rank puts off its smallest steps, and sweeps them while
    the leader works on the next block. Meanwhile it corrects the gradient of the variables that it offers.
    """

    def __init__(self, backend: Backend, crew: Crew, policy: Policy, telemetry: Telemetry) -> None:
        self._backend, self._crew, self._policy, self._telemetry = backend, crew, policy, telemetry
        self.spread = policy.spreads_block(crew.links)
        self._products = SharedProducts(backend, crew.comm, crew.links, policy, telemetry)
        self._deferred: Steps | None = None
        self._paces = np.zeros(2)  # the leader's recent sweeps, and this rank's

    @property
    def owing(self) -> int:
        return len(self._deferred.ids) if self._deferred else 0

    def correct(self, offer: Offer) -> None:
        if late := self._deferred:
            variables = self._backend.variables
            samples = variables.rows[variables.column[offer.variables]]
            offer.correct(self._backend.expand(late.rows, late.steps, samples, exact=False))
            self._telemetry.lap("rows")

    def settle(self) -> None:
        """Add the steps that were put off."""
        if late := self._deferred:
            self._deferred = None
            self._backend.update(*late)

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
        steps = _by_row(Steps(rows, ids, beta - table.beta, free).only(np.flatnonzero(beta != table.beta)))
        if count := int(self._deferrable(roll) * len(steps.ids)):
            order = np.argpartition(np.abs(steps.steps), count)
            self._deferred, steps = steps.only(order[:count]), steps.only(order[count:])
        self._backend.update(*steps)
        return beta, change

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
        entries = size * SLAB_PADDING * -(-chosen.counts // SLAB_PADDING)
        entries[0] = 0
        others = Route.to_one(comm, entries).carry(slab.ravel()[: entries[comm.rank]])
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
        rank = self._crew.comm.rank
        if rank == 0 or not self._policy.defers(len(self._backend.variables.rows)):
            return 0.0
        self._paces = 0.8 * self._paces + roll.sweeping[[0, rank]]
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
