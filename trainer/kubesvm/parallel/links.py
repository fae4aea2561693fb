"""How far each rank is from the others."""

from dataclasses import dataclass
from functools import cache
from time import perf_counter

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.parallel.communicator import Communicator

_BYTES = 2**17
_FAR_SECONDS = 2e-4


@dataclass(frozen=True)
class Links:
    """For each rank, the seconds that a message takes one way, and that each of its bytes adds."""

    latency: Vector
    per_byte: Vector

    def __getitem__(self, ranks: Indices) -> "Links":
        return Links(self.latency[ranks], self.per_byte[ranks])

    def seconds(self, messages: float, size: float) -> Vector:
        return messages * self.latency + size * self.per_byte


def first_links(comm: Communicator) -> Links:
    """Return the links as they were first measured in this world."""
    return _remembered(comm) if comm.size > 1 else Links(np.zeros(1), np.zeros(1))


@cache
def _remembered(comm: Communicator) -> Links:
    return measure_links(comm)


def measure_links(comm: Communicator) -> Links:
    """Time each rank's link to a hub. Every rank gets the same figures."""
    figures = _from_hub(comm, 0)
    if comm.size > 2 and figures[0].min() > _FAR_SECONDS:  # the hub itself may be the far one
        figures = min(figures, _from_hub(comm, comm.size - 1), key=lambda found: float(found[0].min()))
    comm.traffic.latency, comm.traffic.per_byte = figures[:, comm.rank].tolist()
    return Links(*figures)


def _from_hub(comm: Communicator, hub: int) -> Vector:
    figures = np.full((2, comm.size), np.inf)
    for peer in range(comm.size):
        if peer != hub and comm.rank in (hub, peer):
            short, long = (_one_way(comm, hub, peer, size, tries) for size, tries in ((8, 3), (_BYTES, 2)))
            figures[:, peer] = short, max(long - short, long / 4) / _BYTES
    figures[:, hub] = figures.min(axis=1)
    comm.broadcast(figures, hub)
    return figures


def _one_way(comm: Communicator, hub: int, peer: int, size: int, tries: int) -> float:
    message, times = np.zeros(size, np.uint8), []
    for _ in range(tries):
        started = perf_counter()
        comm.echo(message, hub, peer)
        times.append(perf_counter() - started)
    return min(times) / 2
