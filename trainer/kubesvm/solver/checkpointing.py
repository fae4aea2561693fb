"""What a solve needs from whoever keeps its checkpoints."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Literal

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.parallel.communicator import Communicator


@dataclass(frozen=True)
class Snapshot:
    """A point of a solve. Nothing in it depends on which rank held what."""

    rows: Indices
    """The row of the whole data set that each variable stands for, ascending."""
    beta: Vector
    """Each variable's value."""
    base: Vector
    """Each variable's value when the whole gradient was last up to date."""
    sums: Vector
    """K @ base, for each row of the whole data set."""
    rounds: int
    precision: Literal["float32", "float64"]

    @classmethod
    def at(cls, rows: Indices, beta: Vector, rounds: int = 0) -> "Snapshot":
        """Return a point whose gradient is yet to be computed."""
        return cls(rows, beta, np.zeros(len(beta)), np.zeros(rows[-1] + 1), rounds, "float32")

    def pack(self) -> Vector:
        header = len(self.rows), self.rounds, self.precision == "float64"
        return np.concatenate([header, self.rows, self.beta, self.base, self.sums])

    @classmethod
    def unpack(cls, packed: Vector) -> "Snapshot":
        count, rounds, exact = map(int, packed[:3])
        rows, beta, base, sums = np.split(packed[3:], count * np.arange(1, 4))
        return cls(rows.astype(np.int64), beta, base, sums, rounds, "float64" if exact else "float32")


@dataclass(frozen=True)
class Checkpointing:
    """Every rank passes one to the solve, or none does."""

    save: Callable[[Snapshot], None]
    """Called on rank 0 only, while the other ranks go on."""
    interval: float
    """Seconds between snapshots."""
    stop_wanted: Callable[[], bool]
    """Asked at every round, on each rank that holds rows. If one says yes, the solve saves and stops."""
    resume: Snapshot | None = None
    """Where to start. Only rank 0's is read."""


class Pauses:
    """For a solver that is not the loop, and can make a snapshot between any two of its steps."""

    def __init__(self, checkpointing: Checkpointing, comm: Communicator) -> None:
        self._checkpointing, self._comm = checkpointing, comm
        self._due = perf_counter() + checkpointing.interval

    def offer(self, snapshot: Callable[[], Snapshot], stop: bool = False) -> None:
        """Save one if it is time, or if some rank wants to `stop`. All ranks call this."""
        checkpointing, comm = self._checkpointing, self._comm
        stop = stop or checkpointing.stop_wanted()
        stop = bool(comm.total(np.array(stop))) if comm.size > 1 else stop
        if comm.rank == 0 and (stop or perf_counter() >= self._due):
            checkpointing.save(snapshot())
            self._due = perf_counter() + checkpointing.interval
        if stop:
            comm.broadcast(np.zeros(1))  # no rank leaves before the snapshot is safe
            raise Paused


class Paused(Exception):
    """Raised on every rank when a solve has saved a snapshot and stopped, as it was asked to."""
