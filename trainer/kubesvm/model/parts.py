"""What some models have besides their functions. A part is a dataclass of arrays that checks itself."""

from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np

from kubesvm.arrays import Array
from kubesvm.model.task import TaskType


class Take(Protocol):
    def __call__(self, name: str, dtype: type, *shape: int | None) -> Array:
        """Return a stored array, which is finite and has that type and shape. None allows any length."""


class Extent(NamedTuple):
    """What a part must fit."""

    classes: int
    features: int


class Part(Protocol):
    task: ClassVar[TaskType]
    """Only models of this task may have it."""
    needed: ClassVar[bool]
    """Whether all of those must."""

    @classmethod
    def read(cls, take: Take, extent: Extent) -> Self:
        """Take each field by its name, and `require` everything that compiled code will rely on."""


def require(holds: bool | np.bool_, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
