"""One sample against a vector of weights, for compiled code that serves dense and sparse samples alike."""

from typing import Any, TypeAlias

from numba import types
from numba.extending import overload

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.cpu.simd import lanes, pointer, prefetch, zeros

Data: TypeAlias = Array | tuple[Indices, Array, Array]
"""A C-contiguous matrix of float32 or float64, or a CSR matrix's starts, features and values."""

_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy", "forceinline": True}
_LINE, _MOST_LINES = 64, 8  # the hardware follows a longer row by itself


def by_layout(dense: Any, sparse: Any) -> Any:
    """Return a function for compiled code, which is `dense` or `sparse` as its first argument is."""

    def either(*_: Any) -> Any:
        raise TypeError("only compiled code can call this")

    def choose(data: Any, *_: Any) -> Any:
        return dense if isinstance(data, types.Array) else sparse

    overload(either, jit_options=_OPTIONS, strict=False)(choose)
    return either


def _dense_dot(data: Array, row: int, weights: Vector) -> float:
    x, w, total = pointer(data) + row * data.shape[1], pointer(weights), 0.0
    for k in range(data.shape[1]):
        total += x[k] * w[k]
    return total


def _sparse_dot(data: Any, row: int, weights: Vector) -> float:
    """Four sums hide the latency of an addition, and are sooner done than a vector's gather."""
    features, values, w = pointer(data[1]), pointer(data[2]), pointer(weights)
    k, end = pointer(data[0])[row], pointer(data[0])[row + 1]
    a = b = c = d = 0.0
    while k + 4 <= end:
        a += values[k] * w[features[k]]
        b += values[k + 1] * w[features[k + 1]]
        c += values[k + 2] * w[features[k + 2]]
        d += values[k + 3] * w[features[k + 3]]
        k += 4
    while k < end:
        a, k = a + values[k] * w[features[k]], k + 1
    return a + b + (c + d)


def _dense_add(data: Array, row: int, factor: float, weights: Vector) -> None:
    x, w = pointer(data) + row * data.shape[1], pointer(weights)
    for k in range(data.shape[1]):
        w[k] += factor * x[k]


def _sparse_add(data: Any, row: int, factor: float, weights: Vector) -> None:
    starts, features, values, w = pointer(data[0]), pointer(data[1]), pointer(data[2]), pointer(weights)
    for k in range(starts[row], starts[row + 1]):
        w[features[k]] += factor * values[k]


def _dense_fetch(data: Array, row: int) -> None:
    x = pointer(data) + row * data.shape[1]
    k, step = 0, lanes(zeros(x, _LINE))  # a constant, unlike `itemsize`, which would cost two divisions
    while k < min(data.shape[1], _MOST_LINES * step):
        prefetch(x + k)
        k += step
    prefetch(x + (data.shape[1] - 1))


def _sparse_fetch(data: Any, row: int) -> None:
    start, end, step = pointer(data[0])[row], pointer(data[0])[row + 1], _LINE // 4
    for k in range(start, min(end + step - 1, start + 4 * _MOST_LINES * step), step):
        prefetch(pointer(data[1]) + k)
        prefetch(pointer(data[2]) + k)
        prefetch(pointer(data[2]) + k + step // 2)


dot = by_layout(_dense_dot, _sparse_dot)
"""`dot(data, row, weights)`."""
add = by_layout(_dense_add, _sparse_add)
"""`add(data, row, factor, weights)` adds a multiple of the sample to the weights."""
fetch = by_layout(_dense_fetch, _sparse_fetch)
"""`fetch(data, row)` starts to bring a sample into the cache."""
