"""One pass over all chunks. Chunking takes them in turn, and the cascade merges them two by two."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.model.dual import fill
from kubesvm.solver.bench import Worker
from kubesvm.solver.chunks.pieces import Piece, Pieces
from kubesvm.solver.workshop import Batch, Workshop

ROUGH = 50
"""Tolerances to which a solve is taken, where another follows."""


class FirstPass:
    """A step is one solve of chunking, or one level of the cascade."""

    def __init__(self, pieces: Pieces, worker: Worker, size: int) -> None:
        self._pieces, self._worker, dual = pieces, worker, pieces.dual
        caps = dual.upper - dual.lower
        self._chunk, count = _deal(
            dual.rows, np.bincount(dual.rows, dual.upper + dual.lower), caps, size, worker
        )
        self._cascade = worker.settings.algorithm == "cascade"
        self.steps = 1 + math.ceil(math.log2(count)) if self._cascade else count
        self._workshop = Workshop.within(worker) if self._cascade else None
        # Each chunk starts with its share of each group's sum.
        groups, sets = dual.group_count, self._chunk * dual.group_count + dual.groups
        shares = np.bincount(sets, caps, count * groups).astype(float).reshape(count, groups)
        shares *= np.bincount(dual.groups, dual.start) / np.maximum(shares.sum(axis=0), 1e-300)
        fill(beta := np.zeros(len(caps)), dual.lower, dual.upper, sets, shares.ravel())
        self.state = Piece(beta, beta.copy(), caps > 0, np.zeros(len(caps)))

    def resume(self, beta: Vector, coefficients: Vector, steps: int) -> None:
        """Of the chunks that so many steps have seen, only what the function is made of is still live."""
        unseen = (self._chunk >= steps) & (not self._cascade or steps == 0)
        live = self.state.live & (unseen | (coefficients != 0))
        self.state = Piece(beta.copy(), coefficients.copy(), live, self.state.gradient)

    def functions(self, steps: int) -> int:
        """Return how many functions the state is the sum of, after so many steps."""
        return 1 + (int(self._chunk.max()) >> steps - 1) if self._cascade else 1

    def members(self, chunk: int) -> Indices:
        return np.flatnonzero(self._chunk == chunk)

    def take(self, step: int) -> None:
        """Every rank calls this. If it is paused, nothing has changed."""
        last, pieces, live = step == self.steps - 1, self._pieces, np.flatnonzero(self.state.live)
        tolerance = pieces.tolerance * (1 if last and pieces.chunks.single_pass else ROUGH)
        if self._cascade:
            names = self._chunk[live] >> step
            sets = np.split(live[np.argsort(names, kind="stable")], np.bincount(names).cumsum()[:-1])
        else:
            sets = [live[self._chunk[live] <= step]]
        sets = [variables for variables in sets if len(variables)]

        def work(variables: Indices, worker: Worker, keys: list[int]) -> Iterator[tuple[int, Vector]]:
            beta, coefficients = self.state.beta[variables], self.state.coefficients[variables]
            if self._cascade and (coefficients != beta).any():  # what is frozen cannot undo a doubling
                coefficients /= len(np.unique(self._chunk[variables] >> step - 1))
            yield (
                keys[0],
                np.concatenate(pieces.train(worker, variables, beta, coefficients, tolerance, last)),
            )

        if self._workshop and len(sets) > 1:
            batches = [Batch([key], len(x), len(x) ** 2.0, partial(work, x)) for key, x in enumerate(sets)]
            results = self._workshop.run(f"level {step}", batches, pieces.kernel)
        else:
            results = {key: x for own in sets for key, x in work(own, self._worker, [0])}
        for key, variables in enumerate(sets):
            for whole, part in zip(self.state, results[key].reshape(len(self.state), -1), strict=True):
                whole[variables] = part


def _deal(rows: Indices, sides: Array, caps: Vector, size: int, worker: Worker) -> tuple[Indices, int]:
    """Return each variable's chunk, and their number. Each has a fair sample of the rows of each side."""
    used = np.bincount(rows, caps) > 0
    count = max(1, math.ceil(np.count_nonzero(used) / size))
    order = np.random.default_rng(worker.settings.seed).permutation(len(used))
    order = order[np.argsort(np.where(used, np.sign(sides), 2)[order], kind="stable")]
    chunks = np.empty(len(used), np.int64)
    chunks[order] = np.arange(len(used)) % count
    return chunks[rows], count
