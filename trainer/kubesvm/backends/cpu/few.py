"""Prediction for a few samples, in one compiled call over vectors that are kept ready. It is in float64."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Indices, Matrix, Vector
from kubesvm.backends.base import padded
from kubesvm.backends.cpu.memory import aligned
from kubesvm.backends.cpu.simd import pointer
from kubesvm.backends.cpu.singly import apply_formula, compute_row, pack
from kubesvm.backends.formula import Formula, formula
from kubesvm.jit import compiled, inlined
from kubesvm.model.trained import Model, Terms

_FEW, _CYCLES = 8, 6e5  # samples that a sweep would mostly pad; about what setting one up costs
_MOST_REACH = 1e4  # γ‖x‖², past which a distance from a dot product would lose too many digits

_Lists = tuple[Indices, Array, Vector]


class ReadyVectors:
    """Dense ones are packed as columns, and sparse ones listed by feature. Threads may share this."""

    def __init__(self, model: Model, terms: Terms) -> None:
        self._model, self._terms, vectors = model, terms, model.vectors
        self._formula, self._listed = formula(model.kernel, True, False), sparse.issparse(vectors)
        (count, self._width), self._size = vectors.shape, padded(vectors.shape[0])
        self._bytes = 12 * vectors.size + 8 * self._width if self._listed else 8 * vectors.size
        cycles = 2 * (count + len(terms.weights)) + vectors.size / (1 if self._listed else 8)
        self._most = max(_FEW, _CYCLES / cycles)

    def suit(self, samples: Matrix, memory: int) -> bool:
        """A model's first few samples cost a copy of its vectors, which must fit in `memory`."""
        count, width = samples.shape
        fits = count <= self._most and width == self._width and self._bytes <= memory
        return bool(fits and (not self._listed or self._keeps_digits))

    def values(self, samples: Matrix) -> Array:
        """A sample whose length overflows gets NaN."""
        out = np.empty((samples.shape[0], len(self._model.intercepts)))
        if self._listed:
            rows = _lists(samples if sparse.issparse(samples) else sparse.csr_array(samples))
            _expand_listed(rows, self._formula, self._by_feature, self._norms, *self._mixture, out)
        else:
            _expand(_dense(samples), self._formula, self._columns, self._size, *self._mixture, out)
        return out

    @cached_property
    def _mixture(self) -> tuple[_Lists, Vector]:
        intercepts = np.array(self._model.intercepts, np.float64)
        return _lists(self._terms.matrix(len(intercepts), self._size)), intercepts

    @cached_property
    def _columns(self) -> Vector:
        vectors, columns = _dense(self._model.vectors), aligned(self._size * self._width, np.float64)
        _pack(vectors, np.arange(len(vectors)), self._size, columns)
        return columns

    @cached_property
    def _by_feature(self) -> _Lists:
        return _lists(self._model.vectors.tocsc())

    @cached_property
    def _norms(self) -> Vector:
        _, vectors, values = self._by_feature
        with np.errstate(over="ignore"):
            return np.bincount(vectors, values**2, self._size).astype(np.float64)

    @cached_property
    def _keeps_digits(self) -> bool:
        return not self._formula.differences or self._model.kernel.gamma * self._norms.max() <= _MOST_REACH


# Both of these copy, so that numba compiles for one kind of array.
def _dense(matrix: Matrix) -> Array:
    return np.array(matrix if isinstance(matrix, np.ndarray) else matrix.toarray(), np.float64, order="C")


def _lists(matrix: Matrix) -> _Lists:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data.astype(np.float64)


@compiled
def _pack(matrix: Array, places: Indices, size: int, columns: Vector) -> None:
    pack(pointer(matrix), matrix.shape[1], pointer(places), len(places), size, pointer(columns))


@inlined
def _mix(row: Vector, norm: float, mixture: _Lists, intercepts: Vector, out: Any) -> None:
    starts, vectors, weights = mixture
    for function in range(len(intercepts)):
        total = 0.0 * norm
        for term in range(np.uint64(starts[function]), np.uint64(starts[function + 1])):
            total += weights[term] * row[vectors[term]]
        out[function] = total + intercepts[function]


@compiled
def _expand(
    samples: Array,
    shape: Formula,
    columns: Vector,
    size: int,
    mixture: _Lists,
    intercepts: Vector,
    out: Array,
) -> None:
    row, width = np.empty(size), samples.shape[1]
    for i in range(len(out)):
        compute_row(shape, pointer(samples) + i * width, pointer(columns), width, size, pointer(row))
        norm = 0.0
        for k in range(width):
            norm += samples[i, k] ** 2
        _mix(row, norm, mixture, intercepts, pointer(out) + i * len(intercepts))


@compiled
def _expand_listed(
    samples: _Lists,
    shape: Formula,
    listed: _Lists,
    norms: Vector,
    mixture: _Lists,
    intercepts: Vector,
    out: Array,
) -> None:
    (starts, vectors, values), row = listed, np.empty(len(norms))
    for i in range(len(out)):
        norm = 0.0
        for v in range(len(row)):
            row[v] = 0
        for k in range(samples[0][i], samples[0][i + 1]):
            feature, value = samples[1][k], samples[2][k]
            norm += value * value
            for entry in range(np.uint64(starts[feature]), np.uint64(starts[feature + 1])):
                row[vectors[entry]] += value * values[entry]
        for v in range(len(row) * shape.differences):
            row[v] = max(norms[v] + norm - 2 * row[v], 0.0)
        apply_formula(shape, pointer(row), len(row))
        _mix(row, norm, mixture, intercepts, pointer(out) + i * len(intercepts))
