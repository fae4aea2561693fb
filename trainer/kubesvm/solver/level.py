"""The live variables at one depth of shrinking, and which ranks work on them."""

from dataclasses import dataclass
from time import perf_counter
from typing import get_args

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.backends.backend import Backend
from kubesvm.backends.variables import Variables
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.links import Links
from kubesvm.parallel.route import Route
from kubesvm.solver.balance import Balancer
from kubesvm.solver.roll import Errand
from kubesvm.solver.solution import Ending
from kubesvm.solver.store import Store
from kubesvm.solver.working_set import Margins

_RANK = 2**32  # a variable's `home` is its rank times this, plus its number there
_FIRST_REVIEW_SECONDS, _LONGEST_REVIEW_SECONDS = 8.0, 60.0
_STOPS = (None, *get_args(Ending))


@dataclass
class State:
    """How far the search is. Ranks that hold no rows are told it with each errand."""

    margins: Margins
    rounds: int = 0
    live: int = 0
    objective: float = np.nan
    support: int = 0
    """Variables that are not zero. It is known whenever the objective is."""
    stuck: bool = False
    stopped: Ending | None = None

    def pack(self) -> Vector:
        scalars = self.rounds, self.live, self.objective, self.support, self.stuck, _STOPS.index(self.stopped)
        return np.concatenate([scalars, self.margins.least, self.margins.greatest])

    def unpack(self, packed: Vector) -> None:
        rounds, live, self.objective, support, stuck, stop = packed[:6].tolist()
        self.rounds, self.live, self.support = int(rounds), int(live), int(support)
        self.stuck, self.stopped = bool(stuck), _STOPS[int(stop)]
        self.margins = Margins(*packed[6:].reshape(2, -1))


@dataclass(frozen=True)
class Crew:
    """The ranks of a level that take part in its rounds. The leader is their rank 0."""

    comm: Communicator
    links: Links
    store: Store
    balancer: Balancer


class Level:
    """Every rank of `comm` has one. Those outside the `crew` hold nothing, and sleep until it calls them."""

    def __init__(self, backend: Backend, links: Links, store: Store, rank_0: int) -> None:
        self.backend, self.comm, self.links, self._store = backend, store.comm, links, store
        self.spare = 0
        """More columns that would fit in this rank's memory."""
        self._rank_0, self.members = rank_0, list[int]()  # the first is the world's rank 0 here, or -1
        self.crew: Crew | None = None
        self.behind = False
        """Whether some rank's variables have moved without the gradient."""
        self.rearranged = False
        self._patience = _FIRST_REVIEW_SECONDS
        backend.variables.home = backend.variables.home + self.comm.rank * _RANK

    def muster(self, shares: Vector, leader: int) -> None:
        """Make a crew of the leader and the ranks that have a share."""
        members = [leader, *(rank for rank in np.flatnonzero(shares).tolist() if rank != leader)]
        if members != self.members:
            self.disband()
        if self.comm.rank in members:
            if self.crew:
                store = self.crew.store
            else:
                whole = members == list(range(self.comm.size))
                store = self._store.among(self.comm if whole else self.comm.subset(members))
            self.crew = Crew(store.comm, self.links[np.array(members)], store, Balancer(shares[members]))
        self.members = members
        self._review_at = perf_counter() + self._patience

    def review_is_due(self) -> bool:
        return perf_counter() > self._review_at

    def postpone_review(self) -> float:
        """Return the seconds from this review to the next."""
        self._patience = min(3 * self._patience, _LONGEST_REVIEW_SECONDS)
        return self._patience

    def disband(self) -> None:
        if self.crew and self.crew.comm is not self.comm:
            self.crew.comm.close()
        self.crew = None

    def release(self) -> Variables:
        """Drop the back end, with its cache, and return the variables in main memory."""
        variables = self.backend.variables
        del self.backend
        variables.sums, variables.freedom = variables.sums[:], variables.freedom[:]
        return variables

    def narrower(self, live: Indices, live_in_all: int) -> "Level":
        """Return the level of some of the variables. Only the crew calls this."""
        assert self.crew
        rank_0 = self.members.index(self._rank_0) if self.shows_progress else -1
        level = Level(self.backend.shrink(live, live_in_all), self.crew.links, self.crew.store, rank_0)
        level.spare = self.spare
        level.muster(self.crew.balancer.shares + 1e-9, 0)
        return level

    @property
    def shows_progress(self) -> bool:
        """Whether the world's rank 0 is in the crew."""
        return self._rank_0 in self.members

    @property
    def has_idle_ranks(self) -> bool:
        return len(self.members) < self.comm.size

    def summon(self, errand: Errand, state: State) -> Errand:
        """Pass the leader's `errand` and `state` to the idle ranks, which wait here for it."""
        if not self.has_idle_ranks:
            return errand
        message = np.append(state.pack(), errand)
        self.comm.broadcast(message, self.members[0])
        if not self.crew:
            state.unpack(message[:-1])
        return Errand(int(message[-1]))

    def homeward(self, *values: Vector) -> tuple[Indices, Vector, Indices]:
        """Send facts about the variables to the ranks that they began this level on.

        Return this rank's variables as they were numbered then, a row for each fact, and who holds each now.
        """
        ranks, numbers = np.divmod(self.backend.variables.home, _RANK)
        if not self.rearranged:
            return numbers, np.array(values), ranks
        order = np.argsort(ranks, kind="stable")
        route = Route.to_each(self.comm, ranks)
        table = route.carry(np.array([numbers, *values]).T[order]).T
        return table[0].astype(np.int64), table[1:], route.sources
