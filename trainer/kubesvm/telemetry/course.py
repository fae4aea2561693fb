"""The course of a solve: how much of it is done, and the points that it passed."""

import math
import sys
from time import perf_counter

from kubesvm.telemetry.record import Progress

MOST_POINTS = 200


class Completion:
    """`done` goes from 0 to 1 as the gap falls to the tolerance, on a log scale, or as problems end.

    It never falls.
    """

    def __init__(self, tolerance: float) -> None:
        self.tolerance = tolerance
        self._widest = self.done = 0.0

    def note(self, progress: Progress) -> None:
        if progress.done is not None:
            self.done = max(self.done, progress.done)
        elif self.tolerance < (gap := progress.gap) < math.inf:
            left = math.log(gap) - math.log(self.tolerance)
            self._widest = max(self._widest, left, sys.float_info.min)
            self.done = max(self.done, 1 - left / self._widest)


class Course:
    """One thread notes the rounds, and any may read `latest` and `completion`."""

    def __init__(self, tolerance: float) -> None:
        self.completion = Completion(tolerance)
        self.latest: Progress | None = None
        self.points: list[tuple[float, Progress]] = []
        """Evenly spaced rounds, each after its reading of `perf_counter`."""
        self._seen, self._stride = 0, 1

    def note(self, progress: Progress) -> None:
        self.completion.note(progress)
        before, self.latest = self.latest, progress
        if (before and before.round == progress.round) or not math.isfinite(
            progress.gap + progress.objective
        ):
            return
        if self._seen % self._stride == 0:
            self.points.append((perf_counter(), progress))
            if len(self.points) == MOST_POINTS:
                self.points, self._stride = self.points[::2], 2 * self._stride
        self._seen += 1

    def finish(self, last: Progress, converged: bool) -> None:
        self.completion.note(last)
        if converged:
            self.completion.done = 1.0
        self.latest = last
        self.points = [
            *(point for point in self.points if point[1].round < last.round),
            (perf_counter(), last),
        ]
