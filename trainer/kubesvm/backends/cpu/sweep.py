"""The hot loop: sums += weights @ K[rows, columns], computed from the samples."""

from typing import Any

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.cpu.functions import EXPONENTIAL, Formula, evaluate
from kubesvm.backends.cpu.packing import GROUP, SPARSE_STRIP, TILE, Packed
from kubesvm.backends.cpu.simd import (
    REGISTER,
    STRIP,
    accumulate,
    fma,
    lanes,
    load,
    pointer,
    prefetch,
    stack_buffer,
    store,
    zeros,
)
from kubesvm.backends.cpu.team import Work, claim
from kubesvm.jit import compiled, inlined

_BATCH = 4 * GROUP  # rows whose products wait in the first-level cache, and whose terms are summed unwidened
_PRODUCTS = _BATCH * TILE
_WIDE = 2 * REGISTER
_DEPTH = 128  # features summed in a run: a longer one loses float32 digits


@inlined
def _step(row_value: Any, column_values: Any, product: Any, differences: bool) -> Any:
    if differences:
        difference = column_values - row_value
        return fma(difference, difference, product)
    return fma(row_value, column_values, product)


@inlined
def _dense_products(rows: Any, strip: Any, width: int, differences: bool, ahead: Any, out: Any) -> None:
    """Six rows against one strip of columns, in registers. A quarter of a strip is fetched from `ahead`."""
    r1, r2, r3, r4, r5 = rows + width, rows + 2 * width, rows + 3 * width, rows + 4 * width, rows + 5 * width
    for first in range(0, width, _DEPTH):
        p0 = p1 = p2 = p3 = p4 = p5 = zeros(strip, STRIP)
        for k in range(first, min(first + _DEPTH, width)):
            x = load(strip + k * lanes(p0), STRIP)
            prefetch(ahead + k * (lanes(p0) // 4))
            p0, p1 = _step(rows[k], x, p0, differences), _step(r1[k], x, p1, differences)
            p2, p3 = _step(r2[k], x, p2, differences), _step(r3[k], x, p3, differences)
            p4, p5 = _step(r4[k], x, p4, differences), _step(r5[k], x, p5, differences)
        if first:
            p0, p1 = p0 + load(out, STRIP), p1 + load(out + TILE, STRIP)
            p2, p3 = p2 + load(out + 2 * TILE, STRIP), p3 + load(out + 3 * TILE, STRIP)
            p4, p5 = p4 + load(out + 4 * TILE, STRIP), p5 + load(out + 5 * TILE, STRIP)
        store(out, p0)
        store(out + TILE, p1)
        store(out + 2 * TILE, p2)
        store(out + 3 * TILE, p3)
        store(out + 4 * TILE, p4)
        store(out + 5 * TILE, p5)


@inlined
def _apply(kind: int, formula: Formula, count: int, products: Any, rows: Any, columns: Any) -> None:
    """Turn a batch's products into kernel values, store those that have a slot, and add them to the sums."""
    row_terms, weights, slots = rows
    column_terms, table, stride, sums = columns
    for at in range(0, TILE, lanes(zeros(products, _WIDE))):
        subtotal = zeros(products, _WIDE)
        for r in range(count):
            x = fma(load(products + (r * TILE + at), _WIDE), formula.scale, load(column_terms + at, _WIDE))
            value = evaluate(kind, formula.degree, formula.offset, x + row_terms[r])
            subtotal = fma(weights[r], value, subtotal)
            if slots[r] >= 0:
                store(table + (slots[r] * stride + at), value)
        accumulate(sums + at, subtotal)


@compiled
def sweep(
    work: Work,
    formula: Formula,
    rows: Packed,
    columns: Packed,
    rare: Array,
    weights: Array,
    slots: Indices,
    table: Array,
    sums: Vector,
    span: int,
) -> None:
    """Add `weights @ K` to `sums`, and put row r of K in `table[slots[r]]` unless that slot is negative.

    K is less its offset. `rare` holds the products over rare features, or nothing. A chunk is `span` columns.
    """
    width, size, count = columns.width, len(columns.terms), rows.length
    panels, dense_rows = pointer(columns.dense), pointer(rows.dense)
    starts, places, values = (
        pointer(rows.common.starts),
        pointer(rows.common.places),
        pointer(rows.common.values),
    )
    products = stack_buffer(panels, _PRODUCTS)
    tile_lines = TILE * width // lanes(zeros(panels, 64))
    lines = min(16, tile_lines // max(1, count) + 1)
    while True:
        start = claim(work) * span
        if start >= size:
            return
        for at in range(start, min(start + span, size), TILE):
            tile = panels + at * width
            for first in range(0, count, _BATCH):
                batch = min(_BATCH, count - first)
                if len(rows.common.starts):
                    for lane in range(0, TILE, lanes(zeros(tile, SPARSE_STRIP))):
                        for r in range(first, first + batch):
                            product = zeros(tile, SPARSE_STRIP)
                            for line in range(r * lines, min((r + 1) * lines, tile_lines)):
                                prefetch(tile + (TILE * width + line * lanes(zeros(tile, 64))))
                            if rare.size:
                                product = load(pointer(rare) + (r * size + at + lane), SPARSE_STRIP)
                            for k in range(starts[r], starts[r + 1]):
                                x = load(tile + (lane * width + places[k] * lanes(product)), SPARSE_STRIP)
                                product = fma(values[k], x, product)
                            store(products + ((r - first) * TILE + lane), product)
                else:
                    for r in range(0, batch, GROUP):
                        group = dense_rows + (first + r) * width
                        for lane in range(0, TILE, lanes(zeros(tile, STRIP))):
                            strip, out = tile + lane * width, products + (r * TILE + lane)
                            ahead = strip + (TILE + r // GROUP * (lanes(zeros(tile, STRIP)) // 4)) * width
                            if formula.differences:
                                _dense_products(group, strip, width, True, ahead, out)
                            else:
                                _dense_products(group, strip, width, False, ahead, out)
                by_row = pointer(rows.terms) + first, pointer(weights) + first, pointer(slots) + first
                by_column = pointer(columns.terms) + at, pointer(table) + at, size, pointer(sums) + at
                if formula.kind == EXPONENTIAL:  # a loop of its own, with no branch on the kind
                    _apply(EXPONENTIAL, formula, batch, products, by_row, by_column)
                else:
                    _apply(formula.kind, formula, batch, products, by_row, by_column)
