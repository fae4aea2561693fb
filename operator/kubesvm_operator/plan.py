"""What one pass is to do."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from kubesvm_operator.resource import Manifest
from kubesvm_operator.status import Status


@dataclass(frozen=True)
class Plan:
    status: Status
    launch: bool = False
    """Whether the attempt lacks children. What they are depends on facts that are fetched only then."""
    create: Sequence[Manifest] = ()
    patch: Sequence[tuple[Manifest, Manifest]] = ()
    """Objects, each with a merge patch."""
    remove: Sequence[Manifest] = ()
    again: float = math.inf
    """Seconds until the next pass, should nothing change."""

    def cannot_be_undone(self, before: Status) -> bool:
        """Such a plan must not rest on a view that lags. Any other is put right by the next pass."""
        after = self.status
        ends_an_attempt = (after.attempt, after.phase.finished) != (before.attempt, before.phase.finished)
        return ends_an_attempt or bool(self.patch or self.remove) or (self.launch and after.attempt > 1)
