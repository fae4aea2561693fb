"""The weights of a structured model, and the cells through which its planes reach them.

The weights start with some that are `plain`, and go on with one for each class and feature: class by class
for dense samples, and feature by feature for sparse ones. A cell is a number. Below `plain` it is that
weight. From there on it is one of an example's samples, in the weights of one class.
"""

from typing import Any, NamedTuple

from kubesvm.arrays import Array, Indices
from kubesvm.backends.cpu.rowwise import by_layout
from kubesvm.backends.cpu.simd import fma, load, pointer, store, total, zeros

LANES, BYTES = 8, 64
"""Values are taken so many at a time. Dense samples have whole lanes, and the weights a spare set."""


class Frame(NamedTuple):
    firsts: Indices
    """Each example's first row, and then the number of rows."""
    classes: int
    plain: int
    bits: int
    """Past the plain ones, a cell has the class in so many bits, and above them its row in the example."""


def whole_lanes(count: int) -> int:
    return -(-count // LANES) * LANES


def _dense_dot(data: Array, row: int, weights: Any, column: int, classes: int) -> float:
    x, w = pointer(data) + row * data.shape[1], weights + column * data.shape[1]
    sums = zeros(w, BYTES)
    for k in range(0, data.shape[1], LANES):
        sums = fma(load(x + k, BYTES), load(w + k, BYTES), sums)
    return float(total(sums))


def _sparse_dot(data: Any, row: int, weights: Any, column: int, classes: int) -> float:
    features, values, w = pointer(data[1]), pointer(data[2]), weights + column
    k, end, a, b = pointer(data[0])[row], pointer(data[0])[row + 1], 0.0, 0.0
    while k + 2 <= end:
        a += values[k] * w[classes * features[k]]
        b += values[k + 1] * w[classes * features[k + 1]]
        k += 2
    return a + b + (values[k] * w[classes * features[k]] if k < end else 0.0)


def _dense_add(data: Array, row: int, weights: Any, column: int, classes: int, factor: float) -> None:
    x, w = pointer(data) + row * data.shape[1], weights + column * data.shape[1]
    for k in range(0, data.shape[1], LANES):
        store(w + k, fma(load(x + k, BYTES), factor, load(w + k, BYTES)))


def _sparse_add(data: Any, row: int, weights: Any, column: int, classes: int, factor: float) -> None:
    starts, features, values, w = pointer(data[0]), pointer(data[1]), pointer(data[2]), weights + column
    for k in range(starts[row], starts[row + 1]):
        w[classes * features[k]] += factor * values[k]


def _dense_clear(data: Array, row: int, vector: Any) -> None:
    for k in range(data.shape[1]):
        vector[k] = 0


def _sparse_clear(data: Any, row: int, vector: Any) -> None:
    for k in range(pointer(data[0])[row], pointer(data[0])[row + 1]):
        vector[pointer(data[1])[k]] = 0


def _dense_score(data: Array, row: int, weights: Any, classes: int, out: Any) -> None:
    for column in range(classes):
        out[column] = cell_dot(data, row, weights, column, classes)


def _sparse_score(data: Any, row: int, weights: Any, classes: int, out: Any) -> None:
    starts, features, values = pointer(data[0]), pointer(data[1]), pointer(data[2])
    for column in range(0, classes, LANES):
        sums = zeros(out, BYTES)
        for k in range(starts[row], starts[row + 1]):
            sums = fma(load(weights + (classes * features[k] + column), BYTES), values[k], sums)
        store(out + column, sums)


cell_dot = by_layout(_dense_dot, _sparse_dot)
"""`cell_dot(data, row, weights, column, classes)`, where `weights` points past the plain ones."""
cell_add = by_layout(_dense_add, _sparse_add)
"""`cell_add(data, row, weights, column, classes, factor)`."""
clear = by_layout(_dense_clear, _sparse_clear)
"""`clear(data, row, vector)` zeroes the sample's features."""
score = by_layout(_dense_score, _sparse_score)
"""`score(data, row, weights, classes, out)` gives every class's score, and may write up to whole `LANES`."""
