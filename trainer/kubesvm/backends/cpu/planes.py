"""Each example's cutting planes, as one record in an array of floats.

A record has its numbers of planes and of cells; the cells; the planes' fields, one field after another;
their Gram matrix; and each plane's factor on each cell. The true output is a plane like any other, with no
factors and no loss, so an example's multipliers always add up to its cost.
"""

from typing import Any, NamedTuple

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.cpu.cells import BYTES, LANES, Frame, cell_add, cell_dot, clear
from kubesvm.backends.cpu.rowwise import Data
from kubesvm.backends.cpu.simd import fma, load, pointer, total, zeros
from kubesvm.backends.cpu.team import Work, claim
from kubesvm.jit import compiled, inlined

FIELDS = 4
ALPHA, BEFORE, LOSS, IDLE = range(FIELDS)
"""A plane's multiplier, what that was at the last push, its loss, and the rounds that it has gone unused."""
_PATIENCE = 3  # rounds
_RUN = 64  # examples


class Records(NamedTuple):
    starts: Indices
    values: Vector


class Cuts(NamedTuple):
    """A plane for each example, as lists in which a cell may come twice."""

    starts: Indices
    cells: Indices
    factors: Vector
    losses: Vector


def record_size(planes: Array, cells: Array) -> Array:
    return np.asarray(2 + cells + planes * (FIELDS + planes + cells))


@inlined
def opened(record: Any) -> tuple[int, int, Any, Any, Any, Any]:
    """Return a record's two numbers, and pointers to its four parts."""
    planes, count = int(record[0]), int(record[1])
    fields = record + (2 + count)
    return planes, count, record + 2, fields, fields + FIELDS * planes, fields + (FIELDS + planes) * planes


@inlined
def inner(first: Any, second: Any, count: int) -> float:
    whole, product = count - count % LANES, 0.0
    if whole:
        sums = zeros(first, BYTES)
        for k in range(0, whole, LANES):
            sums = fma(load(first + k, BYTES), load(second + k, BYTES), sums)
        product = total(sums)
    for k in range(whole, count):
        product += first[k] * second[k]
    return product


@compiled
def merge(
    work: Work, data: Data, frame: Frame, norms: Vector, cuts: Cuts, old: Records, new: Records, room: Indices
) -> None:
    """Copy each record without its idle planes, and with its cut unless it has that already.

    `room` has the most planes and cells of a new record, the features, and the cells that there could be.
    """
    kept, sources, places = (
        np.empty(room[0], np.int64),
        np.empty(room[1], np.int64),
        np.zeros(room[3], np.int32),
    )
    listed, vector = np.empty((3, room[1])), np.zeros(room[2])
    cells, cut, products = pointer(listed), pointer(listed) + room[1], pointer(listed) + 2 * room[1]
    while True:
        run = _RUN * claim(work)
        if run >= len(cuts.losses):
            break
        for i in range(run, min(run + _RUN, len(cuts.losses))):
            planes, count, own, fields, gram, factors = opened(pointer(old.values) + old.starts[i])
            for c in range(count):
                cells[c], cut[c], places[int(own[c])] = own[c], 0, c + 1
            known = count
            for k in range(cuts.starts[i], cuts.starts[i + 1]):
                cell = cuts.cells[k]
                if not places[cell]:
                    cells[known], cut[known], places[cell], known = cell, 0, known + 1, known + 1
                cut[places[cell] - 1] += cuts.factors[k]
            staying, fresh = 0, True
            for p in range(planes):
                same = known == count and fields[LOSS * planes + p] == cuts.losses[i]
                for c in range(count if same else 0):
                    if factors[p * count + c] != cut[c]:
                        same = False
                        break
                used = same or fields[ALPHA * planes + p] > 0 or fields[BEFORE * planes + p] > 0
                fields[IDLE * planes + p] = idle = 0.0 if used else fields[IDLE * planes + p] + 1
                kept[staying], staying, fresh = p, staying + (idle < _PATIENCE), fresh and not same
            needed = 0
            for c in range(known):
                places[int(cells[c])], used = 0, cut[c] != 0
                for p in range(staying if c < count else 0):
                    if used or factors[kept[p] * count + c]:
                        used = True
                        break
                cells[needed], cut[needed], sources[needed], needed = cells[c], cut[c], c, needed + used

            record = pointer(new.values) + new.starts[i]
            record[0], record[1] = staying + fresh, needed
            size, _, to_cells, to_fields, to_gram, to_factors = opened(record)
            for c in range(needed):
                to_cells[c] = cells[c]
            for p in range(staying):
                for field in range(FIELDS):
                    to_fields[field * size + p] = fields[field * planes + kept[p]]
                for q in range(staying):
                    to_gram[p * size + q] = gram[kept[p] * planes + kept[q]]
                for c in range(needed):
                    to_factors[p * needed + c] = (
                        factors[kept[p] * count + sources[c]] if sources[c] < count else 0
                    )
            if not fresh:
                continue
            for field in range(FIELDS):
                to_fields[field * size + staying] = cuts.losses[i] if field == LOSS else 0
            for c in range(needed):
                to_factors[staying * needed + c] = cut[c]
            _multiply(data, frame, i, norms, cells, cut, needed, pointer(vector), products)
            for p in range(size):
                product = inner(to_factors + p * needed, products, needed)
                to_gram[p * size + staying] = to_gram[staying * size + p] = product
    listed[0, 0] = vector[0]  # which keeps them alive


@inlined
def _multiply(
    data: Data, frame: Frame, i: int, norms: Vector, cells: Any, cut: Any, count: int, vector: Any, out: Any
) -> None:
    """Give each cell's product with a cut. `vector` is all zeros, and takes one class at a time."""
    first, plain = frame.firsts[i], frame.plain
    alone = frame.firsts[i + 1] == first + 1
    for c in range(count):
        out[c] = cut[c] if cells[c] < plain else cut[c] * norms[first] if alone else 0.0
    for lead in range(0 if alone else count):
        if cells[lead] < plain or cut[lead] == 0 or out[lead] != 0:
            continue
        for step in range(3):
            for c in range(count):
                cell = int(cells[c]) - plain
                if cell < 0 or (cell ^ (int(cells[lead]) - plain)) & ((1 << frame.bits) - 1):
                    continue
                row = first + (cell >> frame.bits)
                if step == 1:
                    out[c] = cell_dot(data, row, vector, 0, 1) or 1e-300  # zero would mean "not done"
                elif cut[c] and step == 0:
                    cell_add(data, row, vector, 0, 1, cut[c])
                elif cut[c]:
                    clear(data, row, vector)
