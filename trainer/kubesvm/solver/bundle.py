"""Many small problems, as the parts of one dual. They cut their blocks from one kernel matrix, in float64."""

import numpy as np

from kubesvm.arrays import Vector
from kubesvm.backends.base import PADDING, padded
from kubesvm.backends.precomputed import evaluator_of
from kubesvm.backends.samples import Rows
from kubesvm.model.dual import Dual
from kubesvm.solver.engine import Engine
from kubesvm.solver.solution import Solutions
from kubesvm.telemetry.record import Progress, Telemetry

_WORK = 4e8  # steps times variables, shared among the parts
_LATE_STEPS = 100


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

    def solve(self, dual: Dual, start: Vector, tolerance: float, late: bool) -> Solutions:
        """A part that is slow to solve is left where it has got to. It gets few steps if time is up."""
        beta, telemetry = start.copy(), self._telemetry
        steps = _LATE_STEPS if late else int(_WORK / max(len(start), PADDING * dual.part_count))
        sums = self._device.solve_parts(self._table, self._places, dual, beta, 0.9 * tolerance, steps)
        telemetry.cache_hits += len(beta)
        telemetry.lap("inner")
        found = Solutions.at(dual, beta, sums, tolerance, "time-limit")
        if telemetry.on_round:
            gap, objective = float(found.gaps.max()), float(found.objectives.sum())
            telemetry.on_round(Progress(1, gap, objective, len(beta), int(np.count_nonzero(beta))))
        return found
