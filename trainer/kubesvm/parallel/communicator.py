"""Collective operations on typed arrays. One rank is the trivial case, and needs no MPI."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kubesvm.arrays import Array, Indices, Vector


@dataclass
class Traffic:
    """What a process has spent on messages, in all of its worlds. Times are in seconds."""

    moving: float = 0.0
    """As much of each wait as the link accounts for."""
    waiting: float = 0.0
    """The rest."""
    asleep: float = 0.0
    """The part of both for which it chose to sleep."""
    waiting_since: float = math.inf
    """The reading of `perf_counter` at which the wait that is under way began."""
    sent: int = 0
    """Bytes addressed to other ranks, counted once for each receiver."""
    latency: float = 0.0
    per_byte: float = 0.0
    """Those of its link, once it has been measured."""

    def add(self, seconds: float, size: int) -> None:
        moving = min(seconds, 2 * (self.latency + size * self.per_byte))
        self.moving += moving
        self.waiting += seconds - moving


class Communicator:
    """A world of one rank. `mpi.MpiCommunicator` overrides the primitives for larger ones.

    Parts of one operation must agree in dtype and in all axes but the first.
    """

    rank = 0
    size = 1
    ranks_on_host = 1
    """The ranks that share this rank's memory, itself included."""
    place_on_host = 0
    """The lower ranks that share this rank's ports."""
    ranks_on_cores = 1
    """The ranks that share this rank's cores, itself included."""
    has_core = True
    """False for the ranks that there are too many of for the cores that they share."""

    def __init__(self) -> None:
        self.traffic, self._host = Traffic(), 0

    def concatenate(self, part: Array, lengths: Indices | None = None) -> Array:
        """Join every rank's `part` in rank order. Giving their `lengths` saves a message."""
        return part

    def exchange(self, part: Array, sent: Indices, received: Indices) -> Array:
        """Send rank r the next `sent[r]` items of `part`. Return the `received[r]` from each, joined."""
        return part

    def broadcast(self, array: Array, root: int = 0) -> None:
        """Overwrite the contiguous `array` with the root's."""

    def echo(self, array: Array, source: int, peer: int) -> None:
        """Send `array` from `source` to `peer` and back. Only those two call this."""

    def subset(self, members: Sequence[int]) -> "Communicator":
        """Return the world of some ranks, numbered in the order given. Only they call this."""
        return self

    def close(self) -> None:
        """Give up a world that `subset` made."""

    def abort(self, status: int) -> None:
        """End every other rank, and this one with them, with exit code `status`. Alone, do nothing."""

    def among_host(self, counted: bool) -> tuple[int, int]:
        """Of the `counted` ranks on this host, return how many come before this one, and their number."""
        hosts = self.stack(np.array(self._host if counted else -1)) == self._host
        return int(hosts[: self.rank].sum()), int(hosts.sum())

    def stack(self, values: Array) -> Vector:
        """Return every rank's `values`, one row a rank."""
        return self.concatenate(np.asarray(values, np.float64)[None], np.ones(self.size, np.int64))

    def total(self, values: Array) -> Vector:
        """Sum `values` over ranks. The order is fixed, so every rank gets the same bits."""
        summed: Vector = sum(self.stack(values), np.zeros(np.shape(values)))
        return summed
