"""Loops over kernel rows that have been stored."""

from typing import Any

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.cpu.packing import TILE
from kubesvm.backends.cpu.simd import REGISTER, accumulate, fma, lanes, load, pointer, prefetch, zeros
from kubesvm.backends.cpu.team import Work, claim
from kubesvm.jit import compiled, inlined

_BYTES = 4 * REGISTER
_SPAN = 2048  # columns whose sums stay in the first-level cache while stored rows stream past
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
        add_rows(rows, size, pointer(slots), pointer(weights), len(slots), width, pointer(sums) + at)


@compiled
def cut_rows(
    work: Work, wide: Array, sources: Indices, columns: Indices, table: Array, slots: Indices
) -> None:
    """`table[slots] = wide[sources][:, columns]`, padded with zeros."""
    places, count = pointer(columns), len(columns)
    bulk = max(0, count - _AHEAD)
    while True:
        first = claim(work) * 8
        if first >= len(slots):
            return
        for r in range(first, min(first + 8, len(slots))):
            source, target = (
                pointer(wide) + sources[r] * wide.shape[1],
                pointer(table) + slots[r] * table.shape[1],
            )
            following = pointer(wide) + sources[min(r + 1, len(slots) - 1)] * wide.shape[1]
            for k in range(bulk):
                prefetch(source + places[k + _AHEAD])
                target[k] = source[places[k]]
            for k in range(bulk, count):
                prefetch(following + places[k - bulk])
                target[k] = source[places[k]]
            for k in range(count, table.shape[1]):
                target[k] = 0


@compiled
def complete_block(work: Work, block: Array, missing: Indices, among: Array) -> None:
    """Fill a symmetric block's `missing` rows from its other rows, and from `among`, their own block."""
    count, size = block.shape
    entries, lost = pointer(block), pointer(missing)
    while True:
        first = claim(work) * 8
        if first >= len(missing):
            return
        last, passed = min(first + 8, len(missing)), 0
        for j in range(size):
            if passed < len(missing) and j == lost[passed]:
                for r in range(first, last):
                    entries[lost[r] * size + j] = among[r, passed]
                passed += 1
            else:
                for r in range(first, last):
                    entries[lost[r] * size + j] = entries[j * size + lost[r]] if j < count else 0
