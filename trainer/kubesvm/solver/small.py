"""The rounds of problems that need no decomposition, only the inner solver.

Each round ends with a gradient in float64, or checked in it, so no rounding within it reaches the answer.
"""

from time import perf_counter
from typing import Literal, NamedTuple

import numpy as np

from kubesvm.arrays import Vector
from kubesvm.model.dual import Dual
from kubesvm.solver.assessment import Assessment, assess
from kubesvm.solver.checkpointing import Checkpointing, Paused, Snapshot
from kubesvm.solver.solution import Solutions
from kubesvm.telemetry.record import Progress, Telemetry

FEW = 128
"""Variables, of which none is worth leaving out."""
MOST_WORK = 1e8
"""Of a round: steps times variables."""
_ROUNDS = 40
_DRIFT = 1e-13  # of a sum that many steps have updated, as a share of its terms' sizes


class Point(NamedTuple):
    beta: Vector
    base: Vector
    sums: Vector
    """K @ base, for each variable."""
    found: Assessment | None = None
    """After a round, where `base` is `beta`."""


class Small:
    _telemetry: Telemetry
    _radius: float
    """The largest K(x, x)."""
    _exactly: bool
    """Cleared by a last round whose sums are float32's."""
    _stalled: bool
    """Set by a round that has got as far as the rounding of float64 allows."""

    def solve(
        self, dual: Dual, tolerance: float, deadline: float, checkpointing: Checkpointing
    ) -> Solutions | Snapshot | None:
        """A lone problem that is slow to solve comes back as a point for the full loop to go on from.

        Of several parts, such a one is left where it has got to, with the ending `time-limit`.
        """
        start, telemetry, zeros = checkpointing.resume, self._telemetry, np.zeros(len(dual.rows))
        point, first = Point(start.beta if start else dual.start, zeros, zeros), start.rounds if start else 0
        if start and start.precision == "float64":
            point = Point(start.beta, start.base, start.sums[dual.rows])
        self._stalled, self._exactly = False, True
        for done in range(_ROUNDS + 1):
            stop, late = checkpointing.stop_wanted(), perf_counter() > deadline
            if stop or done == _ROUNDS or (late and (done or dual.part_count == 1)):
                break
            if not (moved := self._round(dual, point, tolerance, done, late)):
                break
            beta, sums = moved
            if _DRIFT * self._radius * np.bincount(dual.parts, np.abs(beta)).max() > tolerance:
                sums = self._afresh(dual, beta)  # those that the steps updated would hide their rounding
            point = Point(beta, beta, sums, found := assess(dual, beta, sums + dual.linear))
            telemetry.lap("gradient")
            gap = float(found.gaps.max())
            if telemetry.on_round:
                objective, support = float(found.objectives.sum()), int(np.count_nonzero(beta))
                telemetry.on_round(Progress(first + done, gap, objective, len(beta), support))
            if gap < tolerance or self._stalled:
                rounds = first + done + 1
                solved = Solutions.assessed(beta, _by_row(dual, sums), found, tolerance, "stalled", rounds)
                return solved._replace(exact=solved.exact & self._exactly)
        if point.found:
            if dual.part_count > 1 and not stop:
                return Solutions.assessed(point.beta, point.sums, point.found, tolerance, "time-limit", done)
            start = Snapshot(
                dual.rows, *point[:2], _by_row(dual, point.sums), first + done, self._precision(tolerance)
            )
        if stop:
            checkpointing.save(start or Snapshot.at(dual.rows, dual.start))
            raise Paused
        return start

    def _precision(self, tolerance: float) -> Literal["float32", "float64"]:
        """Return that in which the full loop would go on."""
        raise NotImplementedError

    def _afresh(self, dual: Dual, beta: Vector) -> Vector:
        """Return the sums of `beta`, from nothing."""
        raise NotImplementedError

    def _round(
        self, dual: Dual, point: Point, tolerance: float, done: int, late: bool
    ) -> tuple[Vector, Vector] | None:
        """Return the next β and its sums, or None to give up. So many rounds are `done`."""
        raise NotImplementedError


def _by_row(dual: Dual, sums: Vector) -> Vector:
    by_row = np.empty(dual.rows[-1] + 1)
    by_row[dual.rows] = sums
    return by_row
