"""The hot loop: sums += weights @ K[rows, columns], computed from the samples."""

from typing import Any, NamedTuple

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.cpu.functions import evaluate
from kubesvm.backends.cpu.integers import add_pairs, add_quads, as_float
from kubesvm.backends.cpu.packing import GROUP, SPARSE_STRIP, TILE, Packed
from kubesvm.backends.cpu.simd import (
    STRIP,
    accumulate,
    converted,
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
from kubesvm.backends.formula import EXPONENTIAL, Formula
from kubesvm.jit import compiled, inlined

_BATCH = 4 * GROUP  # rows whose products wait in the first-level cache, and whose terms are summed unwidened
_PRODUCTS = _BATCH * TILE
_DEPTH = 128  # features summed in a run: a longer one loses float32 digits
_DIFFERENCES, _FLOATS, _PAIRS, _QUADS = range(4)  # ways to multiply; each gets a loop of its own


class Outputs(NamedTuple):
    """A sweep adds `weights @ K` to `sums`, where K is less the formula's offset.

    It puts row r of K in `table[slots[r]]`, unless that slot is negative.
    """

    weights: Array
    slots: Indices
    table: Array
    sums: Vector


@inlined
def _step(row_value: Any, column_values: Any, product: Any, way: int) -> Any:
    if way == _DIFFERENCES:
        difference = column_values - row_value
        return fma(difference, difference, product)
    if way == _PAIRS:
        return add_pairs(row_value, column_values, product)
    if way == _QUADS:
        return add_quads(row_value, column_values, product)
    return fma(row_value, column_values, product)


@inlined
def _dense_products(rows: Any, strip: Any, width: int, way: int, ahead: Any, out: Any) -> None:
    """Six rows against one strip of columns, in registers. A quarter of a strip is fetched from `ahead`."""
    r1, r2, r3, r4, r5 = rows + width, rows + 2 * width, rows + 3 * width, rows + 4 * width, rows + 5 * width
    end, depth = (width - 1, width) if way >= _PAIRS else (width, _DEPTH)
    for first in range(0, end, depth):
        p0 = p1 = p2 = p3 = p4 = p5 = zeros(strip, STRIP)
        for k in range(first, min(first + depth, end)):
            x = load(strip + k * lanes(p0), STRIP)
            prefetch(ahead + k * (lanes(p0) // 4))
            p0, p1 = _step(rows[k], x, p0, way), _step(r1[k], x, p1, way)
            p2, p3 = _step(r2[k], x, p2, way), _step(r3[k], x, p3, way)
            p4, p5 = _step(r4[k], x, p4, way), _step(r5[k], x, p5, way)
        if way >= _PAIRS:
            x = load(strip + end * lanes(p0), STRIP)
            p0, p1, p2 = as_float(rows[end], x, p0), as_float(r1[end], x, p1), as_float(r2[end], x, p2)
            p3, p4, p5 = as_float(r3[end], x, p3), as_float(r4[end], x, p4), as_float(r5[end], x, p5)
        elif first:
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
def _apply(
    kind: int, formula: Formula, scale: float, left: int, products: Any, rows: Any, columns: Any
) -> None:
    """Turn a batch's products into kernel values, store those that have a slot, and add them to the sums."""
    row_terms, weights, slots = rows
    column_terms, table, stride, sums = columns
    for at in range(0, TILE, lanes(zeros(products, STRIP))):
        subtotal = zeros(products, STRIP)
        for r in range(min(_BATCH, left)):
            x = fma(load(products + (r * TILE + at), STRIP), scale, load(column_terms + at, STRIP))
            value = evaluate(kind, formula.degree, formula.offset, x + row_terms[r])
            subtotal = fma(weights[r], value, subtotal)
            if slots[r] >= 0:
                store(table + (slots[r] * stride + at), value)
                if r + _BATCH < left:
                    for line in range(0, lanes(value), lanes(zeros(products, 64))):
                        prefetch(table + (slots[r + _BATCH] * stride + at + line))
        accumulate(sums + at, subtotal)


@inlined
def _finish(
    formula: Formula, products: Any, rows: Packed, first: int, columns: Packed, at: int, out: Outputs
) -> None:
    """Deal with the products of the batch of rows from `first` against the tile of columns from `at`."""
    count = rows.length - first
    by_row = pointer(rows.terms) + first, pointer(out.weights) + first, pointer(out.slots) + first
    stride, scale = out.table.shape[1], formula.scale * columns.unit
    by_column = pointer(columns.terms) + at, pointer(out.table) + at, stride, pointer(out.sums) + at
    if formula.kind == EXPONENTIAL:  # a loop of its own, with no branch on the kind
        _apply(EXPONENTIAL, formula, scale, count, products, by_row, by_column)
    else:
        _apply(formula.kind, formula, scale, count, products, by_row, by_column)


@compiled
def sweep_dense(work: Work, formula: Formula, rows: Packed, columns: Packed, out: Outputs, span: int) -> None:
    """Sweep dense rows over the columns. A chunk of work is `span` columns."""
    width, size, products = columns.width, len(out.sums), stack_buffer(pointer(out.weights), _PRODUCTS)
    across = lanes(zeros(products, STRIP))
    while True:
        start = claim(work) * span
        if start >= size:
            return
        for at in range(start, min(start + span, size), TILE):
            for first in range(0, rows.length, _BATCH):
                for r in range(0, min(_BATCH, rows.length - first), GROUP):
                    group = pointer(rows.dense) + (first + r) * width
                    for lane in range(0, TILE, across):
                        strip, place = (
                            pointer(columns.dense) + (at + lane) * width,
                            products + (r * TILE + lane),
                        )
                        ahead = strip + (TILE + r // GROUP * (across // 4)) * width
                        if formula.differences:
                            _dense_products(group, strip, width, _DIFFERENCES, ahead, place)
                        elif columns.per_word == 1:
                            _dense_products(group, strip, width, _FLOATS, ahead, place)
                        elif columns.per_word == 2:
                            _dense_products(group, strip, width, _PAIRS, ahead, place)
                        else:
                            _dense_products(group, strip, width, _QUADS, ahead, place)
                _finish(formula, products, rows, first, columns, at, out)


@inlined
def _sparse_products(entries: Any, start: int, end: int, strip: Any) -> Any:
    """One sparse row against one strip of columns."""
    places, values = entries
    product = zeros(strip, SPARSE_STRIP)
    for k in range(start, end):
        product = fma(values[k], load(strip + places[k] * lanes(product), SPARSE_STRIP), product)
    return product


@compiled
def sweep_sparse(
    work: Work, formula: Formula, rows: Packed, columns: Packed, out: Outputs, span: int, rare: Array
) -> None:
    """The same for sparse rows. `rare` holds the products over rare features, or nothing."""
    width, size, products = columns.width, len(out.sums), stack_buffer(pointer(out.weights), _PRODUCTS)
    starts, entries = pointer(rows.common.starts), (pointer(rows.common.places), pointer(rows.common.values))
    line = 64 // columns.dense.itemsize
    share = line * min(
        16, TILE * width // line // max(1, rows.length) + 1
    )  # of the next tile, fetched by a row
    while True:
        start = claim(work) * span
        if start >= size:
            return
        for at in range(start, min(start + span, size), TILE):
            tile = pointer(columns.dense) + at * width
            for first in range(0, rows.length, _BATCH):
                for lane in range(0, TILE, lanes(zeros(tile, SPARSE_STRIP))):
                    for r in range(first, min(first + _BATCH, rows.length)):
                        ahead = r * share
                        while ahead < min((r + 1) * share, TILE * width):
                            prefetch(tile + (TILE * width + ahead))
                            ahead += line
                        common = _sparse_products(entries, starts[r], starts[r + 1], tile + lane * width)
                        product = converted(common, products)
                        if rare.size:
                            product = product + load(pointer(rare) + (r * size + at + lane), SPARSE_STRIP)
                        store(products + ((r - first) * TILE + lane), product)
                _finish(formula, products, rows, first, columns, at, out)
