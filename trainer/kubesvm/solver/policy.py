"""The automatic values of the settings, and the constants of the search. All were set from benchmarks."""

from dataclasses import dataclass
from typing import Literal

from kubesvm.solver.settings import Settings
import os
E=lambda k,d: type(d)(os.environ.get(k,d))
INNER_REDUCTION = E("IR",0.1)
"""A block is solved until its violation is this share of what it was."""
SHRINK_EVERY = E("SE",8)
"""Rounds between looks at how many variables are still in play."""
SHRINK_BELOW = E("SB",0.5)
"""The share of variables in play at which the rest are set aside."""
SHRINK_REACH = E("SR",1.0)
RESTORE_REDUCTION = E("RR",0.02)
"""Variables come back when the gap has fallen to this share of what it was when they left."""


@dataclass(frozen=True)
class Policy:
    method: Literal["smo", "dai-fletcher", "gvpm"]
    size: int
    entering: int
    inner_limit: int

    @property
    def algorithm(self) -> Literal["smo", "pgpdt"]:
        return "smo" if self.method == "smo" else "pgpdt"


def choose_policy(settings: Settings, group_count: int) -> Policy:
    method: Literal["smo", "dai-fletcher", "gvpm"] = settings.projection if settings.algorithm == "pgpdt" else "smo"
    size = settings.working_set or max(E("Q",512), settings.entering or 0)
    entering = settings.entering or int(size * E("EN",0.5))
    size = max(size, 2 * group_count)  # a pair from each group
    entering = min(max(entering, 2 * group_count), size)
    return Policy(method, size, entering, max(2000, 20 * size) if method == "smo" else E("GL",200))
