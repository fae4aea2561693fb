"""A problem whose whole kernel matrix is one block, which is computed at once."""

from functools import cached_property
from typing import Any, Literal

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.backends.base import Subproblem, padded
from kubesvm.backends.blas import blas_threads
from kubesvm.backends.precision import UNSEEN, probes
from kubesvm.backends.precomputed import evaluator_of
from kubesvm.backends.profile import Profile
from kubesvm.backends.samples import Rows
from kubesvm.model.dual import Dual
from kubesvm.solver.assessment import Assessment, assess
from kubesvm.solver.engine import Engine
from kubesvm.solver.interior import MOST_VARIABLES, leap
from kubesvm.solver.policy import FLOAT32_TOLERANCE, RESTORE_REDUCTION, SHRINK_BELOW
from kubesvm.solver.settings import MAX_WORKING_SET
from kubesvm.solver.small import FEW, MOST_WORK, Point, Small
from kubesvm.telemetry.record import Telemetry

_CYCLES, _STORING_CYCLES = 4e7, 3  # the most that a block may cost for one solve; what keeping an entry adds
_PROBED_CYCLES, _PROBED_VARIABLES = 2.2e8, 3000  # the same, where float64 only checks the last sums
_EXACT_CYCLES = 2e5  # so few do not repay a second arithmetic
_SMALL_BYTES = 4 * 2**20  # what a working set's block takes anyway
_LEAST_WORK = 2e6
_ROUNDING = 4e-16  # of a sum, as a share of its terms' sizes
_LEAP_ROUND, _FAR = 30, 10  # when steps on pairs have had their chance; tolerances


def fits_block(variables: int, solves: int, profile: Profile, memory: int) -> bool:
    """Whether so many solves over the same variables are sooner done in one block."""
    probed = solves == 1 and profile.dear and variables <= _PROBED_VARIABLES
    most = _PROBED_CYCLES if probed else _CYCLES * solves**0.5
    return (
        variables <= MAX_WORKING_SET
        and variables**2 * (profile.entry_cycles + _STORING_CYCLES) <= most
        and variables**2 * 8 <= max(memory, _SMALL_BYTES)
    )


class Block(Small):
    """The kernel matrix of some variables, each of which stands for one of `rows`.

    If it serves only `once`, no later solve builds on its last sums, so those may be float32's.
    """

    def __init__(
        self, rows: Rows, engine: Engine, radius: float, tolerance: float, once: bool, telemetry: Telemetry
    ) -> None:
        self._rows, self._radius, self._telemetry = rows, radius, telemetry
        count, samples, device = len(rows), rows.samples, engine.device
        small = count**2 * engine.profile.entry_cycles <= _EXACT_CYCLES
        arithmetic = engine.arithmetic(samples, small or tolerance < FLOAT32_TOLERANCE)
        self._arithmetic = arithmetic
        self._fast = self._exact = evaluator_of(device, engine.kernel, arithmetic)
        if arithmetic.precision == "float32":
            self._exact = evaluator_of(device, engine.kernel, engine.arithmetic(samples, True))
        self._probing = once and self._exact is not self._fast and engine.profile.dear
        self._table = self._fast.allocate(count * padded(count)).reshape(count, -1)
        telemetry.device = device.name
        telemetry.lap("prepare")
        self._fast.tabulate(self._rows, self._rows, self._table)
        telemetry.kernel_evaluations += count**2
        telemetry.cache_misses += count
        telemetry.lap("block")

    def _precision(self, tolerance: float) -> Literal["float32", "float64"]:
        return self._arithmetic.precision

    def _round(
        self, dual: Dual, point: Point, tolerance: float, done: int, late: bool
    ) -> tuple[Vector, Vector] | None:
        sums = self._advance(point.sums, point.beta - point.base)
        gradient, work = sums + dual.linear, min(_LEAST_WORK + (1 + done) * len(sums) ** 2, MOST_WORK)
        found = point.found or assess(dual, point.beta, gradient)
        self._telemetry.lap("gradient")
        if found.gaps.item() < tolerance:
            return point.beta, sums
        if done == _LEAP_ROUND and len(sums) <= MOST_VARIABLES and found.gaps.item() > _FAR * tolerance:
            beta = self._leap(dual, point.beta, 0.9 * tolerance)
        else:
            beta = self._improve(dual, point.beta, gradient, found, tolerance, work)
        self._telemetry.lap("inner")
        steps = beta - point.beta
        if self._probing and (rough := self._last_sums(dual, beta, sums, steps, tolerance)) is not None:
            self._exactly = False
            return beta, rough
        return beta, self._advance(sums, steps)

    def _last_sums(
        self, dual: Dual, beta: Vector, sums: Vector, steps: Vector, tolerance: float
    ) -> Vector | None:
        """Return the block's own, if they show the optimum with room for their error, as the loop's must."""
        rows, rough = self._rows, self._advance(sums, steps, stored=True)
        if (room := tolerance - assess(dual, beta, rough + dual.linear).gaps.item()) <= 0:
            return None
        norms, moved, rng = rows.samples.norms[rows.index], steps.nonzero()[0], np.random.default_rng(0)
        checked = np.concatenate([moved[probes((norms * np.abs(steps))[moved], rng)], probes(norms, rng)])
        true = sums[checked] + self._exact.expand(rows[moved], steps[moved], rows[checked])
        self._telemetry.kernel_evaluations += len(moved) * len(checked)
        return rough if 2 * UNSEEN * np.abs(rough[checked] - true).max() < room else None

    def _afresh(self, dual: Dual, beta: Vector) -> Vector:
        return self._advance(np.zeros(len(beta)), beta)

    @cached_property
    def _columns(self) -> Any:
        return self._exact.columns(self._rows)

    def _leap(self, dual: Dual, beta: Vector, tolerance: float) -> Vector:
        exact, count = self._exact, len(beta)
        table = exact.allocate(count * padded(count)).reshape(count, -1)
        exact.tabulate(self._rows, self._rows, table)
        matrix = exact.download(table)[:, :count]
        with blas_threads(1):
            found = leap(dual, matrix, beta, tolerance)
            self._stalled = (
                found is not beta and _ROUNDING * (np.abs(matrix) @ np.abs(found)).max() > tolerance
            )
        return found

    def _improve(
        self, dual: Dual, beta: Vector, gradient: Vector, found: Assessment, tolerance: float, work: float
    ) -> Vector:
        """Run the inner solver, on the live variables alone if they are few."""
        fast, table, target, live = self._fast, self._table, 0.9 * tolerance, found.live.nonzero()[0]
        some: Indices | slice = slice(None)
        if len(live) < SHRINK_BELOW * len(beta) and len(beta) > FEW:
            table = fast.allocate(len(live) * padded(len(live))).reshape(len(live), -1)
            fast.cut(self._table, live, live, table, np.arange(len(live)), 0)
            some, target = live, max(target, RESTORE_REDUCTION * found.gaps.item())
        groups, improved = dual.groups[some], beta.copy()
        box = beta[some], dual.lower[some], dual.upper[some], groups, dual.group_count
        centred, steps = gradient[some] - found.middles[0][groups], int(work / table.shape[1])
        problem = Subproblem(centred, *box, target, "smo", steps, 0)
        improved[some] = fast.solve(table, problem, None)[0]
        return improved

    def _advance(self, sums: Vector, steps: Vector, stored: bool = False) -> Vector:
        """In float64, unless the `stored` values will do."""
        if len(moved := steps.nonzero()[0]) == 0:
            return sums
        evaluator = self._fast if stored else self._exact
        own = evaluator.upload(np.concatenate([sums, np.zeros(padded(len(sums)) - len(sums))]))
        if evaluator is self._fast:
            evaluator.add_stored(self._table, moved, steps[moved], own)
            self._telemetry.cache_hits += len(moved)
        else:
            evaluator.add(self._rows[moved], steps[moved], self._columns, own)
            self._telemetry.kernel_evaluations += len(moved) * len(steps)
        return evaluator.download(own)[: len(sums)]
