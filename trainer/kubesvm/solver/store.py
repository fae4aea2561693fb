"""The samples that ranks have shown each other, so that a row which comes back is not sent again."""

import numpy as np

from kubesvm.arrays import Indices
from kubesvm.backends.pile import Pile
from kubesvm.backends.samples import Rows
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.route import Route


class Store:
    """It is the same on every rank of `comm`, so each knows what the others lack. Full, it starts anew."""

    def __init__(self, comm: Communicator, capacity: int, rows_in_all: int) -> None:
        self.comm, self._capacity, self._rows_in_all = comm, capacity, rows_in_all
        self._pile: Pile | None = None
        self._slot_of = np.empty(0, np.int32)

    def among(self, comm: Communicator) -> "Store":
        return self if comm is self.comm else Store(comm, self._capacity, self._rows_in_all)

    def fetch(self, own: Rows, ids: Indices, owners: Indices) -> Rows:
        """Return the rows `ids`, which are in order of their `owners`. This rank's are `own`."""
        comm, pile = self.comm, self._pile
        if comm.size == 1:
            return own
        if pile is None or pile.count + np.count_nonzero(self._slot_of[ids] < 0) > pile.capacity:
            pile = self._pile = Pile(own.samples, max(self._capacity, len(ids)))
            self._slot_of = np.full(self._rows_in_all, -1, np.int32)
        new = self._slot_of[ids] < 0
        if count := np.count_nonzero(new):
            route = Route(comm, None, np.bincount(owners[new], minlength=comm.size))
            self._slot_of[ids[new]] = np.arange(pile.count, pile.count + count)
            pile.add(own[new[owners == comm.rank]].carry(route))
        return Rows(pile.samples(), self._slot_of[ids].astype(np.int64))
