"""The settings that a search tries."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from kubesvm.errors import InputError
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import KINDS, MAX_CELLS, Task

OF_TASK: dict[str, tuple[str, ...]] = {task: kind.settings for task, kind in KINDS.items()}
OF_KERNEL = {"polynomial": ("gamma", "degree", "coef0"), "rbf": ("gamma",), "sigmoid": ("gamma", "coef0")}
_GUIDE = {
    "c": [2.0**power for power in range(-5, 16, 2)],
    "gamma": [2.0**power for power in range(-15, 4, 2)],
    "nu": [0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 0.7],
}


class Cell(NamedTuple):
    task: Task
    kernel: Kernel

    def setting(self, name: str) -> float:
        value: float = getattr(self.task if name in OF_TASK[self.task.type] else self.kernel, name)
        return value


def guide_grid(task: str, kernel: str) -> dict[str, list[float]]:
    return {name: _GUIDE[name] for name in (OF_TASK[task][0], *OF_KERNEL.get(kernel, ())[:1])}


def axes_of(base: Cell, given: Mapping[str, Sequence[float]]) -> dict[str, list[float]]:
    """Return each setting's values, ascending. With none `given`, they are those of the LIBSVM guide."""
    of_task, of_kernel = OF_TASK[base.task.type], OF_KERNEL.get(base.kernel.type, ())
    for name in given:
        if name not in of_task + of_kernel:
            raise InputError(
                f"{name} cannot be tuned: {base.task.type} with the {base.kernel.type} kernel has only "
                f"{', '.join(of_task + of_kernel)}"
            )
    given = given or guide_grid(base.task.type, base.kernel.type)
    axes = {name: sorted(set(given[name])) for name in of_task + of_kernel if name in given}
    if (count := math.prod(map(len, axes.values()))) > MAX_CELLS:
        raise InputError(f"the grid has {count:,} cells, and the limit is {MAX_CELLS:,}")
    return axes


def cells_of(base: Cell, axes: Mapping[str, Sequence[float]]) -> list[Cell]:
    """The last axis changes fastest. Cells with equal kernels share the object."""
    of_task = OF_TASK[base.task.type]

    def varied(settings: Task | Kernel, names: list[str]) -> list:  # type: ignore[type-arg]
        choices = itertools.product(*(axes[name] for name in names))
        return [replace(settings, **dict(zip(names, x, strict=True))) if names else settings for x in choices]  # type: ignore[arg-type]

    tasks = varied(base.task, [name for name in axes if name in of_task])
    kernels = varied(base.kernel, [name for name in axes if name not in of_task])
    return [Cell(task, kernel) for task in tasks for kernel in kernels]
