"""The cost of a round, and the shares of the rows that make it least."""

import math
from dataclasses import dataclass

import numpy as np

from kubesvm.arrays import Indices, Vector

MOST_DEFERRED = 0.45
"""The part of its sweep that a rank may put off until the leader is solving the next block."""
_USELESS = 30  # times slower than the fastest rank
_CLEARLY_FASTER = 1.25


@dataclass(frozen=True)
class Division:
    shares: Vector
    leader: int


@dataclass(frozen=True)
class Load:
    """One round, in seconds. Each vector has an entry for each rank."""

    work: Vector
    """What the rank would take over the part that is shared out, if it held every row."""
    serial: float
    """What the leader adds, as a multiple of its `work`."""
    hidden: float
    """The part of that through which the others can go on sweeping."""
    delay: Vector
    """What messages add when the rank is one of two. More ranks multiply the worst by their logarithm."""
    room: Vector
    """The largest share that fits in the rank's memory."""

    def seconds(self, division: Division) -> float:
        shares, leader = division.shares, division.leader
        crew = shares > 0
        crew[leader] = True
        sweeps, lead = self.work * shares, self.work[leader]
        busy = sweeps - np.minimum(self.hidden * lead, MOST_DEFERRED * sweeps)
        busy[leader] = sweeps[leader]
        return float(busy.max() + self.serial * lead + self.delay[crew].max() * math.log2(crew.sum()))

    def best(self, leader: int = 0, margin: float = 0.0) -> Division:
        """Try the fastest rank alone, and ever more ranks in order of delay.

        `leader` stays unless another is clearly faster. More ranks must gain `margin` over one.
        """
        if self.room.sum() <= 1:
            return Division(self.room / self.room.sum(), self._leader(np.flatnonzero(self.room), leader))
        useless = self.work > _USELESS * self.work.min()
        order = np.lexsort([self.work, self.delay, useless])
        jumps = np.argsort(-np.diff(self.delay[order]))[:3] + 1
        sizes = {*(2**k for k in range(1, len(order).bit_length())), *jumps.tolist(), int((~useless).sum())}
        fewest = int(np.searchsorted(self.room[order].cumsum(), 1.0)) + 1
        crews = [order[:size] for size in sorted({max(size, fewest) for size in sizes})]
        options = [self._fill(crew, self._leader(crew, leader)) for crew in crews if len(crew) > 1]
        if len(alone := np.flatnonzero(self.room >= 1)):
            only = self._leader(alone, leader)
            options.insert(0, Division(1.0 * (np.arange(len(order)) == only), only))
        return min(options, key=lambda x: self.seconds(x) * (1 + margin * (x.shares.max() < 1)))

    def _leader(self, crew: Indices, current: int) -> int:
        fastest = int(crew[self.work[crew].argmin()])
        stays = current in crew and self.work[current] < _CLEARLY_FASTER * self.work[fastest]
        return current if stays else fastest

    def _fill(self, crew: Indices, leader: int) -> Division:
        """Give shares at which all finish together, as far as their memory allows."""
        speed, shares = np.zeros((2, len(self.work)))
        speed[crew] = 1 / self.work[crew]
        sweep = (1 + self.hidden) / speed.sum()
        head_start = min(self.hidden * self.work[leader], MOST_DEFERRED * sweep)
        speed[leader] *= 1 - head_start / sweep
        while speed.any():
            wanted = speed * (1 - shares.sum()) / speed.sum()
            full = wanted > self.room
            if not full.any():
                return Division(shares + wanted, leader)
            shares[full], speed[full] = self.room[full], 0
        return Division(shares / shares.sum(), leader)


def transfers(held: Indices, shares: Vector) -> Indices:
    """Return [from, to]: the items to move so that ranks hold `shares` of them. None both gives and takes."""
    ends = np.round(shares.cumsum() / shares.sum() * held.sum()).astype(np.int64)
    surplus = held - np.diff(ends, prepend=0)
    given, taken = np.maximum(surplus, 0), np.maximum(-surplus, 0)
    last = np.minimum.outer(given.cumsum(), taken.cumsum())
    first = np.maximum.outer(given.cumsum() - given, taken.cumsum() - taken)
    moved: Indices = np.maximum(last - first, 0)
    return moved
