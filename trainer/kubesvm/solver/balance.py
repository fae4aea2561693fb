"""The leader's watch on a crew: from the times of recent rounds, it finds when moving rows would pay."""

import math
from collections import deque

import numpy as np

from kubesvm.arrays import Vector
from kubesvm.backends.backend import Backend
from kubesvm.parallel.links import Links
from kubesvm.parallel.shares import MOST_DEFERRED, Division, Load
from kubesvm.solver.policy import Policy
from kubesvm.solver.roll import Roll

_SUDDEN = (2, 0.3), (3, 0.1)  # rounds, and seconds, for which a large change must last
_STEADY = 32  # rounds between looks for a small one
_SUDDEN_GAIN, _STEADY_GAIN = 0.25, 0.015  # the parts of a round that those must cost
_FIRST_LOOKS = 8, 16
_FEWEST_ROUNDS_LEFT = 30
_MESSAGES_A_MOVE, _MOVE_SECONDS, _COPY_SECONDS = 12, 0.003, 8e-10  # the last is for a byte, in fresh memory
# What waiting for a core costs a round. With a spread block it counts double: a cache shortens rounds.
_ABSENCE_SECONDS = 0.016, 0.06
_MARGIN = 0.05  # that several ranks must gain over one


class Balancer:
    """It overlooks the worst of the rounds that it judges by, so a rank that falters once keeps its rows."""

    def __init__(self, shares: Vector) -> None:
        self.shares = shares / shares.sum()
        """What the ranks were given. It stands in for the speed of one that shrinking has emptied."""
        self.plan: Division | None = None
        self._rolls: deque[Roll] = deque(maxlen=_STEADY)
        self._seen, self._uneven, self._uneven_seconds = 0, 0, 0.0

    def observe(self, roll: Roll) -> bool:
        """Note a round. Every rank of the crew does, and all learn alike whether to `look` now."""
        if not any(roll.sweeping.tolist()) or any(roll.compiled.tolist()):
            return False
        self._rolls.append(roll)
        self._seen += 1
        elapsed = float(roll.elapsed[0])
        uneven = max(roll.idle.tolist()) > 1.3 * _SUDDEN_GAIN * elapsed
        self._uneven, self._uneven_seconds = (
            (self._uneven + 1, self._uneven_seconds + elapsed) if uneven else (0, 0)
        )
        return self._sudden or self._steady

    def look(self, spread: bool, links: Links, policy: Policy, backend: Backend) -> None:
        """Make a `plan`, if there is a better one. Only the leader does."""
        if self._sudden:
            self._consider(list(self._rolls)[-self._uneven :], _SUDDEN_GAIN, spread, links, policy, backend)
        if self._steady and not self.plan:
            self._consider(list(self._rolls), _STEADY_GAIN, spread, links, policy, backend)

    @property
    def _sudden(self) -> bool:
        """Some rank has been idle for much of each recent round. If nothing helps, look ever less often."""
        lasting = any(
            self._uneven >= rounds and self._uneven_seconds >= seconds for rounds, seconds in _SUDDEN
        )
        return lasting and self._uneven.bit_count() <= 2

    @property
    def _steady(self) -> bool:
        return self._seen % _STEADY == 0 or self._seen in _FIRST_LOOKS

    def _consider(
        self,
        recent: list[Roll],
        least_gain: float,
        spread: bool,
        links: Links,
        policy: Policy,
        backend: Backend,
    ) -> None:
        """A level is expected to last as many rounds again as it has, and the move must be repaid in them."""
        columns, worst = recent[-1].columns, np.argmax([roll.idle.max() for roll in recent])
        rolls = Roll(*np.delete(recent, worst, axis=0).swapaxes(0, 1))
        now = Division(columns / columns.sum(), 0)
        load, noise = self._load(rolls, now.shares, spread, links, policy)
        better, seconds = load.best(margin=_MARGIN), load.seconds(now)
        gain = seconds * (1 + _MARGIN * (better.shares.max() == 1)) - load.seconds(better) - noise
        if gain > least_gain * seconds:
            cost = move_seconds(columns, better.shares, len(backend.cached_ids()), links, policy)
            if gain * max(self._seen, _FEWEST_ROUNDS_LEFT) > cost:
                self.plan = better

    def _load(
        self, rolls: Roll, shares: Vector, spread: bool, links: Links, policy: Policy
    ) -> tuple[Load, float]:
        """Each field of `rolls` is [round, rank]. Return too the imbalance that chance could show."""
        shared = rolls.sweeping + spread * rolls.block + 1e-9
        solving = (rolls.block + rolls.inner)[:, :1] * policy.defers(rolls.columns[-1, 1:].max())
        ready = shared[:, 1:] - np.minimum(solving, MOST_DEFERRED * shared[:, 1:])
        unexplained = rolls.idle[:, 0] - np.maximum(0, ready.max(axis=1) - shared[:, 0])
        serial = rolls.elapsed[:, 0] - shared[:, 0] - rolls.idle[:, 0]
        serial, hidden, delay = np.maximum(np.mean([serial, solving[:, 0], unexplained], axis=1), 0).tolist()
        usual = shared.mean(axis=0)
        strays = shared - shared.sum(axis=1, keepdims=True) * usual / usual.sum()
        noise = 2 * float(strays.std(axis=0).max()) / math.sqrt(len(shared))

        work, timed = usual / np.maximum(shares, 1e-9), shares >= self.shares / 4
        work = np.where(timed, work, (work * self.shares)[timed].mean() / self.shares)
        # A delay is blamed on the ranks that are far or lack a core, as far as that explains it.
        stalled = np.maximum(rolls.stalled.mean(axis=0), 0)
        blame = policy.message_seconds(links) + stalled
        delays = delay - min(delay, blame.max()) * (1 - blame / blame.max())
        # While it has too many rows, that hides what a rank without a core of its own will add.
        delays = np.maximum(delays, _ABSENCE_SECONDS[spread] * (stalled > 0.4 * rolls.elapsed.mean(axis=0)))
        room = shares + rolls.spare[-1] / rolls.columns[-1].sum()
        return Load(work, serial / work[0], hidden / work[0], delays / math.log2(len(work)), room), noise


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
