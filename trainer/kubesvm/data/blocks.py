"""Cutting text into blocks of whole lines, and dealing them to readers who need not talk to agree.

A block is a range of bytes with each end moved forward, past the next line ending.
"""

import codecs
from collections.abc import Iterator

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.data import svmlight
from kubesvm.data.content import Content

BLOCKS_EACH = 256
"""The blocks that a round deals to the average reader. Its share is met to within one run of them."""

_FEWEST_EACH = 32
"""Data in many parts has fewer blocks in each, since a block has a cost however small it is."""

_FIRST_ROUND = 16
"""The most of a stream that the first round covers, in full blocks. It is read ahead, to learn its size."""

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""2⁶⁴ over the golden ratio. Its successive multiples fall evenly, and follow no period of the data."""


def deal(count: int, shares: Vector, rank: int) -> Indices:
    """Return which of `count` items are this reader's: its share to within one, spread over all of them."""
    order = np.argsort(np.arange(count, dtype=np.uint64) * _GOLDEN)
    start, stop = np.rint(count * np.append(0, np.cumsum(shares))[rank : rank + 2]).astype(np.int64)
    return np.sort(order[start:stop])


def deal_stream(start: int, count: int, shares: Vector, rank: int) -> Indices:
    """As `deal`, for the `count` items that follow the first `start` of an unknown number."""
    if len(shares) == 1:
        return np.arange(count)
    points = np.arange(start, start + count, dtype=np.uint64) * _GOLDEN >> np.uint64(32)
    owners = np.searchsorted(np.rint(np.cumsum(shares) / np.sum(shares) * 2**32), points, side="right")
    return np.flatnonzero(owners == rank)


def own_ranges(content: Content, shares: Vector, rank: int, parts: int = 1) -> Iterator[tuple[int, int]]:
    """Yield the start and stop of this reader's ranges, in order.

    One round of dealing covers a file, unless that would make its blocks too large. Where the size is
    unknown, each round covers as much as all before it.
    """
    count = max(BLOCKS_EACH // parts, min(BLOCKS_EACH, _FEWEST_EACH)) * len(shares)
    runs = deal(count // content.run, shares, rank).tolist()
    own = [run * content.run + step for run in runs for step in range(content.run)]
    if len(shares) == 1:
        known = count * svmlight.BLOCK  # nothing is gained from smaller blocks
    else:
        known = content.size or len(content.read(0, _FIRST_ROUND * svmlight.BLOCK))
    offset = 0
    while own:
        length = min(svmlight.BLOCK, max(known, offset) // count + 1)
        for block in own:
            start = offset + block * length
            if not content.advance(start):
                return
            yield start, start + length
        offset += count * length


def block_text(content: Content, start: int, stop: int) -> bytes:
    """Return the lines of a range. A line that is too long is cut off, somewhere beyond the limit."""
    first = _line_end(content, start, stop) if start else 0
    if first is None:
        return b""
    limit = stop + svmlight.MAX_LINE + len(codecs.BOM_UTF8) + 1
    text = content.read(first, _line_end(content, stop, limit) or limit)
    return text if start else text.removeprefix(codecs.BOM_UTF8)


def _line_end(content: Content, start: int, stop: int) -> int | None:
    """Return the offset that follows the first LF, CRLF or lone CR in the range, if it has one."""
    step = 256
    while start < stop:
        step = min(2 * step, stop - start)
        window = content.read(start, start + step + 1)
        endings = [at for at in (window.find(b"\n", 0, step), window.find(b"\r", 0, step)) if at >= 0]
        if endings:
            at = min(endings)
            return start + at + (2 if window.startswith(b"\r\n", at) else 1)
        if len(window) <= step:
            break
        start += step
    return None
