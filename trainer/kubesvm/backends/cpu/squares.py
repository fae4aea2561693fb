"""Sums of samples' outer products, and the linear systems that they make.

Only the upper triangle of a matrix counts, and its rows are padded with zeros: see `square_room`.
"""

from typing import Any

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.cpu.coordinates import GROUPS
from kubesvm.backends.cpu.rowwise import Data, by_layout, fetch
from kubesvm.backends.cpu.simd import STRIP, fma, load, pointer, store, total, zeros
from kubesvm.backends.cpu.team import Work, claim
from kubesvm.jit import inlined, uncounted

_LANES, _PANEL, _AHEAD = STRIP // 8, 64, 4  # columns; rows; rows
_DAMPING = 1e-14


def square_room(count: int, size: int) -> Array:
    """Return matrices with a column to spare, and rows for a panel of samples.

    A cache line more keeps their rows from sharing cache sets.
    """
    side = (size // _LANES + 1) * _LANES
    return np.zeros((count, side + _PANEL, side + 8))


@uncounted
def _add_products(out: Array, first: int, last: int, size: int, panel: Array, sign: float) -> None:
    """Add `sign * panel.T @ panel` to some rows of `out`, four at a time."""
    stride = out.shape[1]
    for j in range(first - first % _LANES, size, _LANES):
        for i in range(first, min(last, j + _LANES), 4):
            row, target = pointer(panel), pointer(out) + (i * stride + j)
            a = b = c = d = zeros(row, STRIP)
            for _ in range(len(panel)):
                x = load(row + j, STRIP)
                a, b = fma(x, row[i], a), fma(x, row[i + 1], b)
                c, d = fma(x, row[i + 2], c), fma(x, row[i + 3], d)
                row = row + stride
            store(target, fma(a, sign, load(target, STRIP)))
            store(target + stride, fma(b, sign, load(target + stride, STRIP)))
            store(target + 2 * stride, fma(c, sign, load(target + 2 * stride, STRIP)))
            store(target + 3 * stride, fma(d, sign, load(target + 3 * stride, STRIP)))


def _dense_squares(data: Array, rows: Indices, places: Indices, factors: Vector, out: Array) -> None:
    panel, width, k = out[len(out) - _PANEL :], data.shape[1], 0
    top, size = int(np.int64(0)), width + 1  # a literal 0 would be compiled for by itself
    while k < len(rows):
        sign, count = 1.0 if factors[k] > 0 else -1.0, 0
        while k < len(rows) and count < _PANEL and sign * factors[k] >= 0:
            fetch(data, rows[min(k + _AHEAD, len(rows) - 1)])
            x, own = pointer(data) + rows[k] * width, pointer(panel) + count * out.shape[1]
            root, size = np.sqrt(sign * factors[k]), max(size, places[k] + 1)
            for j in range(width):
                own[j] = root * x[j]
            for j in range(width, width + GROUPS):
                own[j] = root if j == places[k] else 0.0
            k, count = k + 1, count + 1
        _add_products(out, top, size, size, panel[:count], sign)


def _sparse_squares(data: Any, rows: Indices, places: Indices, factors: Vector, out: Array) -> None:
    starts, features, values = pointer(data[0]), pointer(data[1]), pointer(data[2])
    for k in range(len(rows)):
        first, place = starts[rows[k]], places[k]
        for i in range(first, starts[rows[k] + 1]):
            line, factor = pointer(out) + features[i] * out.shape[1], factors[k] * values[i]
            for j in range(first, i):
                line[features[j]] += factor * values[j]
            line[features[i]] += factor * values[i] / 2
            line[place] += factor
        out[place, place] += factors[k] / 2


_squares = by_layout(_dense_squares, _sparse_squares)


@uncounted
def add_squares(
    work: Work, data: Data, rows: Indices, places: Indices, factors: Vector, parts: Array
) -> None:
    """Add each sample's outer product times its factor to one of `parts`, whichever thread takes it.

    A sample has one more feature, a 1 at its place. Factors of one sign should stand together. Sparse samples
    add only half, anywhere in the matrix: its transpose is the other half.
    """
    while True:
        part = claim(work)
        if part >= len(parts):
            return
        first, last = part * len(rows) // len(parts), (part + 1) * len(rows) // len(parts)
        _squares(data, rows[first:last], places[first:last], factors[first:last], parts[part])


@uncounted
def solve_squares(squares: Array, halved: bool, factor: float, ridge: Vector, x: Vector, room: Array) -> None:
    """Replace `x` by `(factor * squares + diag(ridge))⁻¹ x`, by Cholesky's method."""
    size, stride = len(ridge), room.shape[1]
    for i in range(size):
        row, given = pointer(room) + i * stride, pointer(squares) + i * stride
        for j in range(i - i % _LANES, i):
            row[j] = 0.0
        for j in range(i, size):
            row[j] = factor * given[j]
        for j in range(i, size if halved else 0):
            row[j] += factor * squares[j, i]
        # The spare column is carried along, which is the first of the two substitutions.
        row[i], row[size], x[i] = abs(row[i]) * (1 + _DAMPING) + ridge[i], x[i], _DAMPING * abs(row[i])
    for first in range(0, size, _PANEL):
        last = min(first + _PANEL, size)
        for i in range(first, last):
            if i % 4 == 0 and i > first:
                _add_products(room, i, i + 4, size + 1, room[first:i], -1.0)
            _eliminate(room, i, size, x[i])
        if last < size:
            _add_products(room, last, size, size + 1, room[first:last], -1.0)
    for i in range(size - 1, -1, -1):
        row, rest, j = pointer(room) + i * stride, zeros(pointer(room), 64), i + 1
        while j + 8 <= size:
            rest, j = fma(load(row + j, 64), load(pointer(x) + j, 64), rest), j + 8
        left = row[size] - total(rest)
        while j < size:
            left, j = left - row[j] * x[j], j + 1
        x[i] = left / row[i]


@inlined
def _eliminate(room: Array, i: int, size: int, least: float) -> None:
    """Finish a row of the factor. Rounding can leave a pivot too small, or negative."""
    row = pointer(room) + i * room.shape[1]
    for r in range(i - i % 4, i):
        above = pointer(room) + r * room.shape[1]
        for j in range(i - i % 8, size + 1, 8):
            store(row + j, fma(load(above + j, 64), -above[i], load(row + j, 64)))
    root = np.sqrt(max(abs(row[i]), least))
    for j in range(i - i % 8, size + 1, 8):
        store(row + j, load(row + j, 64) * (1 / root))
    row[i] = root
