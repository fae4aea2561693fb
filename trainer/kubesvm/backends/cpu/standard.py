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


@inlined
def read(batch: Batch, index: int, lens: Lens, weights: Weights, row: Row) -> tuple[int, float]:
    """Fill `row`. Return the entries of its tail, and its squared length."""
    width, stride, turned = len(lens.centre), weights.tail.shape[1], len(lens.turn) > 0
    centre, scales, tail_scales = pointer(lens.centre), pointer(lens.scales), pointer(lens.tail_scales)
    head = pointer(row.unturned) if turned else pointer(row.head)
    places, values = pointer(row.places), pointer(row.values)
    places[0], values[0], count, norm = 0, tail_scales[0], 1, tail_scales[0] ** 2
    if len(batch.dense):
        x = pointer(batch.dense) + index * width
        for k in range(width):
            head[k] = (x[k] - centre[k]) * scales[k]
    else:
        starts, features, given = pointer(batch.starts), pointer(batch.features), pointer(batch.values)
        for k in range(width):
            head[k] = -centre[k] * scales[k]
        for k in range(starts[index], starts[index + 1]):
            feature = features[k]
            if feature < width:
                head[feature] = (given[k] - centre[feature]) * scales[feature]
            else:
                value = given[k] * tail_scales[feature - width + 1]
                places[count], values[count] = (feature - width + 1) * stride, value
                count, norm = count + 1, norm + value * value
    if width:
        padded = len(row.head)
        if turned:
            for k in range(0, padded, HEAD_LANES):
                store(pointer(row.head) + k, _mix(head, width, pointer(lens.turn) + k, padded))
        norm += _dot(pointer(row.head), pointer(row.head), padded)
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
def evaluate(weights: Weights, row: Row, count: int, out: Any) -> None:
    """Write each function's value at the address `out`."""
    places, values, tail = pointer(row.places), pointer(row.values), pointer(weights.tail)
    (functions, width), stride = weights.head.shape, weights.tail.shape[1]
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
            out[function] += _dot(pointer(row.head), pointer(weights.head) + function * width, width)


@inlined
def move(weights: Weights, row: Row, count: int, steps: Any) -> None:
    """Add the row to each function's weights, times its factor at the address `steps`."""
    places, values, tail = pointer(row.places), pointer(row.values), pointer(weights.tail)
    (functions, width), stride = weights.head.shape, weights.tail.shape[1]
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
        step, x, w = steps[function], pointer(row.head), pointer(weights.head) + function * width
        if step:
            for k in range(0, width, HEAD_LANES):
                store(w + k, fma(step, load(x + k, _HEAD), load(w + k, _HEAD)))


@inlined
def fetch(batch: Batch, soon: int, later: int) -> None:
    """Start to bring one row into the cache, and the place of another."""
    if len(batch.dense):
        x, step = pointer(batch.dense) + soon * batch.dense.shape[1], 64 // batch.dense.itemsize
        for k in range(0, batch.dense.shape[1] + step - 1, step):
            prefetch(x + k)
    else:
        starts = pointer(batch.starts)
        prefetch(starts + later)
        for k in range(starts[soon], starts[soon + 1] + 7, 8):
            prefetch(pointer(batch.features) + k)
            prefetch(pointer(batch.values) + k)
