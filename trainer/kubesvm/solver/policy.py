"""The automatic values of the settings, and the constants of the search. All were set from benchmarks."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from kubesvm.backends.base import Method
from kubesvm.backends.samples import DEAR_CYCLES
from kubesvm.backends.variables import Variables
from kubesvm.parallel.communicator import Communicator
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

# Neither size is a power of two, at which a block's rows would compete for the same cache sets.
_CHEAP_SIZE, _DEAR_SIZE = 960, 704


@dataclass(frozen=True)
class Policy:
    method: Method
    size: int
    entering: int
    pairs: int
    iterations: int
    round_limit: int

    @property
    def algorithm(self) -> Literal["smo", "pgpdt"]:
        return "smo" if self.method == "smo" else "pgpdt"


def choose_policy(settings: Settings, variables: Variables, comm: Communicator) -> Policy:
    facts = comm.stack(np.array([len(variables), variables.rows.samples.entry_cycles]))
    count, cycles = int(facts[:, 0].sum()), facts[:, 1].max()
    method: Method = settings.projection if settings.algorithm == "pgpdt" else "smo"
    fewest = 2 * variables.group_count  # a pair from each group
    automatic = max(_CHEAP_SIZE if cycles < DEAR_CYCLES else _DEAR_SIZE, settings.entering or 0)
    size = max(fewest, settings.working_set or automatic)
    return Policy(
        method,
        size,
        entering=min(size, max(fewest, settings.entering or size // 2)),
        pairs=max(2000, 20 * size) if method == "smo" else max(fewest, size // 3),
        iterations=200,
        # Far past what a well-scaled problem needs, so that a hopeless one still ends.
        round_limit=settings.max_rounds or 20_000 + count * _CHEAP_SIZE // size,
    )
