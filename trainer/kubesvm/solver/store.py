"""The samples that ranks have shown each other, so that a row which comes back is not sent again."""

import numpy as np

from kubesvm.arrays import Indices
from kubesvm.backends.pile import Pile
from kubesvm.backends.samples import Rows
from kubesvm.backends.variables import Variables
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.route import Route

_FEW_BYTES = 6 * 2**20


class Store:
    """It is the same on every rank of `comm`, so each knows what the others lack. Full, it starts anew."""

    def __init__(self, comm: Communicator, capacity: int, rows_in_all: int) -> None:
        self.comm, self._capacity, self._rows_in_all = comm, capacity, rows_in_all
        self._pile: Pile | None = None
        self._slot_of = np.empty(0, np.int32)

    def among(self, comm: Communicator) -> "Store":
        return self if comm is self.comm else Store(comm, self._capacity, self._rows_in_all)

    def stock(self, variables: Variables, bytes_in_all: float) -> None:
        """Fetch the samples of all live variables at once, if that is cheaper than a few in each round."""
        if self.comm.size > 1 and self._pile is None and bytes_in_all <= _FEW_BYTES:
            route = Route.to_all(self.comm, len(variables.ids))
            if route.received.sum() <= self._capacity:
                self.fetch(variables.rows, route.carry(variables.ids), route.sources)

    def fetch(self, own: Rows, ids: Indices, owners: Indices) -> Rows:
        """Return the rows `ids`, which are in order of their `owners`. This rank's are `own`."""
        comm, pile = self.comm, self._pile
        if comm.size == 1:
            return own
        slots = np.full(len(ids), -1) if pile is None else self._slot_of[ids].astype(np.int64)
        new = slots < 0
        if pile is None or pile.count + np.count_nonzero(new) > pile.capacity:
            pile = self._pile = Pile(own.samples, max(self._capacity, len(ids)))
            self._slot_of, new[:] = np.full(self._rows_in_all, -1, np.int32), True
        if count := np.count_nonzero(new):
            route = Route(comm, None, np.bincount(owners[new], minlength=comm.size))
            self._slot_of[ids[new]] = slots[new] = np.arange(pile.count, pile.count + count)
            pile.add(own[new[owners == comm.rank]].carry(route))
        return Rows(pile.samples(), slots)
