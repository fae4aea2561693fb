"""The projection method's matrix–vector product, spread over a crew."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from kubesvm.arrays import Array, Vector
from kubesvm.backends.base import PADDING, Backend, Multiplier
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.links import Links
from kubesvm.parallel.route import Route
from kubesvm.solver.policy import Policy
from kubesvm.telemetry.record import Telemetry


class SharedProducts:
    """The leader deals out the matrix's rows once a round. Each iteration then costs two short messages."""

    def __init__(
        self, backend: Backend, comm: Communicator, links: Links, policy: Policy, telemetry: Telemetry
    ) -> None:
        self._backend, self._comm, self._telemetry = backend, comm, telemetry
        self._smallest = policy.smallest_shared_product(links)
        self._active = (
            comm.size > 1 and policy.method != "smo" and self._smallest <= min(policy.size, 2 * policy.pairs)
        )

    @contextmanager
    def leading(self) -> Iterator[Multiplier | None]:
        """Give the leader the others' help with at most one matrix."""
        size = 0

        def share(matrix: Array) -> Callable[[Vector], Vector] | None:
            nonlocal size
            if len(matrix) < self._smallest:
                return None
            size = len(matrix)
            self._comm.broadcast(np.array([size], np.int64))
            own = self._deal(matrix, size)
            return lambda weights: self._multiply(own, np.append(weights, 1.0))

        yield share if self._active else None
        if self._active:
            self._comm.broadcast(np.zeros(size + 1) if size else np.zeros(1, np.int64))

    def serve(self) -> None:
        """Help the leader until its block is solved."""
        if not self._active:
            return
        header = np.empty(1, np.int64)
        self._comm.broadcast(header)
        if size := int(header[0]):
            shape = 0, PADDING * -(-size // PADDING)
            own = self._deal(np.empty(shape, self._backend.arithmetic.precision), size)
            while len(self._multiply(own, np.empty(size + 1))):
                pass
            self._telemetry.lap("inner")

    def _edges(self, size: int) -> Array:
        return size * np.arange(self._comm.size + 1) // self._comm.size

    def _deal(self, matrix: Array, size: int) -> Array:
        counts = np.diff(self._edges(size))
        own, counts[0] = counts[0], 0
        dealt = Route.to_one(self._comm, counts).back().carry(matrix[own:])
        return dealt if self._comm.rank else matrix[:own]

    def _multiply(self, own: Array, message: Vector) -> Vector:
        """The message is the weights and a one, or zeros at the end. Only the leader gets the product."""
        comm = self._comm
        comm.broadcast(message)
        if not message[-1]:
            return np.empty(0)
        first, last = self._edges(len(message) - 1)[comm.rank : comm.rank + 2]
        part = self._backend.multiply(own, message[first:last])
        product: Vector = Route.to_one(comm, np.ones(comm.size, np.int64)).carry(part[None]).sum(axis=0)
        return product
