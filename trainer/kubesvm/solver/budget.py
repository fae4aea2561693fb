"""How one rank divides its memory."""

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
    cache_bytes: int
    store_rows: int
    """Other ranks' samples that it may remember."""
    spare_rows: int
    """Samples that it could take over from other ranks."""

    @classmethod
    def of(cls, shard: Shard, profile: Profile, settings: Settings, comm: Communicator) -> "Budget":
        data = bytes_of(shard.samples)
        cache = (
            default_cache_bytes(comm, data) if settings.cache_mb is None else int(settings.cache_mb * 2**20)
        )
        if comm.size == 1:
            return cls(cache, 0, 0)
        # Taking rows over copies those held once more. A cache that was set too large does not count in full.
        left = usable_bytes(comm) - (COPIES + 1) * data - min(cache, default_cache_bytes(comm, data))
        store, row = min(cache // _STORE_PART, 2**30), profile.row_bytes + 100
        return cls(
            cache - store, max(int(store / row), 2 * ROWS_A_MESSAGE), max(0, int(left / (COPIES * row)))
        )
