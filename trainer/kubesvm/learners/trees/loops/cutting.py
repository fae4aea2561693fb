"""The cuts between a feature's bins, and each value's bin. Values come as one column after another."""

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.jit import inlined, uncounted
from kubesvm.learners.trees.loops.state import BINS


@uncounted
def find_cuts(
    values: Vector, starts: Indices, rows: int, runs: Indices, cuts: Vector, counts: Indices
) -> int:
    """Write each sorted column's cuts and their number, and return how many there are in all.

    A column that has fewer than `rows` values has a zero, which stands for the rest too. Bins are as small as
    they can be, so a common value has one to itself.
    """
    total = 0
    for column in range(len(counts)):
        own, distinct = values[starts[column] : starts[column + 1]], 0
        for i in range(len(own)):
            if i == 0 or own[i] != own[distinct - 1]:
                own[distinct], runs[distinct] = own[i], rows - len(own) if own[i] == 0 else 0
                distinct += 1
            runs[distinct - 1] += 1
        low, high = 0, 0 if distinct <= BINS else 2 * rows // (BINS - 1) + 1
        while low < high:
            room = (low + high) // 2
            fits = _pack(own[:distinct], runs, room, cuts[total:]) < BINS
            low, high = (low, room) if fits else (room + 1, high)
        counts[column] = _pack(own[:distinct], runs, high, cuts[total:])
        total += counts[column]
    return total


@inlined
def _pack(values: Vector, runs: Indices, room: int, cuts: Vector) -> int:
    count, held = 0, 0
    for i in range(len(values)):
        if held and held + runs[i] > room:
            middle = values[i - 1] / 2 + values[i] / 2
            cuts[count] = middle if values[i - 1] <= middle < values[i] else values[i - 1]
            count, held = count + 1, 0
        held += runs[i]
    return count


@uncounted
def encode(values: Vector, starts: Indices, cuts: Vector, cut_starts: Indices, out: Array) -> None:
    """Write how many of its column's cuts lie below each value. Every column has a cut."""
    for column in range(len(starts) - 1):
        own = cuts[cut_starts[column] : cut_starts[column + 1]]
        given, codes = values[starts[column] : starts[column + 1]], out[starts[column] : starts[column + 1]]
        for i in range(len(given)):
            codes[i] = 0
        span = len(own)
        while span > 1:  # one step of every search at a time, so that none waits for the one before
            half = span >> 1
            for i in range(len(given)):
                codes[i] += half * (own[np.uint64(codes[i] + half - 1)] < given[i])
            span -= half
        for i in range(len(given)):
            codes[i] += own[codes[i]] < given[i]
