"""Cells of delimited text, as words. They begin at `starts`, and end a byte before `nexts`."""

import numpy as np

from kubesvm.arrays import Array, Indices
from kubesvm.data.eights import byte_at, eight_at, first_bytes, store_eight
from kubesvm.jit import inlined, uncounted

QUOTE, _SPACE = b'" '
_MIXER = 0x2545F4914F6CDD1D
_MASKS = (255 * np.tri(17, 16, -1, np.uint8)).view(np.int64).ravel()


def gathered(text: Array, starts: Array, nexts: Array) -> tuple[Array, Array]:
    """Return their text, with no quotes and no leading spaces, and its offsets."""
    starts, nexts = np.array(starts), np.array(nexts)
    out, offsets = np.empty(nexts.sum() - starts.sum() + 8, np.uint8), np.zeros(len(starts) + 1, np.int32)
    _gather(text, starts, nexts, out, offsets)
    return out[: offsets[-1]], offsets


def words_of(text: Array, starts: Array, nexts: Array) -> list[str]:
    """As `gathered`, for text that holds no NUL."""
    characters, offsets = gathered(text, starts, nexts)
    return np.insert(characters, offsets[1:], 0).tobytes().decode().split("\0")[:-1]


def coded(text: Array, starts: Array, nexts: Array) -> tuple[list[str], Indices]:
    """Return the words of those that differ in any byte, in the order in which they come, and each one's."""
    starts, nexts = np.array(starts), np.array(nexts)
    firsts, which = np.empty(len(starts), np.int64), np.empty(len(starts), np.int64)
    slots = np.zeros(2 << len(starts).bit_length(), np.int32)
    firsts = firsts[: _code(text, starts, nexts, slots, firsts, which)]
    return words_of(text, starts[firsts], nexts[firsts]), which


@inlined
def past_spaces(text: Array, at: int) -> int:
    while byte_at(text, at) == _SPACE:
        at += 1
    return at


@uncounted
def _gather(text: Array, starts: Array, nexts: Array, out: Array, offsets: Array) -> None:
    size = 0
    for cell in range(len(starts)):
        at, stop = past_spaces(text, np.int64(starts[cell])), nexts[cell] - 1  # type: ignore[arg-type]
        while byte_at(text, at) == QUOTE:
            at += 1
            while byte_at(text, at) != QUOTE:
                out[size], size, at = text[at], size + 1, at + 1
            at += 1
            out[size] = QUOTE
            size += byte_at(text, at) == QUOTE
        for step in range(0, stop - at, 8):
            store_eight(out, size + step, eight_at(text, at + step))
        size += stop - at
        offsets[cell + 1] = size


@inlined
def _piece(text: Array, start: int, length: int, step: int) -> int:
    return first_bytes(eight_at(text, start + step), min(length - step, 8))


@inlined
def _head(text: Array, start: int, length: int) -> tuple[int, int]:
    """Return a cell's first 16 bytes, with no branch that follows the length of a short one."""
    masks = np.uint64(2 * min(length, 16))
    return eight_at(text, start) & _MASKS[masks], eight_at(text, start + 8) & _MASKS[masks + np.uint64(1)]


@uncounted
def _code(text: Array, starts: Array, nexts: Array, slots: Array, firsts: Indices, which: Indices) -> int:
    """`slots` is a hash table of codes that count from 1. Return the number of words."""
    count = 0
    for cell in range(len(starts)):
        start, length = starts[cell], nexts[cell] - starts[cell] - 1
        one, two = _head(text, start, length)
        slot = (one * _MIXER >> 20) ^ one ^ two * _MIXER
        for step in range(16, length, 8):
            slot = (slot ^ slot >> 32 ^ _piece(text, start, length, step)) * _MIXER
        slot = (slot ^ slot >> 32) * _MIXER >> 32
        while True:
            slot = (slot + 1) & len(slots) - 1
            code = slots[np.uint64(slot)]
            if not code:
                firsts[count], count = cell, count + 1
                code = slots[slot] = count
            first = np.uint64(firsts[np.uint64(code - 1)])
            other = starts[first]
            head = _head(text, other, length)
            differs = (nexts[first] - other - 1 - length) | (one ^ head[0]) | (two ^ head[1])
            for step in range(16, length, 8):
                differs |= _piece(text, start, length, step) ^ _piece(text, other, length, step)
            if not differs:
                break
        which[cell] = code - 1
    return count
