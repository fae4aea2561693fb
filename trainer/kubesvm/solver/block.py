"""A problem whose whole kernel matrix is one block needs no decomposition, only the inner solver.

Each round starts from a gradient in float64, so the block's rounding does not reach the answer.
"""

from time import perf_counter

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.backends.base import Subproblem, padded
from kubesvm.backends.precomputed import evaluator_of
from kubesvm.backends.profile import Profile
from kubesvm.backends.samples import Rows
from kubesvm.model.dual import Dual
from kubesvm.solver.assessment import Assessment, assess
from kubesvm.solver.checkpointing import Checkpointing, Paused, Snapshot
from kubesvm.solver.engine import Engine
from kubesvm.solver.policy import FLOAT32_TOLERANCE, RESTORE_REDUCTION, SHRINK_BELOW
from kubesvm.solver.settings import MAX_WORKING_SET, Settings
from kubesvm.solver.solution import Solution
from kubesvm.telemetry.record import Progress, Telemetry

_CYCLES, _STORING_CYCLES = 4e7, 3  # the most that a block may cost for one solve; what keeping an entry adds
_EXACT_CYCLES = 2e5  # so few do not repay a second arithmetic
_SMALL_BYTES = 4 * 2**20  # what a working set's block takes anyway
_ROUNDS, _FEW = 40, 128
_LEAST_WORK, _MOST_WORK = 2e6, 1e8  # of a round: steps times variables


def fits_block(variables: int, solves: int, profile: Profile, settings: Settings, memory: int) -> bool:
    """Whether so many solves over the same variables are sooner done in one block."""
    return (
        not settings.steered
        and variables <= MAX_WORKING_SET
        and variables**2 * (profile.entry_cycles + _STORING_CYCLES) <= _CYCLES * solves**0.5
        and variables**2 * 8 <= max(memory, _SMALL_BYTES)
    )


class Block:
    """The kernel matrix of some variables, each of which stands for one of `rows`."""

    def __init__(
        self, rows: Rows, of: Indices, engine: Engine, tolerance: float, telemetry: Telemetry
    ) -> None:
        self._rows, self._telemetry = rows[of], telemetry
        count, samples, device = len(of), rows.samples, engine.device
        small = count**2 * engine.profile.entry_cycles <= _EXACT_CYCLES
        arithmetic = engine.arithmetic(samples, small or tolerance < FLOAT32_TOLERANCE)
        self._precision = arithmetic.precision
        self._fast = self._exact = evaluator_of(device, engine.kernel, arithmetic)
        if arithmetic.precision == "float32":
            self._exact = evaluator_of(device, engine.kernel, engine.arithmetic(samples, True))
            self._columns = self._exact.columns(self._rows)
        self._table = self._fast.allocate(count * padded(count)).reshape(count, -1)
        telemetry.device = device.name
        telemetry.lap("prepare")
        self._fast.tabulate(self._rows, self._rows, self._table)
        telemetry.kernel_evaluations += count**2
        telemetry.cache_misses += count
        telemetry.lap("block")

    def solve(
        self, dual: Dual, tolerance: float, deadline: float, checkpointing: Checkpointing
    ) -> Solution | Snapshot:
        """Return the solution or, if it is slow to come, a point for the full loop to go on from."""
        telemetry, start, count = self._telemetry, checkpointing.resume, len(dual.rows)
        beta, base, sums = start.beta if start else dual.start, np.zeros(count), np.zeros(padded(count))
        if start and start.precision == "float64":
            base, sums[:count] = start.base, start.sums[dual.rows]
        first = rounds = start.rounds if start else 0
        while True:
            sums, base = self._advance(sums, beta - base), beta
            gradient, by_row = sums[:count] + dual.linear, np.empty(dual.rows[-1] + 1)
            by_row[dual.rows], found = sums[:count], assess(dual, beta, gradient)
            objective, gap = found.objectives.item(), found.gaps.item()
            telemetry.lap("gradient")
            if gap < tolerance:
                return Solution(dual.rows, beta, by_row, gap, rounds, "float64", "converged")
            if (
                (stop := checkpointing.stop_wanted())
                or rounds == first + _ROUNDS
                or perf_counter() > deadline
            ):
                snapshot = Snapshot(dual.rows, beta, beta, by_row, rounds, self._precision)
                if not stop:
                    return snapshot
                checkpointing.save(snapshot)
                raise Paused
            if telemetry.on_round:
                telemetry.on_round(Progress(rounds, gap, objective, count, int(np.count_nonzero(beta))))
            work = min(_LEAST_WORK + (1 + rounds - first) * count**2, _MOST_WORK)
            beta, rounds = self._improve(dual, beta, gradient, found, tolerance, work), rounds + 1
            telemetry.lap("inner")

    def _improve(
        self, dual: Dual, beta: Vector, gradient: Vector, found: Assessment, tolerance: float, work: float
    ) -> Vector:
        """Run the inner solver, on the live variables alone if they are few."""
        fast, table, target, live = self._fast, self._table, 0.9 * tolerance, found.live.nonzero()[0]
        some: Indices | slice = slice(None)
        if len(live) < SHRINK_BELOW * len(beta) and len(beta) > _FEW:
            table = fast.allocate(len(live) * padded(len(live))).reshape(len(live), -1)
            fast.cut(self._table, live, live, table, np.arange(len(live)), 0)
            some, target = live, max(target, RESTORE_REDUCTION * found.gaps.item())
        groups, improved = dual.groups[some], beta.copy()
        box = beta[some], dual.lower[some], dual.upper[some], groups, dual.group_count
        centred, steps = gradient[some] - found.middles[0][groups], int(work / table.shape[1])
        problem = Subproblem(centred, *box, target, "smo", steps, 0)
        improved[some] = fast.solve(table, problem, None)[0]
        return improved

    def _advance(self, sums: Vector, steps: Vector) -> Vector:
        if len(moved := steps.nonzero()[0]) == 0:
            return sums
        exact = self._exact
        stored = exact.upload(sums)
        if exact is self._fast:
            exact.add_stored(self._table, moved, steps[moved], stored)
            self._telemetry.cache_hits += len(moved)
        else:
            exact.add(self._rows[moved], steps[moved], self._columns, stored)
            self._telemetry.kernel_evaluations += len(moved) * len(steps)
        return exact.download(stored)
