"""A cost model of a job on equal ranks, fitted to its runs on one rank and on two."""

import math
from dataclasses import dataclass

from kubesvm.parallel.shares import MOST_DEFERRED

LATENCY, BYTES_A_SECOND = 50e-6, 1.25e9
"""Those of the network that is predicted for: 10 Gbit/s Ethernet."""


@dataclass(frozen=True)
class Model:
    """Seconds in the whole job."""

    shared: float
    serial: float
    hidden: float
    """The part of `serial` through which other ranks can sweep."""
    messages: float
    """For each doubling of the ranks on one host."""
    rounds: int
    dear: bool

    @classmethod
    def fit(cls, one, two):
        """The parts are one rank's phases. Whatever else two ranks take is put down to messages."""
        rank = one["ranks"][0]
        phases, dear = rank["seconds"], rank["cacheHits"] > rank["cacheMisses"]
        shared = phases["prepare"] + phases["rows"] + phases["gradient"] + dear * phases["block"]
        hidden = 0 if dear else phases["block"] + phases["inner"]
        parts = shared, one["seconds"]["train"] - shared, hidden
        ideal = cls(*parts, 0, one["rounds"], dear).seconds(2, network=False)
        return cls(*parts, max(0, two["seconds"]["train"] - ideal), one["rounds"], dear)

    def seconds(self, ranks, network=True):
        doublings = math.log2(ranks)
        saved = min(self.hidden, MOST_DEFERRED * self.shared / ranks) * (1 - 1 / ranks)
        steps, size = (4, 2.6e6) if self.dear else (2, 1e5)  # in a round
        wire = self.rounds * (steps * LATENCY * doublings + size * (1 - 1 / ranks) / BYTES_A_SECOND)
        return self.shared / ranks + self.serial - saved + self.messages * doublings + network * wire

    def grown(self, factor):
        """With more rows, the rounds grow in proportion, and so does each one's sweep."""
        by_round = (factor * x for x in (self.serial, self.hidden, self.messages, self.rounds))
        return Model(factor**2 * self.shared, *by_round, self.dear)

    def lines(self):
        """Ranks that would only add waiting get no rows, so no count is slower than a smaller one."""
        yield f"fit: shared {self.shared:.2f} s, serial {self.serial:.2f} s ({self.hidden:.2f} hidden),"
        yield f"     messages {self.messages:.2f} s a doubling, {self.rounds} rounds"
        for factor in 1, 30:
            times = [self.grown(factor).seconds(2**k) for k in range(8)]
            speedups = ", ".join(f"{2**k} ranks {times[0] / min(times[: k + 1]):.1f}x" for k in range(3, 8))
            yield f"predicted at 10 Gbit/s, {factor} times the rows: {speedups}"
