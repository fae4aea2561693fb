"""The trees of a committee, as data."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.model.parts import Extent, Take, require
from kubesvm.model.task import TaskType

LEAF = -1


@dataclass(frozen=True)
class Forest:
    """The nodes of one tree after another. A tree's root comes first, and children after their parent."""

    task: ClassVar[TaskType] = "tree-committee"
    needed: ClassVar[bool] = True

    features: Array
    """What each node asks about, or `LEAF`."""
    thresholds: Vector
    """A sample goes to the second child if its feature is above this."""
    targets: Array
    """A leaf's class, or where in its tree a node's first child stands. The second is next to that."""
    bounds: Indices
    """Where each tree starts, and where the last ends."""

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @classmethod
    def read(cls, take: Take, extent: Extent) -> Self:
        features, bounds = take("features", np.int32, None), take("bounds", np.int64, None)
        count = len(features)
        thresholds, targets = take("thresholds", np.float64, count), take("targets", np.int32, count)
        spans = len(bounds) > 1 and bounds[0] == 0 and bounds[-1] == count
        require(spans and (bounds[:-1] < bounds[1:]).all(), "forest_bounds is out of order")
        require(((features >= LEAF) & (features < extent.features)).all(), "forest_features is out of range")
        sizes, leaves = np.diff(bounds), features == LEAF
        least = np.where(leaves, 0, np.arange(1, count + 1) - np.repeat(bounds[:-1], sizes))
        beyond = np.where(leaves, extent.classes, np.repeat(sizes - 1, sizes))
        require(((targets >= least) & (targets < beyond)).all(), "forest_targets is out of range")
        require(extent.classes > 1, "a committee needs two classes")
        return cls(features, thresholds, targets, bounds)
