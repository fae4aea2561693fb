"""Descent on kernel values with landmarks: f(x) = α · (k(x) − centre) + b, at a penalty of λ/2 · αᵀKα.

The usual Nyström map whitens each row, which costs m² for m landmarks. Here a batch's gradient is multiplied
by the inverse of the values' covariance instead, which costs as much for the whole batch.
"""

import numpy as np

from kubesvm.arrays import Array, Indices, Matrix, Vector
from kubesvm.backends.cpu.descent import OWED, RECENCY, STEPS, Pace
from kubesvm.backends.cpu.device import CpuDevice
from kubesvm.backends.cpu.losses import Goal, pulls, shorten
from kubesvm.learners.sgd.landmarks import Landmarks
from kubesvm.learners.sgd.metric import Metric, blas_threads
from kubesvm.parallel.communicator import Communicator

_MOST_SHRINKAGE = 0.1
_TABLE_CELLS = 2**22


class NystromDescent:
    def __init__(
        self, landmarks: Landmarks, metric: Metric, functions: int, penalty: float, threads: int
    ) -> None:
        self.landmarks, self.metric, self.penalty, self.threads = landmarks, metric, penalty, threads
        self.clock, self.steepest = np.zeros(4), penalty * float(metric.steepest)
        self._both = np.zeros((2, functions, len(landmarks) + 1))
        """The weights and their average. The last of a function's is b."""

    def learn(
        self, samples: Matrix, targets: Vector, weights: Vector, order: Indices, goal: Goal, pace: Pace
    ) -> float:
        size, summed = min(pace.batch_size, _TABLE_CELLS // len(self.landmarks)), 0.0
        # BLAS's idle threads would spin against those that make the tables.
        with CpuDevice(self.threads) as device, blas_threads(1):
            for first in range(0, len(order), len(order) if size == pace.batch_size else pace.batch_size):
                chosen = order if size == pace.batch_size else order[first : first + pace.batch_size]
                falls, costs, seen, weight = (
                    np.zeros_like(self._both[0]),
                    np.zeros(self._both.shape[1]),
                    0,
                    0.0,
                )
                for rows, table, offset in self.landmarks.tables(samples, chosen, size, device):
                    shares = weights[rows] / (pace.unit * pace.batch_size)
                    costs += self._add_falls(table, offset, targets[rows], shares, goal, falls)
                    seen, weight = seen + len(rows), weight + shares.sum()
                    if seen == pace.batch_size or rows[-1] == chosen[-1]:
                        self._step(falls, costs, seen / pace.batch_size, weight, goal, pace)
                        summed += costs.sum()
                        falls[:], costs[:], seen, weight = 0, 0, 0, 0.0
        return summed * pace.unit * pace.batch_size

    def _add_falls(
        self, table: Array, offset: float, targets: Vector, shares: Vector, goal: Goal, falls: Array
    ) -> Vector:
        """Subtract some rows' gradient from `falls`, and return each function's cost."""
        alphas, centre = self._both[0, :, :-1].astype(table.dtype), self.metric.centre - offset
        values = alphas @ table + (self._both[0, :, -1] - alphas @ centre)[:, None]
        costs = np.empty(len(values))
        pulls(goal, values, targets, shares, costs)
        rounded = values.astype(table.dtype)
        totals = rounded.sum(axis=1, dtype=np.float64)
        falls[:, :-1] += rounded @ table.T - totals[:, None] * centre
        falls[:, -1] += totals
        return costs

    def _step(self, falls: Array, costs: Vector, part: float, weight: float, goal: Goal, pace: Pace) -> None:
        metric, clock, (current, average) = self.metric, self.clock, self._both
        rate = pace.rate / (clock[STEPS] + 1 + pace.offset)
        rate = min(rate, 1 / (self.steepest * weight + 1e-300))
        clock[OWED] += rate * weight
        if clock[OWED] * self.steepest > _MOST_SHRINKAGE or int(clock[STEPS]) % 4 == 0:
            owed, clock[OWED] = min(clock[OWED], 1 / (self.steepest + 1e-300)), 0
            shrinkage = owed * self.penalty * (current[:, :-1] @ metric.gram) @ metric.inverse
            current[:, :-1] -= shrinkage
        direction = np.column_stack([falls[:, :-1] @ metric.inverse, falls[:, -1] * metric.intercept])
        rates = np.einsum("ij,ij->i", direction, falls)
        shorten(goal.loss, rate, costs, rates)
        current += rates[:, None] * direction
        clock[STEPS] += part
        average += (1 - (1 - part / clock[STEPS]) ** RECENCY) * (current - average)

    def combine(self, comm: Communicator, share: float) -> None:
        self.landmarks.widen(int(comm.stack(np.array(self.landmarks.vectors.shape[1])).max()))
        self._both, self.clock = comm.total(share * self._both), comm.total(share * self.clock)

    def progress(self) -> list[Array]:
        return [self.clock, self._both]

    def resume(self, progress: list[Array]) -> None:
        self.clock, self._both = progress

    def solution(self, average: bool) -> tuple[Array, Vector]:
        """Return each function's coefficients of the landmarks, and its intercept."""
        chosen = self._both[int(average)]
        return chosen[:, :-1].copy(), chosen[:, -1] - chosen[:, :-1] @ self.metric.centre
