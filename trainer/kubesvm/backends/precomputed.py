"""A kernel that is looked up in a matrix, on any device. Each sample is only its row's number, from 1."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.base import Device, Evaluator, Stored, padded
from kubesvm.backends.precision import Arithmetic
from kubesvm.backends.samples import Dense, Rows
from kubesvm.model.kernel import Kernel, KernelType

_PASSING_VALUES = 2**17


@dataclass(frozen=True, eq=False)
class Precomputed(Kernel):
    type: KernelType = "precomputed"
    matrix: Array = field(kw_only=True, repr=False)
    """Square, float64, C-contiguous and writable. Every rank holds all of it."""
    copies: dict[str, Stored] = field(default_factory=dict, init=False, repr=False)
    """The matrix on each kind of device that has used it."""

    __eq__, __hash__ = object.__eq__, object.__hash__

    @classmethod
    def of(cls, matrix: Array) -> "Precomputed":
        return cls(matrix=np.require(matrix, np.float64, ["C", "A", "W", "E"]))

    def samples(self) -> Array:
        return np.arange(1.0, len(self.matrix) + 1)[:, None]


def evaluator_of(device: Device, kernel: Kernel, arithmetic: Arithmetic) -> Evaluator:
    if not isinstance(kernel, Precomputed):
        return device.evaluator(kernel, arithmetic)
    plain = device.evaluator(Kernel("linear"), arithmetic)
    if device.name not in kernel.copies:
        kernel.copies[device.name] = plain.upload(kernel.matrix)
    return cast(Evaluator, _Lookup(plain, kernel.copies[device.name]))


class _Columns(NamedTuple):
    source: Rows
    places: Indices

    @property
    def divisible(self) -> bool:
        return True

    def between(self, first: int, last: int) -> "_Columns":
        return _Columns(self.source[first:last], self.places[first:last])


class _Lookup:
    """An `Evaluator` that cuts kernel values from the matrix, and leaves all else to a plain one."""

    def __init__(self, plain: Evaluator, matrix: Stored) -> None:
        self._plain, self._matrix = plain, matrix

    def __getattr__(self, name: str) -> Any:
        return getattr(self._plain, name)

    def columns(self, samples: Rows) -> _Columns:
        return _Columns(samples, _places(samples))

    def add(
        self,
        rows: Rows,
        weights: Vector,
        columns: _Columns,
        sums: Stored,
        table: Stored | None = None,
        slots: Indices | None = None,
    ) -> None:
        plain, sources = self._plain, _places(rows)
        if table is not None and slots is not None and (kept := slots >= 0).any():
            plain.cut(self._matrix, sources[kept], columns.places, table, slots[kept], 0)
            plain.add_stored(table, slots[kept], weights[kept], sums)
            sources, weights = sources[~kept], weights[~kept]
        for part, passing, own in self._passing(len(sources), len(sums)):
            plain.cut(self._matrix, sources[part], columns.places, passing, own, 0)
            plain.add_stored(passing, own, weights[part], sums)

    def expand(self, rows: Rows, weights: Vector, samples: Rows) -> Vector:
        sums = self._plain.upload(np.zeros(padded(len(samples))))
        self.add(rows, weights, self.columns(samples), sums)
        return self._plain.download(sums)[: len(samples)]

    def tabulate(self, rows: Rows, columns: Rows, table: Stored) -> None:
        self._plain.cut(self._matrix, _places(rows), _places(columns), table, np.arange(len(rows)), 0)

    def _passing(self, count: int, size: int) -> Iterator[tuple[slice, Stored, Indices]]:
        if count and size:
            step = min(count, max(16, _PASSING_VALUES // size))
            table = self._plain.allocate(step * size).reshape(step, size)
            for first in range(0, count, step):
                yield slice(first, first + step), table, np.arange(min(step, count - first))


def _places(rows: Rows) -> Indices:
    assert isinstance(rows.samples, Dense)
    return np.asarray(rows.samples.matrix[rows.index, 0] - 1, np.int64)
