"""What a tagger has besides a function for each class."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from kubesvm.arrays import Array
from kubesvm.model.parts import Extent, Take, require
from kubesvm.model.task import TaskType


@dataclass(frozen=True)
class Transitions:
    task: ClassVar[TaskType] = "structured"
    needed: ClassVar[bool] = False

    scores: Array
    """What a sequence gains each time that the row's class is followed by the column's."""

    @classmethod
    def read(cls, take: Take, extent: Extent) -> Self:
        require(extent.classes > 1, "a tagger needs two classes")
        return cls(take("scores", np.float64, extent.classes, extent.classes))
