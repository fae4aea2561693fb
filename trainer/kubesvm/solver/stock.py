"""The samples that many problems draw their rows from."""

import threading
from functools import cached_property

import numpy as np
from scipy import sparse

from kubesvm.arrays import Indices, Matrix, Vector
from kubesvm.backends.layout import DenseLayout, SparseLayout, arrange
from kubesvm.backends.profile import Profile
from kubesvm.backends.samples import Rows, Samples
from kubesvm.model.kernel import Kernel
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.route import Route
from kubesvm.parallel.shard import Shard
from kubesvm.solver.twins import first_equal, row_keys


class Stock:
    """A data set of so many rows, of which each rank of `comm` holds a shard."""

    def __init__(self, shard: Shard, rows_in_all: int, comm: Communicator) -> None:
        self.shard, self.comm = shard, comm
        self.places = np.full(rows_in_all, -1)
        """Where each row stands in this rank's shard, or −1."""
        self.places[shard.rows] = np.arange(len(shard.rows))
        self._arranged: dict[bool, tuple[Samples, Profile]] = {}
        self._layouts: dict[bool, DenseLayout | SparseLayout] = {}
        self._lock = threading.Lock()

    def arranged(self, kernel: Kernel) -> tuple[Samples, Profile]:
        """Return this rank's samples as a back end takes them. All ranks call this."""
        with self._lock:
            if (centred := kernel.type == "rbf") not in self._arranged:
                samples, self._layouts[centred] = arrange(self.shard.samples, kernel, self.comm)
                self._arranged[centred] = samples, Profile.of(samples, self.comm)
            return self._arranged[centred]

    def largest_norm(self, kernel: Kernel) -> float:
        """Return the largest ‖x‖², for a kernel other than RBF. All ranks call this."""
        if self.comm.size == 1:
            return self.arranged(kernel)[1].largest_norm
        own = self.shard.samples  # arranged, they would be held twice
        norms = own.power(2).sum(axis=1) if sparse.issparse(own) else np.einsum("ij,ij->i", own, own)
        return float(self.comm.stack(np.array([np.asarray(norms).max(initial=0)])).max())

    def rows(self, kernel: Kernel, rows: Indices) -> Rows:
        """Return some rows' arranged samples, on every rank. All ranks call this."""
        own = np.flatnonzero(self.places[rows] >= 0)
        route = Route.to_all(self.comm, len(own))
        return Rows(self.arranged(kernel)[0], self.places[rows[own]]).carry(route)[
            np.argsort(route.carry(own))
        ]

    def as_features(self, weights: Vector) -> tuple[Indices, Vector]:
        """Return the features that have a weight, and that weight. The given ones are as arranged."""
        layout = self._layouts[False]
        if isinstance(layout, DenseLayout):
            return weights.nonzero()[0], weights[weights != 0]
        weights = weights[layout.numbers]
        return layout.known[weights != 0], weights[weights != 0]

    def first_equal(self, places: Indices, kinds: Indices | None) -> Indices:
        """Return the first equal of each of some rows of the shard, counted among those.

        Rows of the shard whose `kinds` differ are not equal.
        """
        names = self._first[places] + (0 if kinds is None else len(self.places) * kinds[places])
        _, leaders, which = np.unique(names, return_index=True, return_inverse=True)
        first: Indices = leaders[which]
        return first

    @cached_property
    def _first(self) -> Indices:
        return first_equal(self.shard.samples, row_keys(self.shard.samples))

    def fetch(self, rows: Indices, wanted: bool = True) -> Matrix:
        """Return some rows' samples on the ranks that want them, and none elsewhere. All ranks call this."""
        comm, places = self.comm, self.places[rows]
        if comm.size == 1:
            return self.shard.samples[places]
        own = np.flatnonzero(places >= 0)
        takers, counts = comm.stack(np.array([wanted, len(own)])).astype(np.int64).T
        route, own = Route(comm, len(own) * takers, counts * wanted), np.tile(own, takers.sum())
        return route.carry_matrix(self.shard.samples[places[own]])[np.argsort(route.carry(own))]

    def whole(self) -> "Stock":
        """Return a stock of all rows on this rank alone. All ranks call this."""
        route = Route.to_all(self.comm, len(self.shard.rows))
        shard = Shard(route.carry_matrix(self.shard.samples), route.carry(self.shard.rows))
        return Stock(shard, len(self.places), Communicator())
