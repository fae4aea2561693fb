"""What `kubesvm predict` says of each sample, and its layout as svm-predict's text."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.data.labels import label_text
from kubesvm.data.printing import EXACT, SHORT, print_rows
from kubesvm.learners.calibration import probabilities
from kubesvm.learners.verdicts import predictions
from kubesvm.model.task import CLASSIFIERS, NUMERIC
from kubesvm.model.trained import Model

SIDES = "normal", "outlier"
"""LIBSVM's names for the probabilities of a one-class model."""


@dataclass(frozen=True)
class Answers:
    """A row for each sample. Columns are in the model's order."""

    predicted: Vector
    chances: Array | None
    values: Array
    ids: Any


class Layout(Protocol):
    def write(self, answers: Answers) -> None: ...

    def close(self) -> None: ...


def answer(model: Model, values: Array, probability: bool, ids: Any) -> Answers:
    """With probabilities a classifier predicts the likeliest class, which need not have the most votes."""
    if not probability or model.task in NUMERIC:
        return Answers(predictions(model, values), None, values, ids)
    chances = probabilities(model, values)
    likeliest = model.labels[chances.argmax(axis=1)] if model.task in CLASSIFIERS else None
    return Answers(predictions(model, values) if likeliest is None else likeliest, chances, values, ids)


class Classes:
    """The labels that a model can predict, in its order."""

    def __init__(self, model: Model) -> None:
        self.labels = np.array([1.0, -1.0]) if model.task == "one-class" else model.labels
        self.names = [label_text(model.schema, label) for label in self.labels]
        self._ascending = np.argsort(self.labels)
        self.order: Indices = np.argsort(self.names) if model.schema.words else self._ascending
        """Sorts them as users would."""

    def places(self, predicted: Vector) -> Indices:
        return self._ascending[self.labels.searchsorted(predicted, sorter=self._ascending)]


class Plain:
    """svm-predict's layout. Where a label has blanks in it, tabs stand between the fields."""

    def __init__(self, model: Model, probability: bool, put: Callable[[bytes], object]) -> None:
        self._put, self._classes, self._amounts = put, Classes(model), model.task in NUMERIC
        names = [re.sub("[\t\r\n]", " ", name) for name in self._classes.names]
        self._names, self._gap = np.array(names, object), "\t" if " " in "".join(names) else " "
        if probability and model.task == "one-class":
            put(f"label {' '.join(SIDES)}\n".encode())
        elif probability and not self._amounts:
            put((self._gap.join(["labels", *names]) + "\n").encode())

    def write(self, answers: Answers) -> None:
        if self._amounts:
            self._put(print_rows(answers.predicted[:, None], EXACT))
            return
        names = self._names[self._classes.places(answers.predicted)].tolist()
        if answers.chances is None:
            self._put(("\n".join(names) + "\n").encode())
        else:
            chances, start = print_rows(answers.chances, SHORT).decode(), f"%s{self._gap}"
            lines = start + chances.replace(" ", self._gap).replace("\n", f"\n{start}", len(names) - 1)
            self._put((lines % tuple(names)).encode())

    def close(self) -> None:
        pass
