"""SMO on small problems, any number in one call. A kernel row is made only when a step first needs it."""

from typing import Any

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.base import PADDING, Parts, Source, padded
from kubesvm.backends.cpu.simd import fma, load, pointer, store, zeros
from kubesvm.backends.cpu.singly import BYTES, LANES, apply_formula, compute_row, pack
from kubesvm.backends.cpu.smo import stepper
from kubesvm.backends.cpu.team import Team, Work, claim
from kubesvm.jit import compiled, inlined

_LEAST_BYTES, _MOST_BYTES = 2**20, 2**24  # of rows on each thread; fresh memory costs more than a new row
_LEAST_ROWS = 4


def solve_parts(source: Source, parts: Parts, team: Team) -> int:
    """As `Device.solve_parts`."""
    sizes = parts.starts[1:] - parts.starts[:-1]
    made, size = np.zeros(len(sizes), np.int64), padded(int(sizes.max()))
    memory = min(max(source.memory // min(team.size, len(sizes)), _LEAST_BYTES), _MOST_BYTES)
    capacity = min(size, max(_LEAST_ROWS, memory // (8 * size)))
    cycles = (len(parts.beta) - size) * (100 + size)  # a tenth of the rows, in all parts but the largest
    team.run(cycles, _solve_parts, source, parts, (-sizes).argsort(), size, capacity, made)
    return int(made.sum())


@inlined
def _row(cache: Any, variable: int, in_use: int) -> Any:
    """When the table is full, the oldest row makes way."""
    (
        (formula, looked_up, matrix, width, places, count, size, columns),
        (table, capacity, slots, owners, made),
    ) = cache
    if slots[variable] < 0:
        made[0] += made[0] % capacity == slots[in_use]
        slot = made[0] % capacity
        if owners[slot] >= 0:
            slots[owners[slot]] = -1
        slots[variable], owners[slot], made[0] = slot, variable, made[0] + 1
        sample, out = matrix + places[variable] * width, table + slot * size
        if looked_up:
            for t in range(count):
                out[t] = sample[np.uint64(places[t])]
            for t in range(count, size):
                out[t] = 0
        else:
            compute_row(formula, sample, columns, width, size, out)
    return table + slots[variable] * size


_steps = stepper(_row)


@inlined
def _diagonal(given: Any, out: Any) -> None:
    formula, looked_up, matrix, width, places, count, size, columns = given
    if looked_up:
        for t in range(count):
            out[t] = matrix[places[t] * (width + 1)]
        return
    for at in range(0, size, LANES):
        product = zeros(out, BYTES)
        for k in range(0 if formula.differences else width):
            x = load(columns + (at * width + k * LANES), BYTES)
            product = fma(x, x, product)
        store(out + at, product)
    apply_formula(formula, out, size)


@inlined
def _catch_up(cache: Any, lag: Any, count: int, size: int, out: Any) -> None:
    """`out = lag @ K`."""
    for t in range(size):
        out[t] = 0
    total = 0.0
    for variable in range(count):
        if lag[variable] != 0:
            row, total = _row(cache, variable, variable), total + lag[variable]
            for at in range(0, size, LANES):
                store(out + at, fma(load(row + at, BYTES), lag[variable], load(out + at, BYTES)))
    for t in range(count):
        out[t] += cache[0][0].offset * total


@compiled
def _solve_parts(
    work: Work, source: Source, parts: Parts, order: Indices, most: int, capacity: int, made: Indices
) -> None:
    matrix, width = pointer(source.matrix), source.matrix.shape[1]
    packed, scratch_rows = 0 if source.looked_up else width, 2 + 2 * parts.middles.shape[1]
    raw: Vector = np.empty((1 + scratch_rows + packed + capacity) * most + 8)
    room: Vector = raw[(-np.int64(raw.ctypes.data) & 63) // 8 :]
    books: Array = np.empty(most + capacity, np.int64)
    gradient, slots, owners = pointer(room), pointer(books), pointer(books) + most
    columns = gradient + (1 + scratch_rows) * most
    while True:
        chunk = claim(work)
        if chunk >= len(order):
            return
        part = order[chunk]
        first, last = parts.starts[part], parts.starts[part + 1]
        count = last - first
        if count == 0:
            continue
        size, places = (count + PADDING - 1) // PADDING * PADDING, pointer(parts.places) + first
        for t in range(len(books)):
            books[t] = -1
        pack(matrix, packed, places, count, size, columns)
        given = source.formula, source.looked_up, matrix, width, places, count, size, columns
        cache = given, (columns + packed * size, capacity, slots, owners, pointer(made) + part)
        scratch = room[most : most + scratch_rows * size].reshape(scratch_rows, size)
        sums, groups, score = pointer(parts.sums) + first, parts.groups[first:last], pointer(scratch)
        _catch_up(cache, pointer(parts.lag) + first, count, size, gradient)
        for t in range(count):
            sums[t] += gradient[t]
            gradient[t] = sums[t] + parts.linear[first + t] - parts.middles[part, groups[t]]
        _diagonal(given, score + size)
        box, limit = (parts.lower[first:last], parts.upper[first:last], groups), parts.steps[part]
        _steps(cache, gradient, parts.beta[first:last], box, parts.tolerances[part], limit, scratch)
        for t in range(count):
            sums[t] -= score[t] + gradient[t]
        made[part] *= count
