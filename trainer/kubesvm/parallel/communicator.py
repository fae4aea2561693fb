"""Collective operations on typed arrays. One rank is the trivial case, and needs no MPI."""

import numpy as np

from kubesvm.arrays import Array, Vector


class Communicator:
    """A world of one rank. `mpi.MpiCommunicator` overrides the primitives for larger ones."""

    rank = 0
    size = 1
    ranks_on_host = 1
    """The ranks that share this rank's memory, itself included."""
    ranks_on_cores = 1
    """The ranks that share this rank's cores, itself included."""

    def concatenate(self, part: Array) -> Array:
        """Join every rank's `part` along the first axis, in rank order. Dtype and other axes must agree."""
        return part

    def broadcast(self, array: Array, root: int = 0) -> None:
        """Overwrite the contiguous `array` with the root's."""

    def abort(self, status: int) -> None:
        """End every other rank, and this one with them, with exit code `status`. Alone, do nothing."""

    def stack(self, values: Array) -> Vector:
        """Return every rank's `values`, one row a rank."""
        return self.concatenate(np.asarray(values, np.float64)[None])

    def total(self, values: Array) -> Vector:
        """Sum `values` over ranks. The order is fixed, so every rank gets the same bits."""
        summed: Vector = self.stack(values).sum(axis=0)
        return summed
