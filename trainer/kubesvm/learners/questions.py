"""What is known of every training row, and the problems that a task makes of that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.errors import InputError
from kubesvm.model.task import MAX_CLASSES, Task
from kubesvm.model.trained import class_pairs


@dataclass(frozen=True)
class Truth:
    """It covers the whole data set, on every rank."""

    targets: Vector
    """For a classifier, each row's class: a place in `labels`."""
    weights: Vector
    """Finite, and not negative."""
    labels: Vector = field(default_factory=lambda: np.empty(0))
    names: Sequence[str] = ()
    """What the user calls each class."""


def check_classes(names: Sequence[str], count: int, source: str) -> None:
    """`names` are those of the first few of so many classes."""
    if count < 2:
        raise InputError(f"{source} has only one class ({names[0]}), and training needs two")
    if count > MAX_CLASSES:
        raise InputError(
            f"{source} has {count:,} classes ({', '.join(names[:3])}, ...), and the limit is "
            f"{MAX_CLASSES:,}. If its labels are amounts, train a regression."
        )


class Question(NamedTuple):
    rows: Indices
    targets: Vector


class Questions:
    """One for each function of the model."""

    def __init__(self, task: Task, truth: Truth) -> None:
        self._truth, classes = truth, len(truth.labels)
        self.classes = truth.targets.astype(np.int64) if classes else np.zeros(len(truth.targets), np.int64)
        self.by_pairs = classes > 2 and task.multiclass == "pairs"
        self.sides = (
            class_pairs(classes) if self.by_pairs or classes == 2 else (np.arange(max(1, classes)), None)
        )
        """Each one's positive class, and its negative one unless that is all others."""
        counts = np.bincount(self.classes, minlength=classes)
        self.sizes = np.full(len(self), len(truth.targets))
        if self.by_pairs:
            self.sizes = counts[self.sides[0]] + counts[self.sides[1]]
            self._members = np.split(np.argsort(self.classes, kind="stable"), counts.cumsum()[:-1])

    def __len__(self) -> int:
        return len(self.sides[0])

    def __iter__(self) -> Iterator[Question]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, number: int) -> Question:
        (first, second), truth = self.sides, self._truth
        if self.by_pairs and second is not None:
            rows = np.concatenate([self._members[first[number]], self._members[second[number]]])
        else:
            rows = np.arange(len(truth.targets))
        if len(truth.labels) == 0:
            return Question(rows, truth.targets)
        return Question(rows, np.where(self.classes[rows] == first[number], 1.0, -1.0))

    def check(self, task: Task) -> None:
        if fault := self.fault(task):
            raise InputError(fault)

    def fault(self, task: Task) -> str | None:
        """Say why the task cannot be posed, if it cannot."""
        truth, (first, second) = self._truth, self.sides
        totals = np.bincount(self.classes, truth.weights, len(truth.labels))
        if not np.isfinite(totals.sum()):
            return "the weights are so large that their sum overflows"
        if not totals.any():
            return "every sample has zero weight"
        if not totals.all():
            name = truth.names[int(totals.argmin())]
            return f"every sample of class {name} has zero weight, and training needs each class"
        if task.type != "nu-svc":
            return None
        own, other = totals[first], totals.sum() - totals[first] if second is None else totals[second]
        most = 2 * np.minimum(own, other) / (own + other)
        if task.nu <= most[worst := most.argmin()]:
            return None
        against = "the rest" if second is None else truth.names[second[worst]]
        return (
            f"specified nu is infeasible: {truth.names[first[worst]]} against {against} allows at most "
            f"{np.floor(1e4 * most[worst]) / 1e4:g}, which is twice the smaller side's share"
        )
