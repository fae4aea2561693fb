"""A problem whose whole kernel matrix is one block needs no decomposition, only the inner solver.

Each round starts from a gradient in float64, so the block's rounding does not reach the answer.
"""

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.backends.base import Subproblem, padded
from kubesvm.backends.precomputed import evaluator_of
from kubesvm.backends.profile import Profile
from kubesvm.backends.samples import Rows
from kubesvm.jit import compiled
from kubesvm.model.dual import Dual
from kubesvm.solver.checkpointing import Checkpointing, Paused, Snapshot
from kubesvm.solver.engine import Engine
from kubesvm.solver.policy import FLOAT32_TOLERANCE
from kubesvm.solver.settings import MAX_WORKING_SET, Settings
from kubesvm.solver.solution import Solution
from kubesvm.solver.working_set import Margins
from kubesvm.telemetry.record import Progress, Telemetry

_CYCLES = 1.2e7  # the most that a block may cost for one solve
_EXACT_CYCLES = 2e5  # so few do not repay a second arithmetic
_SMALL_BYTES = 4 * 2**20  # what a working set's block takes anyway
_ROUNDS, _STEPS = 4, 25  # and the steps of a round, for each variable


def fits_block(variables: int, solves: int, profile: Profile, settings: Settings, memory: int) -> bool:
    """Whether so many solves over the same variables are sooner done in one block."""
    steered = (
        settings.chosen_algorithm != "smo" or settings.working_set or settings.entering or settings.max_rounds
    )
    return (
        not steered
        and variables <= MAX_WORKING_SET
        and variables**2 * profile.entry_cycles <= _CYCLES * solves**0.5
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

    def solve(self, dual: Dual, tolerance: float, checkpointing: Checkpointing) -> Solution | Snapshot:
        """Return the solution or, if it is slow to come, a point for the full loop to go on from."""
        telemetry, start, count = self._telemetry, checkpointing.resume, len(dual.rows)
        beta, base, sums = start.beta if start else dual.start, np.zeros(count), np.zeros(padded(count))
        if start and start.precision == "float64":
            base, sums[:count] = start.base, start.sums[dual.rows]
        first = rounds = start.rounds if start else 0
        figures = np.empty((4, dual.groups.max() + 1))
        while True:
            sums, base = self._advance(sums, beta - base), beta
            gradient = sums[:count] + dual.linear
            objective, support = _assess(
                gradient, beta, dual.linear, dual.lower, dual.upper, dual.groups, figures
            )
            margins, by_row = Margins(figures[0], figures[1]), np.empty(dual.rows[-1] + 1)
            by_row[dual.rows], gap, middle = sums[:count], margins.gap, margins.middle
            telemetry.lap("gradient")
            if gap < tolerance:
                thresholds = np.divide(figures[2], figures[3], out=middle, where=figures[3] > 0)
                return Solution(
                    dual.rows, beta, by_row, thresholds, objective, gap, rounds, "float64", "converged"
                )
            if (stop := checkpointing.stop_wanted()) or rounds == first + _ROUNDS:
                point = Snapshot(dual.rows, beta, beta, by_row, rounds, self._fast.dtype.name)  # type: ignore[arg-type]
                if not stop:
                    return point
                checkpointing.save(point)
                raise Paused
            if telemetry.on_round:
                telemetry.on_round(Progress(rounds, gap, objective, count, support))
            box = beta, dual.lower, dual.upper, dual.groups, len(middle)
            problem = Subproblem(
                gradient - middle[dual.groups], *box, 0.9 * tolerance, "smo", 2000 + _STEPS * count, 0
            )
            beta, rounds = self._fast.solve(self._table, problem, None)[0], rounds + 1
            telemetry.lap("inner")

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


@compiled
def _assess(
    gradient: Vector, beta: Vector, linear: Vector, lower: Vector, upper: Vector, groups: Indices, out: Vector
) -> tuple[float, int]:
    """Return the objective and the variables that are not zero.

    For each group, `out` gets the `Margins`, and then the sum and the count of its free gradients.
    """
    for group in range(out.shape[1]):
        out[0, group], out[1, group], out[2, group], out[3, group] = np.inf, -np.inf, 0, 0
    objective, support = 0.0, 0
    for v in range(len(beta)):
        group, rises, falls = groups[v], beta[v] < upper[v], beta[v] > lower[v]
        if rises:
            out[0, group] = min(out[0, group], gradient[v])
        if falls:
            out[1, group] = max(out[1, group], gradient[v])
        if rises and falls:
            out[2, group] += gradient[v]
            out[3, group] += 1
        objective += 0.5 * beta[v] * (gradient[v] + linear[v])
        support += beta[v] != 0
    return objective, support
