"""A committee's votes on samples."""

from itertools import pairwise

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Matrix
from kubesvm.data.narrowing import distinct, narrowed
from kubesvm.learners.trees.loops.walking import NODE, divert, prepare, walk
from kubesvm.learners.trees.threads import over_slices
from kubesvm.model.forest import LEAF, Forest

_MOST_ROWS, _FEWEST_ROWS, _MOST_VALUES = 1000, 16, 2**17  # of a block
_WORTH_THREADS = 20_000  # walks from a root to a leaf
_STEP_COST, _NODE_COST = 3, 10  # in entries that `divert` looks at


class Voting:
    """Threads may share one."""

    def __init__(self, forest: Forest, classes: int) -> None:
        # A pickle's arrays may be read-only, and those would be compiled for anew.
        features, thresholds, labels, bounds = (
            np.require(x, None, ["C", "W"]) for x in vars(forest).values()
        )
        asking, self._classes = features != LEAF, classes
        self._columns, places = distinct(np.compress(asking, features))
        self._splits = np.bincount(places)
        self._block = max(_FEWEST_ROWS, min(_MOST_ROWS, _MOST_VALUES // (len(self._columns) + 1))) | 1
        nodes, offsets, self._depths = np.empty(len(asking), NODE), np.append(places * self._block, 0), 0
        for own in (slice(*span) for span in pairwise(bounds.tolist())):
            self._depths += prepare(features[own], thresholds[own], labels[own], offsets, nodes[own])
            offsets = offsets[np.count_nonzero(asking[own]) :]
        self._trees = nodes, labels, bounds

    def values(self, samples: Matrix, threads: int) -> Array:
        """Return each class's share of the votes or, with two, the first's share less the second's."""
        rows, members = samples.shape[0], len(self._trees[2]) - 1
        votes = np.zeros((rows, self._classes), np.int32)
        count = self._count_sparse if sparse.issparse(samples) else self._count_dense
        step = -(-rows // threads) if rows * members > _WORTH_THREADS else rows
        over_slices(lambda x: count(samples if step == rows else samples[x], votes[x]), rows, step, threads)
        return (votes[:, :1] - votes[:, 1:] if self._classes == 2 else votes) / members

    def _room(self) -> tuple[Array, Array]:
        return np.zeros((len(self._columns) + 1, self._block)), np.empty((3, self._block), np.uint32)

    def _count_dense(self, samples: Array, votes: Array) -> None:
        """A feature that the samples lack is zero."""
        (block, scratch), there = self._room(), self._columns[self._columns < samples.shape[1]]
        for first in range(0, len(votes), self._block):
            own = samples[first : first + self._block]
            block[: len(there), : len(own)] = (own if len(there) == own.shape[1] else own[:, there]).T
            walk(*self._trees, block.ravel(), scratch, votes[first : first + self._block])

    def _count_sparse(self, samples: Matrix, votes: Array) -> None:
        samples, nodes, rows = narrowed(samples, self._columns), len(self._trees[0]), len(votes)
        if self._splits[samples.indices].sum() + _NODE_COST * nodes < _STEP_COST * self._depths * rows:
            lists, fates = samples.tocsc(), np.empty(np.diff(self._trees[2]).max(), np.uint32)
            columns = lists.indptr.astype(np.int64), lists.indices.astype(np.uint32), lists.data.astype(float)
            divert(*self._trees, self._block, columns, (fates, np.empty(rows, np.uint32)), votes)
            return
        (block, scratch), starts = self._room(), samples.indptr
        values, owners = block.ravel(), np.repeat(np.arange(rows) % self._block, np.diff(starts))
        for first in range(0, rows, self._block):
            entries = slice(starts[first], starts[min(rows, first + self._block)])
            places = samples.indices[entries].astype(np.int64) * self._block + owners[entries]
            values[places] = samples.data[entries]
            walk(*self._trees, values, scratch, votes[first : first + self._block])
            values[places] = 0
