"""Send the same items' facts between ranks, one array after another."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse

from kubesvm.arrays import Array, Indices, Matrix
from kubesvm.parallel.communicator import Communicator


@dataclass(frozen=True)
class Route:
    """Items leave in order of destination, and arrive in order of source."""

    comm: Communicator
    sent: Indices | None
    """Items for each rank. Without it, every rank gets them all."""
    received: Indices

    @classmethod
    def to_all(cls, comm: Communicator, count: int) -> "Route":
        return cls(comm, None, comm.stack(np.array(count)).astype(np.int64))

    @classmethod
    def to_each(cls, comm: Communicator, destinations: Indices) -> "Route":
        sent, ones = np.bincount(destinations, minlength=comm.size), np.ones(comm.size, np.int64)
        return cls(comm, sent, comm.exchange(sent, ones, ones))

    @classmethod
    def to_one(cls, comm: Communicator, counts: Indices, root: int = 0) -> "Route":
        """`counts` are every rank's items."""
        return cls(comm, counts[comm.rank] * (np.arange(comm.size) == root), counts * (comm.rank == root))

    @property
    def sources(self) -> Indices:
        """The rank that each arriving item comes from."""
        return np.repeat(np.arange(self.comm.size), self.received)

    def back(self) -> "Route":
        """Return the route of one answer for each item."""
        assert self.sent is not None
        return Route(self.comm, self.received, self.sent)

    def carry(self, items: Array) -> Array:
        if self.sent is None:
            return self.comm.concatenate(items, self.received)
        return self.comm.exchange(items, self.sent, self.received)

    def carry_lists(self, starts: Indices, places: Array, values: Array) -> tuple[Indices, Array, Array]:
        """Carry the rows of a CSR matrix, as its three arrays."""
        arrived = np.concatenate([[0], np.cumsum(self.carry(np.diff(starts).astype(np.int64)))])
        sent = None if self.sent is None else _by_rank(starts, self.sent)
        entries = Route(self.comm, sent, _by_rank(arrived, self.received))
        return arrived, entries.carry(places), entries.carry(values)

    def carry_matrix(self, rows: Matrix) -> Matrix:
        """Carry dense or CSR rows."""
        if self.comm.size == 1:
            return rows
        if not scipy.sparse.issparse(rows):
            return self.carry(rows)
        width = rows.shape[1]
        places = rows.indices.astype(np.int32 if width < 2**31 else np.int64, copy=False)
        starts, places, values = self.carry_lists(rows.indptr, places, rows.data)
        starts = starts.astype(places.dtype if len(places) < 2**31 else np.int64)
        return scipy.sparse.csr_array((values, places, starts), (len(starts) - 1, width))


def _by_rank(starts: Indices, counts: Indices) -> Indices:
    ends = counts.cumsum()
    return np.asarray(starts[ends] - starts[ends - counts], np.int64)
