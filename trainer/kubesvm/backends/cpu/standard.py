"""One standardised row against the weights of every function, for stochastic descent.

A row has a head, the first features, which is stored densely, and a tail, which is a list. Either may have no
features. Entry 0 of the tail stands for the intercept.
"""

from typing import Any, NamedTuple

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.cpu.simd import fma, load, pointer, prefetch, store, total, zeros
from kubesvm.jit import inlined

HEAD_LANES, TAIL_LANES = 16, 8
"""The head's features, and the tail's functions if there are several, are padded to a multiple of these."""
_HEAD, _TAIL = 4 * HEAD_LANES, 4 * TAIL_LANES


class Batch(NamedTuple):
    """Rows, in `dense` if that has any, or else as lists. All of it is read-only."""

    dense: Array
    starts: Indices
    features: Array
    values: Vector


class Lens(NamedTuple):
    """A head is `(x − centre) * scales`, times `turn` if that has any rows."""

    centre: Vector
    scales: Vector
    turn: Array
    tail_scales: Vector


class Weights(NamedTuple):
    """Both are float32."""

    head: Array
    """[function][feature]"""
    tail: Array
    """[feature][function]"""


class Row(NamedTuple):
    """Room for one row. A `place` is where a feature's weights start in the tail."""

    unturned: Array
    head: Array
    places: Indices
    values: Array


class Desk(NamedTuple):
    """The addresses and sizes of all those. numba would count references to arrays at every row."""

    dense: Any
    is_dense: bool
    starts: Any
    features: Any
    given: Any
    centre: Any
    scales: Any
    turn: Any
    turned: bool
    tail_scales: Any
    head_weights: Any
    tail_weights: Any
    unturned: Any
    head: Any
    places: Any
    values: Any
    width: int
    padded: int
    functions: int
    stride: int


@inlined
def desk_of(batch: Batch, lens: Lens, weights: Weights, row: Row) -> Desk:
    return Desk(
        pointer(batch.dense),
        len(batch.dense) > 0,
        pointer(batch.starts),
        pointer(batch.features),
        pointer(batch.values),
        pointer(lens.centre),
        pointer(lens.scales),
        pointer(lens.turn),
        len(lens.turn) > 0,
        pointer(lens.tail_scales),
        pointer(weights.head),
        pointer(weights.tail),
        pointer(row.unturned),
        pointer(row.head),
        pointer(row.places),
        pointer(row.values),
        len(lens.centre),
        len(row.head),
        len(weights.head),
        weights.tail.shape[1],
    )


@inlined
def read(desk: Desk, index: int) -> tuple[int, float]:
    """Fill the `Row`. Return the entries of its tail, and its squared length."""
    width, centre, scales, places, values = desk.width, desk.centre, desk.scales, desk.places, desk.values
    head, constant = desk.unturned if desk.turned else desk.head, desk.tail_scales[0]
    places[0], values[0], count, norm = 0, constant, 1, constant * constant
    if desk.is_dense:
        x = desk.dense + index * width
        for k in range(width):
            head[k] = (x[k] - centre[k]) * scales[k]
    else:
        for k in range(width):
            head[k] = -centre[k] * scales[k]
        for k in range(desk.starts[index], desk.starts[index + 1]):
            feature = desk.features[k]
            if feature < width:
                head[feature] = (desk.given[k] - centre[feature]) * scales[feature]
            else:
                value = desk.given[k] * desk.tail_scales[feature - width + 1]
                places[count], values[count] = (feature - width + 1) * desk.stride, value
                count, norm = count + 1, norm + value * value
    if width:
        for k in range(0, desk.padded * desk.turned, HEAD_LANES):
            store(desk.head + k, _mix(head, width, desk.turn + k, desk.padded))
        norm += _dot(desk.head, desk.head, desk.padded)
    return count, norm


@inlined
def _mix(factors: Any, count: int, rows: Any, stride: int) -> Any:
    even = odd = zeros(rows, _HEAD)
    for k in range(0, count, 2):  # both are padded with zeros
        even = fma(factors[k], load(rows + k * stride, _HEAD), even)
        odd = fma(factors[k + 1], load(rows + (k + 1) * stride, _HEAD), odd)
    return even + odd


@inlined
def _dot(x: Any, w: Any, count: int) -> Any:
    even = odd = zeros(x, _HEAD)
    for k in range(0, count - HEAD_LANES, 2 * HEAD_LANES):
        even = fma(load(x + k, _HEAD), load(w + k, _HEAD), even)
        odd = fma(load(x + k + HEAD_LANES, _HEAD), load(w + k + HEAD_LANES, _HEAD), odd)
    if count & HEAD_LANES:
        even = fma(load(x + (count - HEAD_LANES), _HEAD), load(w + (count - HEAD_LANES), _HEAD), even)
    return total(even + odd)


@inlined
def evaluate(desk: Desk, count: int, out: Any) -> None:
    """Write each function's value at the address `out`."""
    places, values, tail = desk.places, desk.values, desk.tail_weights
    functions, width, stride = desk.functions, desk.padded, desk.stride
    if stride == 1:
        value = np.float32(0)
        for k in range(count):
            value += values[k] * tail[places[k]]
        out[0] = value
    else:
        for first in range(0, stride, TAIL_LANES):
            even = odd = zeros(tail, _TAIL)
            for k in range(0, count - 1, 2):
                even = fma(values[k], load(tail + places[k] + first, _TAIL), even)
                odd = fma(values[k + 1], load(tail + places[k + 1] + first, _TAIL), odd)
            if count & 1:
                even = fma(values[count - 1], load(tail + places[count - 1] + first, _TAIL), even)
            store(out + first, even + odd)
    if width:
        for function in range(functions):
            out[function] += _dot(desk.head, desk.head_weights + function * width, width)


@inlined
def move(desk: Desk, count: int, steps: Any) -> None:
    """Add the row to each function's weights, times its factor at the address `steps`."""
    places, values, tail = desk.places, desk.values, desk.tail_weights
    functions, width, stride = desk.functions, desk.padded, desk.stride
    if stride == 1:
        step = steps[0]
        for k in range(count):
            tail[places[k]] += step * values[k]
    else:
        for first in range(0, stride, TAIL_LANES):
            some = load(steps + first, _TAIL)
            if total(some * some):
                for k in range(count):
                    at = tail + places[k] + first
                    store(at, fma(values[k], some, load(at, _TAIL)))
    for function in range(functions if width else 0):
        step, x, w = steps[function], desk.head, desk.head_weights + function * width
        if step:
            for k in range(0, width, HEAD_LANES):
                store(w + k, fma(step, load(x + k, _HEAD), load(w + k, _HEAD)))


@inlined
def fetch(desk: Desk, soon: int, later: int) -> None:
    """Start to bring one row into the cache, and the place of another."""
    if desk.is_dense:
        for k in range(0, desk.width + 7, 8):
            prefetch(desk.dense + (soon * desk.width + k))
    else:
        prefetch(desk.starts + later)
        first = desk.starts[soon]
        # Short rows all take one turn, since a branch that is guessed wrong costs more than a few lines.
        for k in range(first, max(desk.starts[soon + 1], first + 1), 32):
            for line in range(0, 32, 16):
                prefetch(desk.features + (k + line))
            for line in range(0, 32, 8):
                prefetch(desk.given + (k + line))
