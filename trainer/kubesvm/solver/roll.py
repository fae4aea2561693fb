"""The message that opens each step: how every rank spent the last one, and what else is to be done."""

from enum import IntEnum
from time import perf_counter, thread_time
from typing import NamedTuple

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.jit import compiled_signatures
from kubesvm.parallel.communicator import Communicator
from kubesvm.telemetry.record import Telemetry


class Errand(IntEnum):
    """What interrupts the rounds. Of several that ranks ask for at once, the highest is done."""

    NONE = 0
    SHOW = 1
    """Tell rank 0, which holds no rows, how far the search is."""
    REVIEW = 2
    """Time all ranks again, in case an idle one has become useful."""
    BALANCE = 3
    SAVE = 4
    STOP = 5
    DONE = 6


class Roll(NamedTuple):
    """Each field has an entry for each rank, the leader first. Times are seconds since the last roll."""

    errand: Vector
    late: Vector
    owing: Vector
    """Rows whose steps the rank has yet to add to its gradient."""
    columns: Vector
    spare: Vector
    """More columns that would fit in its memory."""
    elapsed: Vector
    sweeping: Vector
    block: Vector
    inner: Vector
    idle: Vector
    stalled: Vector
    """Time for which it wanted a core and had none."""
    compiled: Vector
    """Functions that it compiled or loaded, which make its times meaningless."""


class Stopwatch:
    """Reads a `Roll`'s times off the telemetry."""

    def __init__(self, telemetry: Telemetry, world: Communicator) -> None:
        self._seconds, self._world = telemetry.seconds, world
        self._last = self._totals()

    def split(self) -> list[float]:
        """Return the times since the last call."""
        if self._world.size == 1:  # nobody reads them
            return self._last
        before, self._last = self._last, self._totals()
        return [now - then for now, then in zip(self._last, before, strict=True)]

    def _totals(self) -> list[float]:
        seconds, now = self._seconds, perf_counter()
        sweeping, idle = seconds["rows"] + seconds["gradient"], seconds["waiting"] + seconds["communication"]
        stalled, compiled = now - thread_time() - self._world.traffic.asleep, compiled_signatures()
        return [
            now,
            sweeping,
            seconds["block"],
            seconds["inner"],
            idle,
            stalled,
            compiled,
        ]


class Answers(NamedTuple):
    """What each rank sent with the roll lies between its start and its end."""

    messages: Vector
    starts: Indices
    ends: Indices


def call_roll(
    comm: Communicator, own: list[float], payload: Vector, lengths: Indices
) -> tuple[Roll, Answers]:
    """`lengths` are those of every rank's `payload`."""
    sizes = lengths + len(own)
    messages, ends = comm.concatenate(np.concatenate([own, payload]), sizes), sizes.cumsum()
    roll = Roll(*messages[ends - sizes + np.arange(len(own))[:, None]])
    return roll, Answers(messages, ends - lengths, ends)
