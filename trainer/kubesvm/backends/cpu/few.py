"""Prediction for a few samples, in one compiled call over vectors that stay packed."""

import numpy as np

from kubesvm.arrays import Array, Indices, Matrix, Vector
from kubesvm.backends.base import padded
from kubesvm.backends.cpu.packing import aligned
from kubesvm.backends.cpu.simd import pointer
from kubesvm.backends.cpu.singly import compute_row, pack
from kubesvm.backends.formula import Formula, formula
from kubesvm.jit import compiled
from kubesvm.model.trained import Model, Terms

_FEW, _CYCLES = 8, 6e5  # samples that a sweep would mostly pad; about what setting one up costs
_MOST_ZEROS = 16  # for each entry of sparse vectors


class PackedVectors:
    """Check `suits` first. Threads may share this."""

    def __init__(self, model: Model, terms: Terms) -> None:
        (count, width), mixture = (
            model.vectors.shape,
            terms.matrix(len(model.intercepts), model.vectors.shape[0]),
        )
        columns, shape = aligned(padded(count) * width, np.float64), formula(model.kernel, True, False)
        _pack(_dense(model.vectors), np.arange(count), padded(count), columns)
        lists = mixture.indptr.astype(np.int64), mixture.indices.astype(np.uint32), mixture.data.astype(float)
        self._arguments = shape, columns, padded(count), *lists, np.array(model.intercepts, np.float64)

    @staticmethod
    def suits(vectors: Matrix, terms: Terms, samples: Matrix, memory: int) -> bool:
        (count, width), rows = vectors.shape, samples.shape[0]
        return bool(
            (rows <= _FEW or rows * (count * (2 + width / 8) + 2 * len(terms.weights)) <= _CYCLES)
            and samples.shape[1] == width
            and 8 * count * width <= memory
            and count * width <= _MOST_ZEROS * vectors.size + 2**16
        )

    def values(self, samples: Matrix) -> Array:
        """A sample whose length overflows gets NaN."""
        out = np.empty((samples.shape[0], len(self._arguments[-1])))
        _expand(_dense(samples), *self._arguments, out)
        return out


def _dense(matrix: Matrix) -> Array:
    """A copy, so that numba compiles for one kind of array."""
    return np.array(matrix if isinstance(matrix, np.ndarray) else matrix.toarray(), np.float64, order="C")


@compiled
def _pack(matrix: Array, places: Indices, size: int, columns: Vector) -> None:
    pack(pointer(matrix), matrix.shape[1], pointer(places), len(places), size, pointer(columns))


@compiled
def _expand(
    samples: Array,
    shape: Formula,
    columns: Vector,
    size: int,
    starts: Indices,
    vectors: Array,
    weights: Vector,
    intercepts: Vector,
    out: Array,
) -> None:
    row, width = np.empty(size), samples.shape[1]
    for i in range(len(samples)):
        compute_row(shape, pointer(samples) + i * width, pointer(columns), width, size, pointer(row))
        norm = 0.0
        for k in range(width):
            norm += samples[i, k] ** 2
        for function in range(len(intercepts)):
            total = 0.0 * norm
            for term in range(np.uint64(starts[function]), np.uint64(starts[function + 1])):
                total += weights[term] * row[vectors[term]]
            out[i, function] = total + intercepts[function]
