"""The hinge with many features, where a narrow smoothing would make Newton's steps both dear and short.

This is coordinate descent on the dual. It holds only the support pairs, and each round adds a sample of
those that fall short of the margin.
"""

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.learners.ranking.differences import relax, sample_short, squared_lengths
from kubesvm.learners.ranking.linear import UNIT, Holding, inner
from kubesvm.learners.ranking.queries import by_row
from kubesvm.learners.ranking.standing import Standing
from kubesvm.solver.bench import Worker
from kubesvm.solver.checkpointing import Snapshot

_NEW = 4  # pairs for each row, in a round
_PASSES, _MOST_SWEEPS, _MOST_CYCLES = 10, 100, 3e9  # of a round; a sweep covers only the pairs that are live
_REDUCTION = 0.03  # of the worst violation, in a round


class Coordinates:
    """A `rounds.Method`. Its gap is the duality gap. A pair's key is upper row · rows + lower row."""

    def __init__(self, cost: float, holding: Holding, worker: Worker) -> None:
        self._cost, self._holding, self._worker, self._rounds = cost, holding, worker, 0
        self._size = max(1, len(holding.rows))
        self.live = self.support = self.bounded = 0

    def start(self, snapshot: Snapshot | None) -> None:
        keys, alphas, first = np.empty(0, np.int64), np.empty(0), self._holding.first
        if snapshot:
            upper, lower = np.divmod(snapshot.base.astype(np.int64), self._holding.rows_in_all)
            own = slice(*upper.searchsorted([first, first + len(self._holding.rows)]))
            keys = (upper[own] - first) * self._size + lower[own] - first
            alphas, self._rounds = snapshot.beta[own], snapshot.rounds
        self._settle(keys, alphas)

    def snapshot(self, rounds: int) -> Snapshot:
        """It has one row. `beta` holds the support pairs' variables, and `base` their keys among all rows."""
        upper, lower, alphas = self._all
        keys = (upper * self._holding.rows_in_all + lower).astype(np.float64)
        return Snapshot(0 * upper, alphas, keys, np.zeros(1), rounds, "float64")

    def terms(self) -> tuple[Indices, Vector]:
        return self._holding.terms(self._weights)

    def step(self) -> None:
        holding, standing, telemetry = self._holding, self._standing, self._worker.telemetry
        queries, self._rounds = holding.queries, self._rounds + 1
        rng = np.random.default_rng([self._worker.settings.seed, self._rounds])
        found = np.empty(_NEW * self._size + 2 * len(self._keys), np.int64)
        state = queries.starts, standing.order, standing.scores, queries.levels
        keys = np.union1d(self._keys, found[: sample_short(*state, int(rng.integers(2**31)), found)])
        alphas = np.zeros(len(keys))
        alphas[keys.searchsorted(self._keys)] = self._alphas
        telemetry.lap("select")
        self._descend(keys, alphas, rng)
        telemetry.lap("inner")
        self._settle(keys[alphas > 0], alphas[alphas > 0])
        telemetry.lap("gradient")

    def _descend(self, keys: Indices, alphas: Vector, rng: np.random.Generator) -> None:
        """Each rank's steps count as many times as ranks have pairs, so that their sum is safe to take."""
        holding, comm, design, weights = (
            self._holding,
            self._holding.comm,
            self._holding.design,
            self._weights,
        )
        upper, lower = np.divmod(keys, self._size)
        bounds = self._cost * holding.queries.weights[upper] * holding.queries.weights[lower]
        upper, lower, lengths, wishes = holding.rows[upper], holding.rows[lower], *np.empty((2, len(keys)))
        squared_lengths(design.data, upper, lower, np.zeros(design.width), lengths)
        live, pairs = np.arange(len(keys)), (upper, lower, bounds, lengths)
        self.live, busy = map(int, comm.total(np.array([len(keys), len(keys) > 0])))
        busy = max(1, busy)
        left, target = min(_PASSES * self.live, _MOST_CYCLES / 4 / design.row_cycles), 0.0
        left = comm.stack(np.array(left)).min()
        for _ in range(_MOST_SWEEPS):
            own = weights.copy()
            relax(design.data, pairs, rng.permutation(live), float(busy), alphas, own, wishes)
            weights = comm.total(own * bool(len(keys))) / busy
            worst, counts = comm.stack(np.array([wishes[live].max(initial=0), len(live)])).T
            live, left = live[wishes[live] >= -worst.max()], left - counts.sum()
            target = target or _REDUCTION * worst.max()
            if left <= 0 or worst.max() <= target:
                return

    def _settle(self, keys: Indices, alphas: Vector) -> None:
        holding, comm, count = self._holding, self._holding.comm, len(self._holding.rows)
        self._keys, self._alphas, (upper, lower) = keys, alphas, np.divmod(keys, self._size)
        self._all = [comm.concatenate(x) for x in (upper + holding.first, lower + holding.first, alphas)]
        self._weights = holding.combined(by_row(upper, lower, alphas, count))
        self._standing = Standing(holding.queries, holding.scores(self._weights), np.inf)
        loss, total = comm.total(np.array([self._standing.shortfall, alphas.sum()])).tolist()
        squares = inner(self._weights, self._weights)
        primal = squares / 2 + self._cost * loss
        self.gap, self.objective = max(0.0, primal + squares / 2 - total) / UNIT / primal, squares / 2 - total
        self.support = len(self._all[2])
