"""What the methods that learn weights share."""

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.backends.design import Design
from kubesvm.learners.ranking.queries import Queries
from kubesvm.model.kernel import Kernel
from kubesvm.parallel.shard import Shard
from kubesvm.solver.bench import Worker
from kubesvm.solver.stock import Stock
from kubesvm.solver.workshop import has_room_for_all

UNIT = 1e-3
"""The part of the objective that a duality gap is counted in."""


def inner(a: Vector, b: Vector) -> float:
    """Unlike BLAS's product, it has the same bits on any rank."""
    return float((a * b).sum())


class Holding:
    """One rank's run of the queries, and their samples. Every rank makes one."""

    def __init__(self, queries: Queries, worker: Worker, serial: bool) -> None:
        """A `serial` method is slowed by several ranks, so rank 0 takes all queries if it has room."""
        stock, starts = worker.stock, queries.starts
        self.comm, self.queries, self.first, self.rows_in_all = stock.comm, queries, 0, len(queries.rows)
        if (ranks := self.comm.size) > 1:
            homes, rank = (starts[:-1] + starts[1:]) * ranks // (2 * starts[-1]), self.comm.rank
            if serial and has_room_for_all(stock):
                homes[:] = 0
            parts = [queries.where(homes == home) for home in range(ranks)]
            fetched = [stock.fetch(part.rows, home == rank) for home, part in enumerate(parts)]
            self.queries, self.first = parts[rank], int(starts[homes.searchsorted(rank)])
            stock = Stock(Shard(fetched[rank], self.queries.rows), len(stock.places), self.comm)
        self.design = Design(stock.arranged(Kernel("linear"))[0], worker.device)
        self.rows = stock.places[self.queries.rows]
        """The design's, for those of the queries."""
        self.features, places = stock.as_features(np.arange(1.0, self.design.width + 1))
        self.places = places.astype(np.int64) - 1
        """Where each of the `features` stands among the weights."""
        worker.telemetry.rows = len(stock.shard.rows)

    def scores(self, weights: Vector) -> Vector:
        return self.design.times(self.rows, weights)

    def combined(self, coefficients: Vector) -> Vector:
        """Return the sum of every rank's samples by their coefficients."""
        return self.comm.total(self.design.combined(self.rows, coefficients))

    def terms(self, weights: Vector) -> tuple[Indices, Vector]:
        used = weights[self.places] != 0
        return self.features[used], weights[self.places[used]]
