"""A committee's votes on samples."""

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Matrix
from kubesvm.learners.trees.columns import narrowed
from kubesvm.learners.trees.loops.walking import NODE, count_votes
from kubesvm.learners.trees.threads import over_slices
from kubesvm.model.forest import LEAF, Forest

_BLOCK, _MOST_ROWS, _MOST_VALUES = 256, 4096, 2**20
_WORTH_THREADS = 20_000  # walks from a root to a leaf


class Voting:
    """Threads may share one."""

    def __init__(self, forest: Forest, classes: int) -> None:
        asking, self._bounds, self._classes = forest.features != LEAF, forest.bounds.copy(), classes
        asked = forest.features[asking]
        if asked.max(initial=0) < len(asked):
            used = np.bincount(asked) > 0
            self._columns, places = np.flatnonzero(used), (used.cumsum() - 1)[asked]
        else:
            self._columns, places = np.unique(asked.astype(np.int64), return_inverse=True)
        self._nodes = nodes = np.empty(len(asking), NODE)
        nodes["threshold"], nodes["feature"], nodes["target"] = forest.thresholds, LEAF, forest.targets
        nodes["feature"][asking] = places

    def values(self, samples: Matrix, threads: int) -> Array:
        """Return each class's share of the votes or, with two, the first's share less the second's."""
        rows, members = samples.shape[0], len(self._bounds) - 1
        votes, threads = (
            np.zeros((rows, self._classes), np.int32),
            threads if rows * members > _WORTH_THREADS else 1,
        )

        def walk(part: slice) -> None:
            scratch = np.empty(_BLOCK, np.uint32), np.empty(2 * _BLOCK, np.uint32)
            count_votes(self._nodes, self._bounds, self._asked(samples[part]).ravel(), *scratch, votes[part])

        step = min(_MOST_ROWS, _MOST_VALUES // (len(self._columns) + 1), -(-rows // threads))
        over_slices(walk, rows, max(1, step), threads)
        return (votes[:, :1] - votes[:, 1:] if self._classes == 2 else votes) / members

    def _asked(self, samples: Matrix) -> Array:
        """A feature that the samples lack is zero."""
        if sparse.issparse(samples):
            return np.asarray(narrowed(samples, self._columns).astype(np.float64).toarray())
        there = self._columns[self._columns < samples.shape[1]]
        asked = np.zeros((len(samples), len(self._columns)))
        asked[:, : len(there)] = samples if len(there) == samples.shape[1] else samples.take(there, axis=1)
        return asked
