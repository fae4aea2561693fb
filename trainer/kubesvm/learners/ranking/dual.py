"""Any kernel: minimise ½ βᵀKβ − Σα over 0 ≤ α ≤ C, where a row's β is the sum of ±α over its pairs.

A round optimises the pairs among the rows that violate most, and then brings every row's score up to date.
"""

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.backends.gram import gram_of
from kubesvm.learners.ranking import pairs
from kubesvm.learners.ranking.queries import Queries, by_row, spread
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import Task
from kubesvm.solver.bench import Worker
from kubesvm.solver.checkpointing import Snapshot
from kubesvm.solver.chunks.sums import kernel_sums

_LEAST_ROWS, _MOST_ROWS = 400, 4096  # of a round
_CROWD = 10  # pairs for each of them
_WORK = 1e9  # of a round: steps times rows
_REDUCTION = 0.1  # of the gap, in a round
_NEAR = 0.3  # of the gap: how firmly a row's pairs may be held for it to be live
_ERROR, _MOST_ERROR = 0.01, 0.1  # of the gap: in one update of the scores, and in all


class Decomposition:
    """A `rounds.Method`. Its gap is the largest violation of optimality. Every rank holds every variable."""

    def __init__(self, task: Task, kernel: Kernel, queries: Queries, worker: Worker) -> None:
        self._kernel, self._rows, self._worker = kernel, queries.rows, worker
        self._firsts, self._offsets = spread(queries.starts[:-1], queries.starts), queries.below.cumsum()
        self._offsets -= queries.below
        self._roots = task.c**0.5 * queries.weights
        self._layout = self._firsts, queries.below, self._offsets, self._roots
        self._alphas, self._rounds, self._most = np.zeros(queries.pairs), 0, _LEAST_ROWS
        self.live = self.support = self.bounded = 0

    def start(self, snapshot: Snapshot | None) -> None:
        if snapshot:
            self._alphas[snapshot.base.astype(np.int64)], self._rounds = snapshot.beta, snapshot.rounds
        self._refresh()

    def snapshot(self, rounds: int) -> Snapshot:
        """It has the variables that are not zero for `beta`, and their numbers for `base`."""
        used = np.flatnonzero(self._alphas)
        nowhere, numbers = np.zeros(len(used), np.int64), used.astype(np.float64)
        return Snapshot(nowhere, self._alphas[used], numbers, np.zeros(1), rounds, "float64")

    def terms(self) -> tuple[Indices, Vector]:
        beta = pairs.coefficients(self._layout, self._alphas)
        return self._rows[beta != 0], beta[beta != 0]

    def step(self) -> None:
        worker, settings, comm = self._worker, self._worker.settings, self._worker.stock.comm
        self._rounds += 1
        rng = np.random.default_rng([settings.seed, self._rounds])
        chosen = self._choose(rng, settings.working_set or self._most)
        listed = np.empty((min(len(self._alphas), len(chosen) ** 2 // 2), 3), np.int64)
        listed = listed[: pairs.among(self._layout, self._alphas, self._scores, chosen, -self.gap, listed)]
        numbers, upper, lower = listed.T.copy()
        samples = worker.stock.rows(self._kernel, self._rows[chosen])
        before, every, self.live = self._alphas[numbers], np.arange(len(chosen)), len(listed)
        # A step costs the block's rows, so the block is large only while it has few pairs for each.
        crowd = len(listed) / len(chosen)
        self._most = min(
            _MOST_ROWS, max(_LEAST_ROWS, int(self._most * min(2, max(0.5, _CROWD / (crowd + 1)))))
        )
        worker.telemetry.lap("select")
        if comm.rank == 0:
            block = np.ascontiguousarray(gram_of(samples, self._kernel, worker.device)(every, every))
            worker.telemetry.kernel_evaluations += block.size
            worker.telemetry.lap("block")
            target = max(settings.tolerance / 2, _REDUCTION * self.gap)
            steps = int(_WORK / (len(chosen) + 100))
            state = self._roots[chosen], self._alphas, self._scores[chosen]
            pairs.descend(block, listed, *state, target, steps, int(rng.integers(2**62)))
        comm.broadcast(after := self._alphas[numbers])
        self._alphas[numbers] = after
        worker.telemetry.lap("inner")
        self._add(chosen, by_row(upper, lower, after - before, len(chosen)), _ERROR * self.gap)
        if self._error > _MOST_ERROR * max(self.gap, settings.tolerance):
            self._refresh()

    def _choose(self, rng: np.random.Generator, most: int) -> Indices:
        """Return the rows of the worst pairs, ascending. Ties fall at random, or one label could fill them.

        The pairs of a query hold each other in place, so the live rows of a small one are taken together.
        """
        live = rng.permutation(np.flatnonzero(self._wishes >= -_NEAR * self.gap))
        urgency, queries = self._wishes[live], self._firsts[live]
        sizes = np.bincount(queries)[queries]
        typical = (np.bincount(queries, np.maximum(urgency, 0) ** 2)[queries] / sizes) ** 0.5
        live = live[np.argsort(-np.where(sizes <= most // 2, typical, urgency), kind="stable")[:most]]
        rows, firsts = np.unique(np.column_stack([live, self._partners[live]]), return_index=True)
        return np.sort(rows[np.argsort(firsts)[:most]])

    def _refresh(self) -> None:
        count = len(self._rows)
        self._beta, self._scores, self._error = np.zeros(count), np.zeros(count), 0.0
        beta = pairs.coefficients(self._layout, self._alphas)
        self._add(np.arange(count), beta, _ERROR * self._worker.settings.tolerance)

    def _add(self, rows: Indices, change: Vector, allowed: float) -> None:
        rows, change = rows[change != 0], change[change != 0]
        sums, error = kernel_sums(self._worker, self._kernel, self._rows[rows], change, self._rows, allowed)
        self._beta[rows] += change
        self._scores, self._error = self._scores + sums, (self._error**2 + error**2) ** 0.5
        self._wishes, self._partners = np.full(len(sums), -np.inf), np.arange(len(sums))
        total, self.bounded = pairs.scan(
            self._layout, self._alphas, self._scores, self._wishes, self._partners
        )
        self.gap = max(0.0, float(self._wishes.max())) + 2 * self._error
        self.objective = float((self._beta * self._scores).sum()) / 2 - total
        self.support = int(np.count_nonzero(self._beta))
        self._worker.telemetry.lap("select")
