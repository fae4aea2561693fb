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
