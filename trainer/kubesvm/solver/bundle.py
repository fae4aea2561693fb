"""Small problems, as the parts of one dual, in float64. Only the kernel rows that their steps need are made.

Samples of few features give those rows directly. Others are tabulated first, for all parts together.
"""

from typing import Literal

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.base import PADDING, Evaluator, Parts, Source, padded
from kubesvm.backends.formula import formula
from kubesvm.backends.precomputed import Precomputed
from kubesvm.backends.samples import Rows, read_only
from kubesvm.model.dual import Dual
from kubesvm.model.kernel import Kernel
from kubesvm.solver import interior
from kubesvm.solver.assessment import Assessment
from kubesvm.solver.engine import Engine
from kubesvm.solver.policy import FLOAT32_TOLERANCE, RESTORE_REDUCTION, SHRINK_BELOW
from kubesvm.solver.radius import squared_radius
from kubesvm.solver.small import FEW, MOST_WORK, Point, Small
from kubesvm.solver.stock import Stock
from kubesvm.telemetry.record import Telemetry

_NARROW = 64  # features
_MOST_VARIABLES = 2**16  # that the inner solver can tell apart
# Single rows are several times dearer than those of a sweep, and steps in float64 twice as dear. So a problem
# whose whole matrix would cost more than this has only a trial, unless it shares the threads with others.
_LONE_CYCLES, _PART_CYCLES = 7e6, 3e7
_ROW_CYCLES = 7e4  # past which even a trial costs too much
_TRIAL_STEPS, _FEW_SHARE, _FIRST_GAP = 32, 1 / 8, 2.0
_TABLE_MB = 48
_LONE_ROUNDS, _ROUNDS = 4, 10
_LEAST_WORK, _LATE_STEPS = 2e6, 100


def is_narrow(stock: Stock) -> bool:
    """Whether one kernel row by itself is cheap. A precomputed kernel's samples have one feature."""
    return bool(stock.shard.samples.shape[1] <= _NARROW)


def fits_bundle(variables: int, stock: Stock, kernel: Kernel) -> bool:
    """Whether a lone problem is worth starting in one."""
    cheap = isinstance(kernel, Precomputed) or variables * _entry_cycles(stock) <= _ROW_CYCLES
    return is_narrow(stock) and variables <= _MOST_VARIABLES and cheap


def most_rows_of_pair(stock: Stock, classes: int, cache_mb: float | None) -> int:
    """Return the size up to which pairs gain by being bundled. Wide samples must all fit one table."""
    if is_narrow(stock):
        return int((_PART_CYCLES / _entry_cycles(stock)) ** 0.5)
    rows, room = len(stock.places), _TABLE_MB if cache_mb is None else min(_TABLE_MB, cache_mb)
    return rows if 8 * rows**2 <= room * 2**20 and classes * rows < _MOST_VARIABLES else 0


def _entry_cycles(stock: Stock) -> float:
    return float(2 + stock.shard.samples.shape[1] / 4)


class Bundle(Small):
    """A dual's rows count among `rows`, which are of the stock as it is arranged."""

    def __init__(self, stock: Stock, rows: Rows, engine: Engine, memory: int, telemetry: Telemetry) -> None:
        self._engine, self._telemetry, self._samples, kernel = engine, telemetry, rows.samples, engine.kernel
        self._cycles, self._gap = _entry_cycles(stock), 0.0
        arithmetic, places, matrix = engine.arithmetic(rows.samples, True), rows.index, stock.shard.samples
        telemetry.device, looked_up = engine.device.name, True
        if isinstance(kernel, Precomputed):
            matrix, places = kernel.matrix, matrix[places, 0].astype(np.int64) - 1
        elif not is_narrow(stock):
            distinct, places = np.unique(places, return_inverse=True)
            matrix = self._table(Rows(rows.samples, distinct), engine.device.evaluator(kernel, arithmetic))
        else:
            looked_up = False
            if sparse.issparse(matrix) or not (matrix.dtype == np.float64 and matrix.flags.c_contiguous):
                if len(places) < matrix.shape[0]:
                    matrix, places = matrix[places], np.arange(len(places))
                matrix = matrix.toarray() if sparse.issparse(matrix) else matrix
            matrix = np.require(matrix, np.float64, ["C", "A", "E"])
        self._radius = squared_radius(kernel, stock)
        shape = formula(kernel, True, arithmetic.near_one)
        self._source, self._places = Source(read_only(matrix), looked_up, shape, memory), places
        telemetry.lap("prepare")

    def _table(self, rows: Rows, evaluator: Evaluator) -> Array:
        table, telemetry = evaluator.allocate(len(rows) * padded(len(rows))), self._telemetry
        telemetry.lap("prepare")
        evaluator.tabulate(rows, rows, table := table.reshape(len(rows), -1))
        telemetry.kernel_evaluations += len(rows) ** 2
        telemetry.lap("block")
        return evaluator.download(table)

    def _precision(self, tolerance: float) -> Literal["float32", "float64"]:
        return self._engine.arithmetic(self._samples, tolerance < FLOAT32_TOLERANCE).precision

    def _round(
        self, dual: Dual, point: Point, tolerance: float, done: int, late: bool
    ) -> tuple[Vector, Vector] | None:
        starts, found = dual.parts.searchsorted(np.arange(dual.part_count + 1)), point.found
        sizes, targets = starts[1:] - starts[:-1], np.zeros(dual.part_count) + 0.9 * tolerance
        if done == _ROUNDS and sizes.max() <= interior.MOST_VARIABLES:  # a block has a better way
            return None
        if found and not np.isfinite(found.gaps).all():
            return None
        unsolved = found.gaps >= tolerance if found else sizes > 0
        most = MOST_WORK * np.minimum(1, 4 * sizes / (sizes @ unsolved)) * unsolved
        work = np.minimum((1 + done) * (_LEAST_WORK + sizes**2 / 2), most)
        if dual.part_count == 1 and not self._source.looked_up:
            if not (allowed := self._allowance(point, done)):
                return None
            work = np.minimum(allowed, work)
        if found:
            return self._again(dual, starts, point, found, targets, work)
        middles = np.zeros((dual.part_count, dual.group_count))
        work = np.minimum(sizes * _LATE_STEPS, work) if late else work
        return self._steps(dual, slice(None), starts, point, middles, targets, work)

    def _afresh(self, dual: Dual, beta: Vector) -> Vector:
        starts, none = dual.parts.searchsorted(np.arange(dual.part_count + 1)), np.zeros(dual.part_count)
        middles = np.zeros((dual.part_count, dual.group_count))
        return self._steps(dual, slice(None), starts, Point(beta, 0 * beta, 0 * beta), middles, none, none)[1]

    def _allowance(self, point: Point, done: int) -> float:
        """Return the most work for a lone problem's round, or 0 if a block or the loop would now be quicker.

        One on trial must have few rows to catch up with, and then halve its gap or leave few in play.
        """
        count, found, last_gap = len(point.beta), point.found, self._gap
        self._gap = found.gaps.item() if found else _FIRST_GAP
        if done == _LONE_ROUNDS:
            return 0
        if count**2 * self._cycles <= _LONE_CYCLES or (found and found.live.mean() <= _FEW_SHARE):
            return MOST_WORK
        easy = self._gap <= last_gap / 2 if found else np.mean(point.beta != point.base) <= _FEW_SHARE
        first = min(_FEW_SHARE / 2 * count**2, _LONE_CYCLES / 4 / self._cycles)
        return max(_TRIAL_STEPS * count, first) * 4.0**done if easy else 0

    def _again(
        self, dual: Dual, starts: Indices, point: Point, found: Assessment, targets: Vector, work: Vector
    ) -> tuple[Vector, Vector]:
        """The steps leave out settled variables where those are most. The sums get only the net change."""
        sizes, beta, sums = np.diff(starts), point.beta.copy(), point.sums.copy()
        shrinks = (np.bincount(dual.parts, found.live) < SHRINK_BELOW * sizes) & (sizes > FEW)
        limits = found.middles, np.maximum(targets, np.where(shrinks, RESTORE_REDUCTION * found.gaps, 0))
        every = work[dual.parts].nonzero()[0]
        some = every[found.live[every] | ~shrinks[dual.parts[every]]]
        beta[some], _ = self._steps(dual, some, some.searchsorted(starts), point, *limits, work)
        point = point._replace(beta=beta)
        _, sums[every] = self._steps(dual, every, every.searchsorted(starts), point, *limits, 0 * work)
        return beta, sums

    def _steps(
        self,
        dual: Dual,
        some: Indices | slice,
        starts: Indices,
        point: Point,
        middles: Vector,
        targets: Vector,
        work: Array,
    ) -> tuple[Vector, Vector]:
        """Return the new β and sums of some variables. `starts` count among those."""
        beta, sums, telemetry = point.beta[some].copy(), point.sums[some].copy(), self._telemetry
        box = dual.linear[some], dual.lower[some], dual.upper[some], dual.groups[some]
        steps = (work / np.maximum(starts[1:] - starts[:-1], PADDING)).astype(np.int64)
        places, lag = self._places[dual.rows[some]], beta - point.base[some]
        parts = Parts(starts, places, *box, beta, lag, sums, middles, targets, steps)
        made = self._engine.device.solve_parts(self._source, parts)
        telemetry.kernel_evaluations += made
        telemetry.cache_misses += made * len(steps) // len(beta)
        telemetry.lap("inner")
        return beta, sums
