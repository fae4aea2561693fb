"""Loops over kernel rows that have been stored."""

from typing import Any

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.cpu.packing import TILE
from kubesvm.backends.cpu.simd import REGISTER, accumulate, fma, lanes, load, pointer, prefetch, zeros
from kubesvm.backends.cpu.team import Work, claim
from kubesvm.jit import compiled, inlined

_BYTES = 4 * REGISTER
_SPAN = 2048  # columns whose sums stay in the first-level cache while stored rows stream past
_STRETCH = 2 * TILE  # columns of a table that stay in the second-level cache while they are combined
_AHEAD = 64  # entries between a prefetch and its use


@inlined
def add_rows(table: Any, stride: int, slots: Any, weights: Any, count: int, size: int, sums: Any) -> None:
    """`sums[:size] += weights[:count] @ table[slots, :size]`, on pointers, eight rows at a time."""
    for first in range(0, count, 8):
        for at in range(0, size, lanes(zeros(table, _BYTES))):
            subtotal = zeros(table, _BYTES)
            for r in range(first, min(first + 8, count)):
                subtotal = fma(weights[r], load(table + (slots[r] * stride + at), _BYTES), subtotal)
            accumulate(sums + at, subtotal)


@compiled
def sweep_stored(work: Work, table: Array, slots: Indices, weights: Array, sums: Vector) -> None:
    """Add `weights @ table[slots]` to `sums`."""
    size = len(sums)
    span = min(_SPAN, (size // (4 * TILE) + 1) * TILE)
    while True:
        at = claim(work) * span
        if at >= size:
            return
        rows, width = pointer(table) + at, min(span, size - at)
        add_rows(
            rows, table.shape[1], pointer(slots), pointer(weights), len(slots), width, pointer(sums) + at
        )


@compiled
def combine_rows(
    work: Work, table: Array, targets: Indices, starts: Indices, slots: Indices, weights: Array, sums: Vector
) -> None:
    """Add a `Mixture` of the table's rows to `sums`, a stretch of columns at a time."""
    size = sums.shape[1]
    while True:
        at = claim(work) * _STRETCH
        if at >= size:
            return
        for f in range(len(targets)):
            some, count = (
                (pointer(slots) + starts[f], pointer(weights) + starts[f]),
                starts[f + 1] - starts[f],
            )
            out = pointer(sums) + (targets[f] * size + at)
            add_rows(pointer(table) + at, table.shape[1], *some, count, min(_STRETCH, size - at), out)


@compiled
def cut_rows(
    work: Work, wide: Array, sources: Indices, columns: Indices, table: Array, slots: Indices, start: int
) -> None:
    """`table[slots, start:] = wide[sources][:, columns]`, padded with zeros."""
    places, count = pointer(columns), len(columns)
    bulk = max(0, count - _AHEAD)
    run = True  # whether the columns follow each other
    for k in range(count):
        run &= places[k] == places[0] + k
    while True:
        first = claim(work) * 8
        if first >= len(slots):
            return
        for r in range(first, min(first + 8, len(slots))):
            source, target = (
                pointer(wide) + sources[r] * wide.shape[1],
                pointer(table) + (slots[r] * table.shape[1] + start),
            )
            following = pointer(wide) + sources[min(r + 1, len(slots) - 1)] * wide.shape[1]
            if run and count:
                source = source + places[0]
                for k in range(count):
                    target[k] = source[k]
            else:
                for k in range(bulk):
                    prefetch(source + places[k + _AHEAD])
                    target[k] = source[places[k]]
                for k in range(bulk, count):
                    prefetch(following + places[k - bulk])
                    target[k] = source[places[k]]
            for k in range(count, table.shape[1] - start):
                target[k] = 0


@compiled
def complete_block(work: Work, block: Array, fresh: Indices, known: Indices) -> None:
    """`block[fresh][:, known] = block[known][:, fresh].T`, with the padding of those rows made zero."""
    count, size = block.shape
    entries, rows = pointer(block), pointer(fresh)
    while True:
        first = claim(work) * 8
        if first >= len(fresh):
            return
        last = min(first + 8, len(fresh))
        for j in known:
            for r in range(first, last):
                entries[rows[r] * size + j] = entries[j * size + rows[r]]
        for r in range(first, last):
            for j in range(count, size):
                entries[rows[r] * size + j] = 0
