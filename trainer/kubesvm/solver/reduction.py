"""Kernel expansions with fewer vectors, in memory that does not grow with their number."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Indices, Matrix, Vector
from kubesvm.backends.gram import Gram
from kubesvm.backends.products import Multiply
from kubesvm.model.trained import Terms, class_pairs
from kubesvm.solver.pursuit import Goal, Pursuit

AT_ONCE = 4096
"""The most vectors that are refitted together. With `_MOST_PROBES`, their tables take 640 MiB."""
_FEWEST_PROBES, _MOST_PROBES = 4096, 16_384
_PROBES_EACH = 5  # for each vector that is kept
_OF_EACH_CLASS = 8  # probes, however rare it is
_TILE, _SURVEY = 1024, 128


class Reduced(NamedTuple):
    terms: Terms
    constants: Vector
    """To add to each function."""


def reduce_to(count: int, gram: Gram, weights: Array, seed: int) -> tuple[Indices, Array]:
    """Return at most `count` vectors, ascending, and weights on them that match up to a constant.

    `weights` has a row for each function, and a column for each vector.
    """
    terms = Reducer(gram, sparse.csr_array(weights), count, seed).at(count).terms
    kept = np.unique(terms.vectors)
    return kept, terms.matrix(*weights.shape)[:, kept].toarray()


class Reducer:
    """Reduces the functions in the rows of a sparse matrix, to any count up to `most`.

    With `owners`, each vector's class, the functions are the pairs of classes, and use only their own
    classes' vectors. Counts up to `AT_ONCE` share their work.
    """

    def __init__(
        self,
        gram: Gram,
        weights: Matrix,
        most: int,
        seed: int,
        owners: Indices | None = None,
        multiply: Multiply = np.matmul,
    ) -> None:
        self._gram, self._weights, self._most, self._seed = gram, weights, min(most, AT_ONCE), seed
        self._sizes, self._multiply = abs(weights).sum(axis=0), multiply
        self._live, self._owners = np.flatnonzero(self._sizes), owners
        self._shared: tuple[Pursuit, Indices, list[Indices]] | None = None

    def at(self, count: int) -> Reduced:
        functions = self._weights.shape[0]
        if count >= len(self._live):
            return Reduced(_terms(self._weights), np.zeros(functions))
        if count > AT_ONCE:
            # Two parts can be worse than one refit of fewer vectors.
            rivals = [self._largest] if count < 2 * AT_ONCE else []
            self._shared = None
            found = self._in_parts(count)
            return min([found, *rivals], key=self._error) if rivals else found
        rng = np.random.default_rng(self._seed)
        if self._shared is None:
            probes = self._draw(self._live, max(_FEWEST_PROBES, _PROBES_EACH * self._most), rng)
            self._shared = self._start(self._weights, probes, probes, self._most, self._live[:0], rng)
        return self._finish(*self._shared, count)

    @cached_property
    def _largest(self) -> Reduced:
        return self.at(AT_ONCE)

    def _left_over(self, terms: Terms) -> list[tuple[Indices, Goal]]:
        """Return what `terms` lack of the functions, at a fair sample of the vectors."""
        probes = self._draw(self._live, _FEWEST_PROBES, np.random.default_rng([self._seed, 1]))
        return self._goals(self._weights - terms.matrix(*self._weights.shape), probes)

    def _error(self, reduced: Reduced) -> float:
        return sum(float(goal.values.var(axis=1).sum()) for _, goal in self._left_over(reduced.terms))

    def _in_parts(self, count: int) -> Reduced:
        """Reduce one neighbourhood after another. Each also makes up for the error of those before it."""
        rng = np.random.default_rng(self._seed)
        parts = _neighbourhoods(self._gram, self._live, -(-count // AT_ONCE), rng)
        kept = owed = sparse.csr_array(self._weights.shape)
        for number, part in enumerate(parts):
            held = np.unique(kept.indices)
            share = min(AT_ONCE, (count - len(held)) // (len(parts) - number))
            inside = np.zeros(len(self._sizes))
            inside[part] = 1
            owed = owed + self._weights @ sparse.diags_array(inside)
            own = self._draw(part, 3 * share, rng)
            probes = np.union1d(own, self._draw(self._live, share, rng))
            terms = self._finish(*self._start(owed, probes, own, share, held, rng), share).terms
            found = terms.matrix(*kept.shape)
            kept, owed = kept + found, owed - found
        constants = np.zeros(kept.shape[0])
        for functions, goal in self._left_over(_terms(kept)):
            constants[functions] = goal.values.mean(axis=1)
        return Reduced(_terms(kept), constants)

    def _start(
        self,
        weights: Matrix,
        probes: Indices,
        own: Indices,
        most: int,
        held: Indices,
        rng: np.random.Generator,
    ) -> tuple[Pursuit, Indices, list[Indices]]:
        """Begin to choose among `own`, with the heaviest vector of each class that has none in `held`."""
        goals, eligible = self._goals(weights, probes), np.isin(probes, own)
        pursuit = Pursuit(
            self._gram, probes, eligible, [goal for _, goal in goals], most, rng, self._multiply
        )
        if (owners := self._owners) is not None:
            places = np.flatnonzero(eligible & ~np.isin(owners[probes], owners[held]))
            places = places[np.argsort(-self._sizes[probes[places]], kind="stable")]
            firsts = np.sort(places[np.unique(owners[probes[places]], return_index=True)[1]])
            if len(firsts):
                pursuit.take(firsts, min(most, len(firsts)))
        return pursuit, probes, [functions for functions, _ in goals]

    def _finish(self, pursuit: Pursuit, probes: Indices, served: list[Indices], count: int) -> Reduced:
        pursuit.grow(count)
        constants, parts = np.zeros(self._weights.shape[0]), []
        for functions, (places, weights, levels) in zip(served, pursuit.solutions(count), strict=True):
            constants[functions] = levels
            parts.append(
                (functions.repeat(len(places)), np.tile(probes[places], len(functions)), weights.ravel())
            )
        return Reduced(Terms(*map(np.concatenate, zip(*parts, strict=True))), constants)

    def _goals(self, weights: Matrix, probes: Indices) -> list[tuple[Indices, Goal]]:
        count = weights.shape[0]
        if self._owners is None:
            groups = [(slice(0, count), np.arange(len(probes)))]
        else:
            owners, pairs = self._owners[probes], class_pairs(int(np.sqrt(2 * count)) + 1)
            groups = [
                (slice(pair, pair + 1), np.flatnonzero((owners == first) | (owners == second)))
                for pair, (first, second) in enumerate(zip(*pairs, strict=True))
            ]
        return [
            (
                np.arange(rows.start, rows.stop),
                Goal(members, _values(self._gram, weights[rows], probes[members])),
            )
            for rows, members in groups
            if len(members)
        ]

    def _draw(self, vectors: Indices, count: int, rng: np.random.Generator) -> Indices:
        """Return some at random, ascending, with a few of every class."""
        shuffled = rng.permutation(vectors)
        if self._owners is not None:
            order = np.argsort(owners := self._owners[shuffled], kind="stable")
            later = np.empty(len(order), bool)
            later[order] = np.arange(len(order)) - owners[order].searchsorted(owners[order]) >= _OF_EACH_CLASS
            shuffled = shuffled[np.argsort(later, kind="stable")]
        return np.sort(shuffled[: min(count, _MOST_PROBES)])


def _terms(weights: Matrix) -> Terms:
    entries = weights.tocoo()
    return Terms(entries.row.astype(np.int64), entries.col.astype(np.int64), entries.data)


def _values(gram: Gram, weights: Matrix, probes: Indices) -> Array:
    """Return each function's values at the probes, a tile of the kernel matrix at a time."""
    used, places = np.unique(weights.indices, return_inverse=True)
    dense = sparse.csr_array((weights.data, places, weights.indptr), (weights.shape[0], len(used))).toarray()
    values, used = np.zeros((len(dense), len(probes))), used.astype(np.int64)
    for first in range(0, len(used), _TILE):
        down = slice(first, first + _TILE)
        for start in range(0, len(probes), _TILE):
            across = slice(start, start + _TILE)
            values[:, across] += dense[:, down] @ gram(used[down], probes[across])
    return values


def _neighbourhoods(gram: Gram, vectors: Indices, count: int, rng: np.random.Generator) -> list[Indices]:
    """Cut vectors into equal parts, each cut across the principal axis of their images under the kernel."""
    if count == 1:
        return [vectors]
    some = rng.permutation(vectors)[:_SURVEY]
    block = gram(some, some)
    block = block - block.mean(axis=0)
    axis = np.linalg.eigh(block - block.mean(axis=1, keepdims=True))[1][:, -1]
    along = _values(gram, sparse.csr_array((axis, some, [0, len(some)])), vectors)[0]
    ordered, half = vectors[np.argsort(along, kind="stable")], count // 2
    low, high = np.split(ordered, [len(vectors) * half // count])
    return _neighbourhoods(gram, low, half, rng) + _neighbourhoods(gram, high, count - half, rng)
