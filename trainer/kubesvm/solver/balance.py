"""The leader's watch on a crew: from the times of recent rounds, it finds when moving rows would pay."""

import math
from collections import deque

import numpy as np

from kubesvm.arrays import Vector
from kubesvm.backends.base import Backend
from kubesvm.parallel.links import Links
from kubesvm.parallel.shares import MOST_DEFERRED, Division, Load
from kubesvm.solver.policy import Policy
from kubesvm.solver.roll import Roll

_SUDDEN, _SUDDEN_GAIN = 3, 0.25  # rounds that show a large change, and the part of a round that it costs
_STEADY, _STEADY_GAIN = 8, 0.02
_MEMORY = 32
_FEWEST_ROUNDS_LEFT = 40
_MESSAGES_A_MOVE, _MOVE_SECONDS, _COPY_SECONDS = 12, 0.003, 5e-10  # the last is for a byte


class Balancer:
    """It takes medians, so that a rank which falters once keeps its rows."""

    def __init__(self, shares: Vector) -> None:
        self.shares = shares / shares.sum()
        """What the ranks were given. It stands in for the speed of one that shrinking has emptied."""
        self.plan: Division | None = None
        self._rolls: deque[Roll] = deque(maxlen=_MEMORY)
        self._seen = 0

    def observe(self, roll: Roll, spread: bool, links: Links, policy: Policy, backend: Backend) -> None:
        if not roll.sweeping.any():
            return
        self._rolls.append(roll)
        self._seen += 1
        recent = list(self._rolls)
        if self._seen % _STEADY == 0:
            self._consider(recent, _STEADY_GAIN, spread, links, policy, backend)
        if not self.plan and self._seen >= _SUDDEN and all(map(_uneven, recent[-_SUDDEN:])):
            self._consider(recent[-_SUDDEN:], _SUDDEN_GAIN, spread, links, policy, backend)

    def _consider(
        self,
        rolls: list[Roll],
        least_gain: float,
        spread: bool,
        links: Links,
        policy: Policy,
        backend: Backend,
    ) -> None:
        """A level is expected to last as many rounds again as it has, and the move must be repaid in them."""
        columns = rolls[-1].columns
        now = Division(columns / columns.sum(), 0)
        load = self._load(Roll(*np.array(rolls).swapaxes(0, 1)), now.shares, spread, links, policy)
        better, seconds = load.best(), load.seconds(now)
        gain = seconds - load.seconds(better)
        if gain > least_gain * seconds:
            cost = move_seconds(columns, better.shares, len(backend.cached_ids()), links, policy)
            if gain * max(self._seen, _FEWEST_ROUNDS_LEFT) > cost:
                self.plan = better

    def _load(self, rolls: Roll, shares: Vector, spread: bool, links: Links, policy: Policy) -> Load:
        """Each field of `rolls` is [round, rank]."""
        shared = rolls.sweeping + spread * rolls.block + 1e-9
        total = shared.sum(axis=1, keepdims=True)
        solving = (rolls.block + rolls.inner)[:, :1] * policy.defers(rolls.columns[-1, 1:].max())
        ready = shared[:, 1:] - np.minimum(solving, MOST_DEFERRED * shared[:, 1:])
        unexplained = rolls.idle[:, 0] - np.maximum(0, ready.max(axis=1) - shared[:, 0])
        serial = rolls.elapsed[:, 0] - shared[:, 0] - rolls.idle[:, 0]
        medians = np.median([total[:, 0], serial, solving[:, 0], unexplained], axis=1)
        typical, serial, hidden, delay = np.maximum(medians, 0).tolist()

        work = typical * np.median(shared / total, axis=0) / np.maximum(shares, 1e-9)
        timed = shares >= self.shares / 4
        work = np.where(timed, work, np.median((work * self.shares)[timed]) / self.shares)
        # A delay is blamed on the ranks that are far or lack a core, as far as that explains it.
        blame = policy.message_seconds(links) + np.maximum(np.median(rolls.stalled, axis=0), 0)
        delays = delay - min(delay, blame.max()) * (1 - blame / blame.max())
        room = shares + rolls.spare[-1] / rolls.columns[-1].sum()
        return Load(work, serial / work[0], hidden / work[0], delays / math.log2(len(work)), room)


def _uneven(roll: Roll) -> bool:
    """Whether some rank was idle for much of the round."""
    return bool(roll.idle.max() > 1.3 * _SUDDEN_GAIN * roll.elapsed[0])


def cache_travels(links: Links, policy: Policy) -> bool:
    """Whether cached kernel values are sooner sent to a column's new rank than computed again there."""
    return policy.profile.dear and _travel_seconds(links) < policy.profile.entry_seconds


def _travel_seconds(links: Links) -> float:
    return 4 * (float(links.per_byte.max()) + 2 * _COPY_SECONDS)


def move_seconds(columns: Vector, shares: Vector, cached: int, links: Links, policy: Policy) -> float:
    """Estimate the time to move from the `columns` that ranks hold to `shares`, with `cached` kernel rows."""
    profile, change = policy.profile, shares * columns.sum() - columns
    moved, size = float(np.abs(change).max()), profile.row_bytes + 100
    sending = links.seconds(_MESSAGES_A_MOVE, moved * size).max()
    packing = _COPY_SECONDS * size * (3 * moved + columns[change.argmax()])
    cache = moved * cached * min(_travel_seconds(links), profile.entry_seconds)
    return float(_MOVE_SECONDS + sending + packing + cache)
