"""Descent on kernel values with landmarks: f(x) = α · (k(x) − centre) + b, at a penalty of λ/2 · αᵀKα.

The usual Nyström map whitens each row, which costs m² for m landmarks. Here a batch's gradient is multiplied
by the inverse of the values' covariance instead, which costs as much for the whole batch.
"""

import numpy as np
from scipy.linalg import blas

from kubesvm.arrays import Array, Indices, Matrix, Vector
from kubesvm.backends.blas import blas_threads
from kubesvm.backends.cpu.losses import HINGE, LOGISTIC, Goal, pulls, shorten
from kubesvm.backends.cpu.settling import OWED, RECENCY, STEPS, Pace
from kubesvm.learners.sgd.landmarks import Landmarks
from kubesvm.learners.sgd.metric import Metric
from kubesvm.parallel.communicator import Communicator

_MOST_SHRINKAGE, _LONGEST_DEBT = 0.1, 16  # the penalty costs a product of its own, so it waits some steps
_LEAP, _FLAT_LEAP = 2, 50  # times the step that would solve a least-squares problem
_FEW = 4  # functions, for which a product of matrices would spend its time on copying R


class NystromDescent:
    def __init__(
        self, landmarks: Landmarks, gram: Array, metric: Metric, functions: int, penalty: float, threads: int
    ) -> None:
        self.landmarks, self.metric, self.penalty, self.threads = landmarks, metric, penalty, threads
        self.clock, self.steepest = np.zeros(4), penalty * float(metric.steepest)
        self._gram, self._root = gram, metric.root()
        self._both = np.zeros((2, functions, len(landmarks) + 1))
        """The weights and their average. The last of a function's is b."""

    def learn(
        self, samples: Matrix, targets: Vector, weights: Vector, order: Indices, goal: Goal, pace: Pace
    ) -> float:
        size, done, summed = pace.batch_size, 0, 0.0
        targets, shares = targets[order], weights[order] / (pace.unit * size)
        falls, costs = np.zeros_like(self._both[0]), np.zeros(self._both.shape[1])
        with blas_threads(1):  # the other cores make tables
            for table, offset in self.landmarks.tables(samples, order, self.threads):
                start, end = done, done + table.shape[1]
                while done < end:  # a batch may lie in several tables
                    first = done - done % size
                    rows = slice(done, done := min(first + size, end))
                    part = table[:, rows.start - start : done - start]
                    costs += self._add_falls(part, offset, targets[rows], shares[rows], goal, falls)
                    if done in (first + size, len(order)):
                        self._step(falls, costs, (done - first) / size, shares[first:done].sum(), goal, pace)
                        summed += costs.sum()
                        falls[:], costs[:] = 0, 0
        return summed * pace.unit * size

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
        clock, (current, average) = self.clock, self._both
        longest = 1 / (self.steepest + 1e-300)  # any more would shrink some weights past zero
        # Rows that pull against each other have much cost and little slope, so `shorten` alone allows a leap.
        leap = float(self.metric.dimensions) * (_FLAT_LEAP if goal.loss in (HINGE, LOGISTIC) else _LEAP)
        rate = min(pace.rate / (clock[STEPS] + 1 + pace.offset), min(longest, leap) / weight)
        clock[OWED] += rate * weight
        if self.penalty and (
            clock[OWED] > _MOST_SHRINKAGE * longest or int(clock[STEPS]) % _LONGEST_DEBT == 0
        ):
            pull = min(clock[OWED], longest) * self.penalty * (current[:, :-1] @ self._gram)
            current[:, :-1] -= self._times_root(self._times_root(pull, False), True)
            clock[OWED] = 0
        white, shift = self._times_root(falls[:, :-1], False), falls[:, -1] * self.metric.intercept
        rates = np.einsum("ij,ij->i", white, white, dtype=np.float64) + shift * falls[:, -1]
        shorten(goal.loss, rate, costs, rates)
        current[:, :-1] += self._times_root(white * rates[:, None], True)
        current[:, -1] += rates * shift
        clock[STEPS] += part
        average += (1 - (1 - part / clock[STEPS]) ** RECENCY) * (current - average)

    def _times_root(self, rows: Array, transposed: bool) -> Array:
        """Return R, or Rᵀ, times each of `rows`."""
        rows = rows.astype(np.float32)
        if len(rows) <= _FEW:
            return np.array([blas.strmv(self._root, row, trans=transposed, lower=True) for row in rows])
        product: Array = blas.strmm(
            1.0, self._root, rows.T, trans_a=transposed, overwrite_b=True, lower=True
        ).T
        return product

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
