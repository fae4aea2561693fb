"""Trained functions, f(x) = Σ coefficient · K(row, x) + intercept, in a form that can be sent and stored."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kubesvm.arrays import Indices, Vector


class Figures(NamedTuple):
    """Each has an entry for each function."""

    number: Vector
    """Its place among the model's."""
    intercept: Vector
    objective: Vector
    """As LIBSVM prints it."""
    gap: Vector
    rounds: Vector
    ending: Vector
    """Its place in `ENDINGS`."""
    exact: Vector
    """Whether it ended in float64."""
    support: Vector
    bounded: Vector
    implied: Vector
    """The ν that a task with C came to, the C of ν-SVC, or the ε of ν-SVR."""


class Functions(NamedTuple):
    table: Vector
    """A row for each of the `Figures`."""
    rows: Indices
    """Each function's support vectors, after those of the one before. For a task with a `bias`, the places of
    weights in a matrix that has a row for each function."""
    coefficients: Vector

    def pack(self) -> Vector:
        return np.concatenate([self.table.shape[1:], self.table.ravel(), self.rows, self.coefficients])

    @classmethod
    def unpack(cls, packed: Vector) -> "Functions":
        end = 1 + int(packed[0]) * len(Figures._fields)
        rows, coefficients = packed[end:].reshape(2, -1)
        return cls(packed[1:end].reshape(len(Figures._fields), -1), rows.astype(np.int64), coefficients)

    @classmethod
    def joined(cls, several: Sequence["Functions"]) -> "Functions":
        return cls(*(np.concatenate(field, axis=-1) for field in zip(*several, strict=True)))
