"""Many small problems, as the parts of one dual. They cut their blocks from one kernel matrix, in float64."""

import numpy as np

from kubesvm.arrays import Vector
from kubesvm.backends.base import padded
from kubesvm.backends.precomputed import evaluator_of
from kubesvm.backends.samples import Rows
from kubesvm.model.dual import Dual
from kubesvm.solver.assessment import assess
from kubesvm.solver.engine import Engine
from kubesvm.solver.solution import ENDINGS, Solutions
from kubesvm.telemetry.record import Progress, Telemetry

_WORK = 4e8  # steps times variables, shared among the parts


class Bundle:
    """Each variable stands for its own entry of `rows`, and those of a part add up to zero."""

    def __init__(self, rows: Rows, engine: Engine, telemetry: Telemetry) -> None:
        distinct, self._places = np.unique(rows.index, return_inverse=True)
        rows, self._device, self._telemetry = Rows(rows.samples, distinct), engine.device, telemetry
        evaluator = evaluator_of(engine.device, engine.kernel, engine.arithmetic(rows.samples, True))
        table = evaluator.allocate(len(rows) * padded(len(rows))).reshape(len(rows), -1)
        telemetry.lap("prepare")
        evaluator.tabulate(rows, rows, table)
        self._table = evaluator.download(table)
        telemetry.kernel_evaluations += len(rows) ** 2
        telemetry.cache_misses += len(rows)
        telemetry.lap("block")

    def solve(self, dual: Dual, start: Vector, tolerance: float) -> Solutions:
        """A part that is slow to solve is left where it has got to, as stalled."""
        beta, telemetry, steps = (
            start.copy(),
            self._telemetry,
            int(_WORK / max(len(start), 64 * dual.part_count)),
        )
        sums = self._device.solve_parts(self._table, self._places, dual, beta, 0.9 * tolerance, steps)
        telemetry.cache_hits += len(beta)
        telemetry.lap("inner")
        _, objectives, gaps, _, thresholds = assess(dual, beta, sums + dual.linear)
        if telemetry.on_round:
            telemetry.on_round(
                Progress(
                    1, float(gaps.max()), float(objectives.sum()), len(beta), int(np.count_nonzero(beta))
                )
            )
        endings = np.where(gaps < tolerance, ENDINGS.index("converged"), ENDINGS.index("stalled"))
        ones = np.ones(dual.part_count)
        return Solutions(beta, sums, thresholds, np.array([objectives, gaps, ones, endings, ones]).T)
