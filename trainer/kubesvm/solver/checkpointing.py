"""What a solve needs from whoever keeps its checkpoints."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from kubesvm.arrays import Indices, Vector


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


class Paused(Exception):
    """Raised on every rank when a solve has saved a snapshot and stopped, as it was asked to."""
