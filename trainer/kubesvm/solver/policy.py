"""The automatic values of the settings, and the constants of the search. All were set from benchmarks."""

import math
from dataclasses import dataclass

from kubesvm.arrays import Vector
from kubesvm.backends.base import Method
from kubesvm.backends.profile import Profile
from kubesvm.parallel.links import Links
from kubesvm.solver.settings import Settings

BLOCK_REDUCTION = 0.15
"""A block is solved until its gap is this share of what it was."""
WHOLE_REDUCTION = 0.001
"""The same, for a block that holds every live variable."""
SHRINK_EVERY = 4
"""Rounds between looks at how many variables are still in play."""
SHRINK_BELOW = 0.5
"""The share of variables in play at which the rest are set aside."""
RESTORE_REDUCTION = 0.005
"""Variables come back when the gap has fallen to this share of what it was when they left."""
FIRST_PATIENCE = 6
"""Passes over the live variables with no new low in the gap, after which rounding is suspected."""
FLOAT32_TOLERANCE = 1e-5
"""The least tolerance that float32 is tried for."""
ROWS_A_MESSAGE = 1008
"""Changes that are added to a lagging gradient between two roll calls."""

# Neither size is a power of two, at which a block's rows would compete for the same cache sets.
_CHEAP_SIZE, _DEAR_SIZE = 960, 704
_MOST_STAYING, _FEW_SETS = 0.6, 6
_LAST_STRETCH = 15  # targets
_MESSAGES, _MESSAGE_SECONDS = 3, 3e-4  # in a round, and what making them costs
# A projection's iterations; seconds saved on a shared byte, and spent to deal it; seconds to share a product.
_ITERATIONS, _READ_SECONDS, _DEAL_SECONDS, _PRODUCT_SECONDS = 120, 1e-11, 1e-10, 4.5e-5


@dataclass(frozen=True)
class Policy:
    method: Method
    size: int
    entering: int
    most_staying: int
    pairs: int
    iterations: int
    round_limit: int
    profile: Profile

    def staying(self, free: int, live: int) -> int:
        """Return how many of a working set stay. Where few are `live`, dropping `free` ones zigzags."""
        return max(
            self.size - self.entering, min(free, self.most_staying) if live <= _FEW_SETS * self.size else 0
        )

    def spreads_block(self, links: Links) -> bool:
        """Whether each rank should supply its columns of a block, from its cache where it can."""
        if len(links.latency) == 1:
            return True
        entries = self.size**2
        return self.profile.dear and bool(
            links.seconds(2, 4 * entries).max() < entries * self.profile.entry_seconds / 2
        )

    def defers(self, columns: float) -> bool:
        """Whether a rank of so many columns gains by putting some off, which costs it a small block."""
        return not (self.profile.dear or self.profile.listed) and columns >= 4 * self.size

    def message_seconds(self, links: Links) -> Vector:
        """Estimate what each rank's link adds to a round. An eighth of the samples are taken to be new."""
        return _MESSAGE_SECONDS + links.seconds(_MESSAGES, self.size * (100 + self.profile.row_bytes / 8))

    def smallest_shared_product(self, links: Links) -> float:
        """Return the size from which a projection's products are sooner spread over the ranks."""
        ranks, latency, per_byte = len(links.latency), links.latency.max(), links.per_byte.max()
        saved = (
            4 * (_ITERATIONS * _READ_SECONDS - per_byte - _DEAL_SECONDS) * (1 - 1 / ranks)
        )  # for each entry
        spent = _ITERATIONS * (_PRODUCT_SECONDS + 2 * latency * math.log2(ranks))
        return math.sqrt(spent / saved) if saved > 0 else math.inf


def restoring_gap(gap: float, target: float) -> float:
    """Return the gap at which variables that are set aside now come back. Each return costs a sweep."""
    return RESTORE_REDUCTION * gap if RESTORE_REDUCTION * gap > _LAST_STRETCH * target else target


def choose_policy(settings: Settings, profile: Profile, count: int, group_count: int) -> Policy:
    """`count` is the number of variables on all ranks."""
    method: Method = settings.projection if settings.algorithm == "pgpdt" else "smo"
    fewest = 2 * group_count  # a pair from each group
    automatic = max(_DEAR_SIZE if profile.dear else _CHEAP_SIZE, settings.entering or 0)
    size = max(fewest, settings.working_set or automatic)
    adapts = not (settings.working_set or settings.entering or profile.dear)
    return Policy(
        method,
        size,
        entering=min(size, max(fewest, settings.entering or size // 2)),
        most_staying=int(_MOST_STAYING * size) if adapts else 0,
        pairs=max(2000, 20 * size) if method == "smo" else max(fewest, size // 3),
        iterations=200,
        # Far past what a well-scaled problem needs, so that a hopeless one still ends.
        round_limit=settings.max_rounds or 20_000 + count * _CHEAP_SIZE // size,
        profile=profile,
    )
