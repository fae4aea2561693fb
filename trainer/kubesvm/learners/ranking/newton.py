"""Newton's method on the weights, with each rank's own queries.

A pair with the shortfall u has the dual variable α = stiffness · u inside, and C beyond. For the squared
hinge the width is infinite and the stiffness 2C. For the hinge the stiffness is C over a width that is
narrowed step by step. Either way α is feasible, and the duality gap is ½‖gradient‖², to which a hinge adds
C Σ u (1 − u / width) over the pairs inside.
"""

import math
from time import perf_counter

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.learners.ranking.curvature import Curvature
from kubesvm.learners.ranking.linear import UNIT, Holding, inner
from kubesvm.learners.ranking.standing import Standing
from kubesvm.model.task import Task
from kubesvm.solver.bench import Worker
from kubesvm.solver.checkpointing import Snapshot

_FIRST_WIDTH, _LEAST_WIDTH, _NARROWING = 2.0, 1e-12, 0.35
_FLAT, _MOST_TRIALS = 0.1, 30  # the part of its slope that ends a line search, and its most points
_SHORTEST = 0.3  # of a step that follows a narrowing
_SETTLED = 0.1  # of the smoothing's gap: the gain of a step after which the width may narrow
_ROUNDING = 1e-12  # of the objective


class Newton:
    """A `rounds.Method`. Its gap is the duality gap."""

    def __init__(self, task: Task, holding: Holding, worker: Worker) -> None:
        self._cost, self._holding, self._comm, self._worker = task.c, holding, holding.comm, worker
        self._weights, self._gain = np.zeros(holding.design.width), math.inf
        self._bound, self._squared = 0.0, task.loss == "squared-hinge"
        self.live = self.support = self.bounded = 0

    def start(self, snapshot: Snapshot | None) -> None:
        holding, width = self._holding, _FIRST_WIDTH
        if snapshot:
            _, own, kept = np.intersect1d(holding.features, snapshot.base, return_indices=True)
            self._weights[holding.places[own]], width = snapshot.beta[kept], float(snapshot.sums[0])
        self._settle(
            Standing(holding.queries, holding.scores(self._weights), math.inf if self._squared else width)
        )

    def snapshot(self, rounds: int) -> Snapshot:
        """It has the weights for `beta`, their features for `base`, and the width for `sums`."""
        (features, weights), width = self.terms(), np.array([min(self._standing.width, _FIRST_WIDTH)])
        return Snapshot(0 * features, weights, features.astype(np.float64), width, rounds, "float64")

    def terms(self) -> tuple[Indices, Vector]:
        return self._holding.terms(self._weights)

    def step(self) -> None:
        standing, gradient, width = self._standing, self._gradient, self._standing.width
        curvature = Curvature(self._holding, standing)
        wanted = self._worker.settings.tolerance * UNIT * self._primal
        left = min(self._gain / _SETTLED, self._unsolved)
        if self._smoothing > max(wanted / 2, left) and width > _LEAST_WIDTH:
            # The pairs inside are taken to stay there, which follows the path of the smoothed optima.
            width *= _NARROWING
            gradient = self._gradient_of(standing, width)
        direction = curvature.direction(gradient, self._stiffness(width), self._interrupted)
        self._worker.telemetry.lap("inner")
        self._settle(self._search(direction, width, inner(gradient, direction)))
        self._worker.telemetry.lap("gradient")

    def _interrupted(self) -> bool:
        own = perf_counter() > self._worker.deadline or self._worker.checkpointing(None).stop_wanted()
        return bool(self._comm.total(np.array(own)))

    def _stiffness(self, width: float) -> float:
        return self._cost * (2 if width == math.inf else 1 / width)

    def _coefficients(self, standing: Standing, width: float) -> Vector:
        coefficients: Vector = self._stiffness(width) * standing.pulls + self._cost * standing.pushes
        return coefficients

    def _gradient_of(self, standing: Standing, width: float) -> Vector:
        return self._weights - self._holding.combined(self._coefficients(standing, width))

    def _losses(self, standing: Standing) -> tuple[float, float, float]:
        """Return C times the loss, the same as it is smoothed, and the smoothing's part of the gap."""
        squares = standing.shortfall - inner(standing.pulls, standing.scores)
        beyond = standing.beyond - inner(standing.pushes, standing.scores)
        own = np.array([standing.shortfall, max(0.0, squares), beyond, standing.beyond])
        inside, squares, beyond, count = (self._cost * self._comm.total(own)).tolist()
        if (width := standing.width) == math.inf:
            return squares, squares, 0.0
        smoothed = squares / (2 * width) + beyond - count * width / 2
        return inside + beyond, smoothed, max(0.0, inside - squares / width)

    def _settle(self, standing: Standing) -> None:
        self._standing, self._gradient = standing, self._gradient_of(standing, standing.width)
        self._loss, self._smoothed, self._smoothing = self._losses(standing)
        self._primal = inner(self._weights, self._weights) / 2 + self._loss
        self._unsolved = inner(self._gradient, self._gradient) / 2
        # A narrow width magnifies rounding in α, so an earlier bound may be the better one.
        self._bound = max(self._bound, self._primal - self._smoothing - self._unsolved)
        self.gap = max(0.0, self._primal - self._bound) / UNIT / max(self._primal, np.finfo(float).tiny)
        self.objective = -self._primal
        self.live = int(self._comm.total(np.array(np.count_nonzero(standing.degrees))))

    def _search(self, direction: Vector, width: float, slope: float) -> Standing:
        """Move the weights to about where the objective stops falling, and return the standing there."""
        standing, change = self._standing, self._holding.scores(direction)
        scores, along, curve = standing.scores, inner(self._weights, direction), inner(direction, direction)
        narrowed, wanted = width != standing.width, 1.0
        (short, falling), (long, rising) = (0.0, slope), (1.0, 0.0)
        for _ in range(_MOST_TRIALS):
            length = wanted
            standing = Standing(standing.queries, scores + length * change, width, standing.order)
            pull = self._comm.total(np.array(inner(self._coefficients(standing, width), change)))
            now = along + length * curve - float(pull)
            growth, (loss, smoothed, _) = length * (along + length * curve / 2), self._losses(standing)
            if narrowed:  # the slope was that of a guess, so the true objective decides
                if not length or growth + loss <= self._loss:
                    break
                wanted = length / 2 if length > _SHORTEST else 0.0
                continue
            if not slope < 0 or (now <= 0 and (length == 1 or now >= _FLAT * slope)):
                break
            if 0 < now <= -_FLAT * slope and growth + smoothed - self._smoothed <= _ROUNDING * self._primal:
                break
            if now < 0:
                short, falling = length, now
            else:
                long, rising = length, now
            wanted = short + (long - short) * min(0.9, max(0.1, falling / (falling - rising)))
        self._weights = self._weights + length * direction
        # Only after a whole step does its gain say how near the smoothed optimum is.
        self._gain = math.inf if narrowed or length < 1 else -slope / 2
        return standing
