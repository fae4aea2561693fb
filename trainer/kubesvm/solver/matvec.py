"""The projection method's matrix–vector product, spread over a crew."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from kubesvm.arrays import Array, Vector
from kubesvm.backends.backend import Backend
from kubesvm.backends.base import Multiplier, padded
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
            multiply, message = self._deal(matrix, size), np.ones(size + 1)

            def product(weights: Vector) -> Vector:
                message[:-1] = weights
                summed: Vector = np.add.reduce(multiply(message))
                return summed

            return product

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
            shape = 0, padded(size)
            multiply = self._deal(np.empty(shape, self._backend.arithmetic.precision), size)
            message = np.ones(size + 1)
            while message[-1]:
                multiply(message)
            self._telemetry.lap("inner")

    def _deal(self, matrix: Array, size: int) -> Callable[[Vector], Vector]:
        """Return this rank's part in one product. Only the leader's `matrix` has rows."""
        comm = self._comm
        edges = size * np.arange(comm.size + 1) // comm.size
        counts, (first, last) = np.diff(edges), edges[comm.rank : comm.rank + 2].tolist()
        counts[0] = 0
        dealt = Route.to_one(comm, counts).back().carry(matrix[edges[1] :])
        own, answers = dealt if comm.rank else matrix[:last], Route.to_one(comm, np.ones(comm.size, np.int64))

        def multiply(message: Vector) -> Vector:
            """The leader's message is the weights and a one, or zeros at the end. It alone gets the parts."""
            comm.broadcast(message)
            return (
                answers.carry(self._backend.device.multiply(own, message[first:last])[None])
                if message[-1]
                else message
            )

        return multiply
