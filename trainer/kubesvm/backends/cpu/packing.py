"""Copy samples into the two shapes that a sweep multiplies: rows, and panels of columns."""

from typing import Any, NamedTuple

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.base import PADDING, padded
from kubesvm.backends.cpu import integers
from kubesvm.backends.cpu.memory import Recycler, aligned
from kubesvm.backends.cpu.simd import STRIP, pointer, prefetch
from kubesvm.backends.cpu.team import Team, Work, claim
from kubesvm.backends.formula import Formula
from kubesvm.backends.samples import Dense, Rows
from kubesvm.jit import compiled

TILE = PADDING
"""Columns that a sweep handles at a time. Every array by column is padded to a multiple of it."""
GROUP = 6
"""Dense rows that share a pass over a panel. Dense rows are padded to a multiple of it."""
SPARSE_STRIP = 256
"""Bytes across a panel that sparse rows multiply, or half as many of int16."""


class Lists(NamedTuple):
    """List i is `places[starts[i]:starts[i + 1]]`, with its `values`. Unused, it has no `starts`."""

    starts: Indices
    places: Array
    values: Array


class Packed(NamedTuple):
    """Samples as rows or as columns.

    Columns: `dense` is [strip][feature][lane], and `rare` lists the columns that hold each rare feature.
    Dense rows: `dense` is [row][feature]. Sparse rows: `common` and `rare` list each row's features.
    """

    length: int
    width: int
    """Features that the columns store densely."""
    dense: Array
    terms: Array
    """Each sample's term in the `Formula`."""
    common: Lists
    rare: Lists
    per_word: int = 1
    """Above 1, `dense` holds words of so many codes, and each sample's last word is an int32 to add."""
    unit: float = 1.0
    """What a product of codes is worth."""


class Packer:
    """Packs samples in one precision, for one formula."""

    def __init__(self, formula: Formula, dtype: Any, whole: bool, team: Team, memory: Recycler) -> None:
        self._team, self._memory, self._dtype = team, memory, np.dtype(dtype)
        self._formula, self._common_dtype = formula, np.int16 if whole else dtype
        self._coded = whole and integers.PER_WORD > 1
        self._nothing = np.empty(0, dtype)
        self._unused = _lists(-1, 0, dtype)

    def rows(self, rows: Rows) -> Packed:
        samples, count = rows.samples, len(rows)
        if isinstance(samples, Dense):
            return self._dense(rows, padded(count, GROUP), 1)
        entries, terms = int(samples.lengths(rows.index).sum()), self._formula.terms(rows, count, self._dtype)
        lists = _lists(count, entries, self._common_dtype), _lists(count, entries, self._dtype)
        # Distances are made from whole dot products, so every feature then goes through the lists.
        packed = Packed(
            count, 0 if self._formula.differences else samples.frequent, self._nothing, terms, *lists
        )
        _split_rows((samples.starts, samples.features, samples.values), rows.index, packed)
        return packed

    def columns(self, rows: Rows) -> Packed:
        samples, size = rows.samples, padded(len(rows))
        if isinstance(samples, Dense):
            return self._dense(rows, size, STRIP // self._dtype.itemsize)
        split = self.rows(rows)
        dense, terms = (
            aligned(size * split.width, self._common_dtype, np.zeros),
            self._formula.terms(rows, size, self._dtype),
        )
        rare_features, rare = samples.width - split.width, self._unused
        if rare_features > 1 or self._formula.differences:  # the last feature is in no row
            rare = _lists(rare_features, split.rare.starts[-1], self._dtype)
        packed = Packed(len(rows), split.width, dense, terms, self._unused, rare)
        _transpose(split, SPARSE_STRIP // self._dtype.itemsize, packed)
        return packed

    def _dense(self, rows: Rows, size: int, lanes: int) -> Packed:
        samples = rows.samples
        assert isinstance(samples, Dense)
        if self._coded:
            return self._words(rows, samples, size, lanes)
        width = len(samples.centre)
        arrays = self._memory.take(size * width, self._dtype), self._formula.terms(rows, size, self._dtype)
        packed = Packed(len(rows), width, *arrays, self._unused, self._unused)
        source = samples.matrix, samples.centre, rows.index
        self._team.run(2 * size * width, _pack_dense, *source, lanes, packed)
        return packed

    def _words(self, rows: Rows, samples: Dense, size: int, lanes: int) -> Packed:
        assert samples.lattice
        centre, unit, per_word = samples.lattice.centre, samples.lattice.step**2, integers.PER_WORD
        width, terms = len(centre) // per_word + 1, np.full(size, self._formula.constant, self._dtype)
        words = self._memory.take(size * width, self._dtype)
        packed = Packed(len(rows), width, words, terms, self._unused, self._unused, per_word, unit)
        source = samples.codes, centre, rows.index, lanes, self._formula.norm_weight * unit
        self._team.run(4 * size * width, _pack_words, *source, per_word, words.view(np.int32), terms)
        return packed


def _lists(count: int, entries: int, dtype: Any) -> Lists:
    return Lists(np.zeros(count + 1, np.int64), np.empty(entries, np.int32), np.empty(entries, dtype))


@compiled
def _pack_dense(work: Work, matrix: Array, centre: Vector, index: Indices, lanes: int, out: Packed) -> None:
    """Write [strip][feature][lane]. Padding is zeros."""
    width, size, shift = out.width, len(out.terms), pointer(centre)
    while True:
        first = claim(work) * TILE
        if first >= size:
            return
        run = width if lanes == 1 else 32  # a stretch of features whose part of the strip stays cached
        for start in range(0, width, max(1, run)):
            for i in range(first, min(first + TILE, size)):
                source = pointer(matrix) + index[min(i, len(index) - 1)] * width
                target = pointer(out.dense) + ((i & -lanes) * width + (i & (lanes - 1)))
                if i >= len(index):
                    for k in range(start, min(start + run, width)):
                        target[k * lanes] = 0
                    continue
                for k in range(start, min(start + run, width)):
                    target[k * lanes] = source[k] - shift[k]


@compiled
def _pack_words(
    work: Work,
    codes: Array,
    centre: Array,
    index: Indices,
    lanes: int,
    norm_weight: float,
    per_word: int,
    words: Array,
    terms: Array,
) -> None:
    """As `_pack_dense`. With the two last words, the product of codes s and t is (s − centre)·(t − centre).

    Four to a word, one side must be unsigned, so rows hold s + 128.
    """
    count, size, middle = len(centre), len(terms), pointer(centre)
    width, bias = count // per_word + 1, 128 * (per_word == 4)
    flip, whole = np.int32(-0x7F7F7F80 * (lanes == 1)), codes.view(np.int32)
    while True:
        first = claim(work) * TILE
        if first >= size:
            return
        for i in range(first, min(first + TILE, size)):
            row = index[min(i, len(index) - 1)]
            source, quads = pointer(codes) + row * count, pointer(whole) + row * (count // 4)
            target = pointer(words) + ((i & -lanes) * width + (i & (lanes - 1)))
            norm = across = total = np.int32(0)
            for k in range(count):
                moved = np.int32(source[k] - middle[k])
                norm, across = np.int32(norm + moved * moved), np.int32(across + moved * middle[k])
                total = np.int32(total + source[k] * (middle[k] + bias))
            if per_word == 4:
                for k in range(width - 1):
                    target[k * lanes] = quads[k] ^ flip
            else:
                for k in range(width - 1):
                    target[k * lanes] = source[2 * k] & 0xFFFF | source[2 * k + 1] << 16
            target[(width - 1) * lanes] = -across if lanes == 1 else -total
            terms[i] += norm_weight * norm


@compiled
def _split_rows(csr: tuple[Indices, Array, Vector], index: Indices, out: Packed) -> None:
    starts, features, values = pointer(csr[0]), pointer(csr[1]), pointer(csr[2])
    common_places, common_values = pointer(out.common.places), pointer(out.common.values)
    rare_places, rare_values = pointer(out.rare.places), pointer(out.rare.values)
    common, rare, width = 0, 0, out.width
    for i in range(len(index)):
        prefetch(starts + index[min(i + 16, len(index) - 1)])
        ahead = starts[index[min(i + 8, len(index) - 1)]]
        for line in range(3):
            prefetch(features + (ahead + 16 * line))
            prefetch(values + (ahead + 8 * line))
        first, last, highest = starts[index[i]], starts[index[i] + 1], -1
        for k in range(first, last):
            highest = max(highest, features[k])
        if highest < width:  # a plain copy, which is vectorised
            for k in range(last - first):
                common_places[common + k], common_values[common + k] = features[first + k], values[first + k]
            common, first = common + last - first, last
        for k in range(first, last):
            feature, value = features[k], values[k]
            # Write to both lists and keep one: which it is cannot be predicted.
            common_places[common], common_values[common] = feature, value
            rare_places[rare], rare_values[rare] = feature - width, value
            common += feature < width
            rare += feature >= width
        out.common.starts[i + 1], out.rare.starts[i + 1] = common, rare


@compiled
def _transpose(rows: Packed, lanes: int, out: Packed) -> None:
    """Turn split rows into columns. `out.dense` and `out.rare.starts` arrive as zeros."""
    starts, places, values = (
        pointer(rows.common.starts),
        pointer(rows.common.places),
        pointer(rows.common.values),
    )
    for i in range(rows.length):
        target = pointer(out.dense) + ((i & -lanes) * out.width + (i & (lanes - 1)))
        for k in range(starts[i], starts[i + 1]):
            target[places[k] * lanes] = values[k]
    if len(out.rare.starts) == 0:
        return
    starts, places, values = pointer(rows.rare.starts), pointer(rows.rare.places), pointer(rows.rare.values)
    ends, columns, entries = pointer(out.rare.starts), pointer(out.rare.places), pointer(out.rare.values)
    for k in range(starts[rows.length]):
        ends[places[k]] += 1
    for feature in range(1, len(out.rare.starts)):
        ends[feature] += ends[feature - 1]
    for i in range(rows.length - 1, -1, -1):  # filling each list from its end leaves `ends` at its start
        for k in range(starts[i], starts[i + 1]):
            at = ends[places[k]] - 1
            ends[places[k]], columns[at], entries[at] = at, i, values[k]
