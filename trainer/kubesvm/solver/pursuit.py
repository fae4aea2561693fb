"""Greedy choice of the vectors that best stand in for a kernel expansion f.

With g = Σ β·K(vector, ·) over the chosen ones, it minimises Σ (g + constant − f)² at some probes, plus
λ‖g − f‖² in the kernel's own norm, which holds g to f where there are no probes. Each round takes the best of
a pool, by a Cholesky factor that only grows, so every smaller choice is a prefix that costs nothing more.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.gram import Gram
from kubesvm.backends.products import Multiply

_FEWEST, _MOST = 32, 128  # chosen in a round
_POOL = 3  # candidates for each that is chosen
_RIDGE = 1e-12  # of a candidate's squared length; without it, rounding builds up until it ruins the factor
_NOISE = 1e-12  # a kernel that varies by less than this part of its mean is constant
_TINY = np.finfo(float).tiny
_PIVOT, _SAFE = 1e-3, 1e-4  # see `_Round._gains`
_SURVEY = 128


class Goal(NamedTuple):
    """Functions that may use the same vectors."""

    members: Indices
    """Those vectors, which are also its probes, as ascending places among all probes."""
    values: Array
    """A row for each function, and a column for each member."""


class Pursuit:
    """Chooses up to `most` of the `probes` that are `eligible`."""

    def __init__(
        self,
        gram: Gram,
        probes: Indices,
        eligible: Array,
        goals: Sequence[Goal],
        most: int,
        rng: np.random.Generator,
        multiply: Multiply,
    ) -> None:
        self._gram, self._probes, self._open, self._rng = gram, probes, eligible.copy(), rng
        anchor = _anchor(gram, rng.permutation(probes)[:_SURVEY])
        self._fits = [_Fit(goal, anchor, most, multiply) for goal in goals]
        self.chosen: list[int] = []
        """Places among the probes, in the order of their choice."""

    def grow(self, count: int) -> None:
        """Choose until there are `count`, or no other would help."""
        while len(self.chosen) < count and self._open.any() and not all(fit.spent for fit in self._fits):
            step = max(_FEWEST, min(_MOST, len(self.chosen) // 3))
            self.take(self._pool(_POOL * step), min(step, count - len(self.chosen)))

    def take(self, pool: Indices, count: int) -> None:
        """Choose up to `count` of an ascending pool."""
        block = self._gram(self._probes[pool], self._probes)
        rounds = [found for fit in self._fits if (found := fit.round(pool, block))]
        gains, users = np.zeros(len(pool)), [list[tuple[_Round, int]]() for _ in pool]
        for each in rounds:
            gains[each.among] += each.gains
            for own, place in enumerate(each.among.tolist()):
                users[place].append((each, own))
        end, useful = len(self.chosen) + count, np.zeros(len(pool), bool)
        while len(self.chosen) < end and gains[best := int(gains.argmax())] > 0:
            gains[best] = -np.inf
            if any(each.gains[own] for each, own in users[best]):  # or the sum is only rounding
                for each, own in users[best]:
                    gains[each.among] += each.pick(own, len(self.chosen))
                self.chosen.append(int(pool[best]))
        for each in rounds:
            each.close()
            useful[each.among] |= each.independent
        self._open[pool[~useful]] = self._open[self.chosen] = False

    def solutions(self, count: int) -> list[tuple[Indices, Array, Vector]]:
        """For each goal: the probes that it uses of the first `count`, their weights, and its constants."""
        return [fit.solution(count) for fit in self._fits]

    def _pool(self, size: int) -> Indices:
        """Draw candidates, likelier where the error is large."""
        errors = np.zeros(len(self._probes))
        for fit in self._fits:
            errors[fit.members] += (fit.residual**2).sum(axis=0)
        places = np.flatnonzero(self._open)
        keys = errors[places] / self._rng.exponential(size=len(places))
        return np.sort(places[np.argsort(-keys, kind="stable")[:size]])


def _anchor(gram: Gram, some: Indices) -> float:
    """Return λ, the vectors' mean squared distance from their centre. An indefinite kernel has no norm."""
    block = gram(some, some)
    levels = np.linalg.eigvalsh(block)
    return 0.0 if levels[0] < -1e-12 * levels[-1] else max(0.0, float(block.diagonal().mean() - block.mean()))


class _Fit:
    """One goal's normal equations, as Lᵀβ = z. A page of its tables is touched only when it is filled."""

    def __init__(self, goal: Goal, anchor: float, most: int, multiply: Multiply) -> None:
        self.members, self.values, self.anchor, self.multiply = goal.members, goal.values, anchor, multiply
        self.spent = False
        """Whether it has reached the limit of float64."""
        self.level = goal.values.mean(axis=1)
        self.centred = self.residual = goal.values - self.level[:, None]
        self._objective = (self.residual**2).sum()
        most = min(most, len(goal.members))
        self.rows, self.means = np.empty((most, len(goal.members))), np.empty(most)
        """Its vectors' kernel values at the members, less their means."""
        self.inverse, self.z = np.zeros((most, most)), np.empty((most, len(goal.values)))
        """Of L."""
        self.places, self.turns = np.empty(0, np.int64), np.empty(0, np.int64)
        """Where each of its vectors stands among the members, and among all that were chosen."""

    def round(self, pool: Indices, block: Array) -> "_Round | None":
        own = np.minimum(self.members.searchsorted(pool), len(self.members) - 1)
        among = np.flatnonzero(self.members[own] == pool)
        if self.spent or len(among) == 0:
            return None
        whole = len(self.members) == block.shape[1]
        return _Round(self, among, own[among], block if whole else block[among[:, None], self.members])

    def adopt(self, places: Indices, turns: list[int]) -> None:
        """Keep the vectors that a round has put in the tables, unless rounding has made the fit worse."""
        places = np.append(self.places, places)
        size = len(places)
        weights = self.z[:size].T @ self.inverse[:size, :size]
        fitted = weights @ self.rows[:size]
        residual, own = self.centred - fitted, fitted[:, places] + (weights @ self.means[:size])[:, None]
        objective = (residual**2).sum() + self.anchor * (weights * (own - 2 * self.values[:, places])).sum()
        self.spent = not objective <= self._objective
        if not self.spent:
            self.places, self.turns = places, np.append(self.turns, turns)
            self.residual, self._objective = residual, objective

    def solution(self, count: int) -> tuple[Indices, Array, Vector]:
        size = int(self.turns.searchsorted(count))
        weights = self.z[:size].T @ self.inverse[:size, :size]
        return self.members[self.places[:size]], weights, self.level - weights @ self.means[:size]


class _Round:
    """What is left of some candidates beside the vectors that a fit has, and a pivoted factor of that."""

    def __init__(self, fit: _Fit, among: Indices, places: Indices, rows: Array) -> None:
        self._fit, self.among, self._places, self._means = fit, among, places, rows.mean(axis=1)
        self._rows = centred = rows - self._means[:, None]
        old = len(fit.places)
        cross = fit.multiply(centred, fit.rows[:old].T) + fit.anchor * rows[:, fit.places]
        self._cross = fit.multiply(cross, fit.inverse[:old, :old].T)
        whole = centred @ centred.T + fit.anchor * rows[:, places]
        ridge = _RIDGE * np.abs(whole.diagonal()) + rows.shape[1] * (_NOISE * self._means) ** 2 + _TINY
        self._floor, self._schur = 4 * ridge, whole + np.diag(ridge) - self._cross @ self._cross.T
        self._left = self._schur.diagonal().copy()
        self._pull = centred @ fit.centred.T + fit.anchor * fit.values[:, places].T
        self._pull -= self._cross @ fit.z[:old]
        self._factor = np.empty((len(among), len(among)))
        self._picked: list[int] = []
        self._turns: list[int] = []
        self.gains = self._gains()
        """By how much each candidate would lower the objective."""

    @property
    def independent(self) -> Array:
        return np.asarray((self._left > self._floor) & self._pull.any(axis=1))

    def _gains(self) -> Vector:
        """A pivot that is small, and far below the pool's largest, would magnify rounding. It waits."""
        parts = self._left / self._floor
        sound = parts > max(1, min(_PIVOT * parts.max(), _SAFE / (4 * _RIDGE)))
        gains: Vector = (self._pull**2).sum(axis=1) / np.where(sound, self._left, np.inf)
        return gains

    def pick(self, own: int, turn: int) -> Vector:
        """Take a candidate unless it is of no use here. Return the change in `gains`."""
        fit, before, done = self._fit, self.gains, len(self._picked)
        if before[own]:
            root, factor = np.sqrt(self._left[own]), self._factor[:done]
            self._factor[done] = line = (self._schur[own] - factor[:, own] @ factor) / root
            fit.z[len(fit.places) + done] = z = self._pull[own] / root
            self._pull -= line[:, None] * z
            self._left -= line**2
            self._left[own] = 0
            self._picked.append(own)
            self._turns.append(turn)
            self.gains = self._gains()
        return self.gains - before

    def close(self) -> None:
        fit, picked = self._fit, self._picked
        if not picked:
            return
        old, end = len(fit.places), len(fit.places) + len(picked)
        corner = np.linalg.inv(np.triu(self._factor[: len(picked), picked])).T
        fit.inverse[old:end, old:end] = corner
        fit.inverse[old:end, :old] = -corner @ fit.multiply(self._cross[picked], fit.inverse[:old, :old])
        fit.rows[old:end], fit.means[old:end] = self._rows[picked], self._means[picked]
        fit.adopt(self._places[picked], self._turns)
