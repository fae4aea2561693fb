"""How one rank divides its memory."""

import math
from dataclasses import dataclass

from kubesvm.backends.profile import Profile
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.host import COPIES, default_cache_bytes, usable_bytes
from kubesvm.parallel.shard import Shard, bytes_of
from kubesvm.solver.policy import ROWS_A_MESSAGE
from kubesvm.solver.settings import Settings

_STORE_PART = 8  # the store has one part in so many of the cache's memory


@dataclass(frozen=True)
class Budget:
    cache_bytes: int = 0
    """In main memory."""
    cache_limit: float = 0
    """What the user has set, which also holds on a GPU."""
    store_rows: int = 0
    """Other ranks' samples that it may remember."""
    spare_rows: int = 0
    """Samples that it could take over from other ranks."""

    @classmethod
    def alone(cls, data: int, settings: Settings, world: Communicator) -> "Budget":
        """Return that of a rank which holds so much `data`, and solves by itself."""
        if settings.cache_mb is None:
            return cls(default_cache_bytes(world, data), math.inf)
        return cls(int(settings.cache_mb * 2**20), settings.cache_mb * 2**20)

    @classmethod
    def of(cls, shard: Shard, profile: Profile, settings: Settings, comm: Communicator) -> "Budget":
        data = bytes_of(shard.samples)
        whole = cls.alone(data, settings, comm)
        if comm.size == 1:
            return whole
        cache, limit, default = whole.cache_bytes, whole.cache_limit, default_cache_bytes(comm, data)
        # Taking rows over copies those held once more. A cache that was set too large does not count in full.
        left = usable_bytes(comm) - (COPIES + 1) * data - min(cache, default)
        store, row = min(cache // _STORE_PART, 2**30), profile.row_bytes + 100
        return cls(
            cache - store,
            limit,
            max(int(store / row), 2 * ROWS_A_MESSAGE),
            max(0, int(left / (COPIES * row))),
        )

    def part(self, share: float) -> "Budget":
        return Budget(int(share * self.cache_bytes), share * self.cache_limit)
