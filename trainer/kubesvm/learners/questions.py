"""What is known of every training row, and the problems that a task makes of that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.errors import InputError
from kubesvm.model.task import MAX_CLASSES, Task
from kubesvm.model.trained import class_pairs

UNLABELLED = -1.0
"""In transduction, the target of a row whose class is not known."""
_SMALL_CLASS, _BUNDLE_ROWS = 96, 2**15  # rows
_RUN_ROWS, _LEAST_ROWS = 384, 6  # a class counts as at least so many, which limits a bundle's pairs


@dataclass(frozen=True)
class Truth:
    """It covers the whole data set, on every rank."""

    targets: Vector
    """For a classifier, each row's class: a place in `labels`."""
    weights: Vector
    """Finite, and not negative."""
    emphasis: Vector | None = field(default=None, kw_only=True)
    """A factor on each row's weight, only in the function that sets its own class against the rest."""
    labels: Vector = field(default_factory=lambda: np.empty(0))
    names: Sequence[str] = ()
    """What the user calls each class."""
    groups: Indices | None = None
    """Each row's query or sequence, if the data names them."""


def check_classes(names: Sequence[str], count: int, source: str) -> None:
    """`names` are those of the first few of so many classes."""
    if count < 2:
        raise InputError(f"{source} has only one class ({names[0]}), and training needs two")
    if count > MAX_CLASSES:
        raise InputError(
            f"{source} has {count:,} classes ({', '.join(names[:3])}, ...), and the limit is "
            f"{MAX_CLASSES:,}. If its labels are amounts, train a regression."
        )


def check_two_classes(names: Sequence[str], source: str, mark: str) -> None:
    """`names` are the classes of the rows that do not have the label `mark`."""
    if len(names) > 2:
        raise InputError(
            f"{source} has {len(names):,} classes ({', '.join(names[:3])}{', ...' * (len(names) > 3)}), and "
            f"transduction takes two; the label {mark} marks an unlabelled row"
        )
    if len(names) < 2:
        found = f"labelled rows of only one class ({names[0]})" if names else "no labelled row"
        raise InputError(
            f"{source} has {found}, and transduction needs some of each of two classes. The label {mark} "
            "marks an unlabelled row, so give the classes other labels, such as 1 and -1"
        )


class Question(NamedTuple):
    """The problems of some functions, one after another."""

    functions: Indices
    rows: Indices
    targets: Vector
    parts: Indices | None = None
    """For each of `rows`, which of several `functions` it is there for."""


class Questions:
    """Each function of the model is in one. The pairs of small classes are asked in bundles."""

    def __init__(self, task: Task, truth: Truth, bundled: int = 0) -> None:
        """Any pairs of up to `bundled` rows can share a bundle. With 0, only those of small classes do."""
        self._truth, classes, rows = truth, len(truth.labels), len(truth.targets)
        self.classes = truth.targets.astype(np.int64) if classes else np.zeros(rows, np.int64)
        self.by_pairs = classes > 2 and task.multiclass == "pairs"
        self.sides = (
            class_pairs(classes) if self.by_pairs or classes == 2 else (np.arange(max(1, classes)), None)
        )
        """Each function's positive class, and its negative one unless that is all others."""
        first, second = self.sides
        self._counts = np.bincount(self.classes, minlength=classes)
        sizes, bundles = np.full(len(first), rows), np.arange(len(first))
        if self.by_pairs and second is not None:
            self._members = self.classes.astype(np.uint16).argsort(kind="stable")  # a radix sort
            sizes = self._counts[first] + self._counts[second]
            if bundled:
                alone = sizes > bundled
                shared = _shares(np.where(alone, 0, np.maximum(sizes, 2 * _LEAST_ROWS)))
            else:
                alone, runs = (
                    np.maximum(self._counts[first], self._counts[second]) > _SMALL_CLASS,
                    _runs(self._counts),
                )
                shared = runs[first] * classes + runs[second]
            names = np.where(alone | (task.bias is not None), bundles, len(first) + shared)
            bundles = np.cumsum(np.bincount(names) > 0)[names] - 1
        self._functions, self._starts = (
            np.argsort(bundles, kind="stable"),
            np.bincount(bundles + 1).cumsum(),
        )
        self.sizes = sizes
        """The rows of each function."""
        self.largest, self.costs = int(sizes.max()), np.bincount(bundles, sizes.astype(float) ** 2)

    def __len__(self) -> int:
        return len(self.costs)

    def __iter__(self) -> Iterator[Question]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, number: int) -> Question:
        (first, second), truth = self.sides, self._truth
        functions = self._functions[self._starts[number] : self._starts[number + 1]]
        if not self.by_pairs or second is None:
            signs = np.where(self.classes == first[number], 1.0, -1.0) if len(truth.labels) else truth.targets
            return Question(functions, np.arange(len(signs)), signs)
        sides = np.array([first[functions], second[functions]]).T.ravel()
        counts = self._counts[sides]
        side = np.repeat(np.arange(len(sides)), counts)
        rows = self._members[np.arange(len(side)) + (self._counts.cumsum()[sides] - counts.cumsum())[side]]
        return Question(functions, rows, 1.0 - 2 * (side & 1), side >> 1 if len(functions) > 1 else None)

    def weights(self, question: Question) -> Vector:
        weights, emphasis = self._truth.weights[question.rows], self._truth.emphasis
        return weights if emphasis is None else np.where(question.targets > 0, emphasis * weights, weights)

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
        # Pairs can do without a class, as a bootstrap sample may have to. It then wins no vote.
        if not totals.all() and not (self.by_pairs and np.count_nonzero(totals) > 1):
            name = truth.names[int(totals.argmin())]
            return f"every sample of class {name} has zero weight, and training needs each class"
        if task.type != "nu-svc":
            return None
        own, other = totals[first], totals.sum() - totals[first] if second is None else totals[second]
        smaller = np.minimum(own, other)
        most = np.divide(2 * smaller, own + other, out=np.ones(len(own)), where=smaller > 0)
        if task.nu <= most[worst := most.argmin()]:
            return None
        against = "the rest" if second is None else truth.names[second[worst]]
        return (
            f"specified nu is infeasible: {truth.names[first[worst]]} against {against} allows at most "
            f"{np.floor(1e4 * most[worst]) / 1e4:g}, which is twice the smaller side's share"
        )


def _shares(sizes: Indices) -> Indices:
    """Divide the pairs into one bundle, or into an even number of equal ones, which workers can share."""
    count = max(1, 2 * (int(sizes.sum()) // (2 * _BUNDLE_ROWS)))
    return np.asarray((sizes.cumsum() - sizes) * count // (sizes.sum() + 1), np.int64)


def _runs(counts: Indices) -> Indices:
    """Divide the small classes into runs. A bundle holds the pairs within one, or between two."""
    sizes = np.where(counts > _SMALL_CLASS, 0, np.maximum(counts, _LEAST_ROWS))
    return np.asarray((sizes.cumsum() - sizes) // _RUN_ROWS, np.int64)
