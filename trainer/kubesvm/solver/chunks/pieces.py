"""Solve for some of a dual's variables, while the others stay as they are."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.blas import blas_threads
from kubesvm.backends.gram import gram_of
from kubesvm.model.dual import Dual
from kubesvm.model.kernel import Kernel
from kubesvm.solver.bench import Bench, Worker
from kubesvm.solver.chunks.passing import passed_on
from kubesvm.solver.chunks.sums import kernel_sums
from kubesvm.solver.reduction import reduce_to
from kubesvm.solver.settings import Chunks
from kubesvm.solver.warm import feasible


class Piece(NamedTuple):
    """Some variables. One that is not `live` has been dropped to zero or, by a reduction, frozen."""

    beta: Vector
    coefficients: Vector
    """What each counts for in the function. They differ from β only after a reduction."""
    live: Array
    gradient: Vector


@dataclass(frozen=True)
class Pieces:
    """`rows` are those of the stock that the dual's variables stand for."""

    dual: Dual
    rows: Indices
    kernel: Kernel
    chunks: Chunks
    tolerance: float

    def part(self, variables: Indices) -> Dual:
        part = self.dual.some(variables, np.unique(self.dual.rows[variables], return_inverse=True)[1])
        part.group_count = self.dual.group_count
        return part

    def improve(
        self, worker: Worker, variables: Indices, beta: Vector, gradient: Vector, tolerance: float
    ) -> tuple[Vector, Vector]:
        """Return their new β and gradient. What is solved for is the step, so the others need no kernel."""
        part = self.part(variables)
        step = Dual(gradient, part.lower - beta, part.upper - beta, part.rows, part.groups)
        settings = replace(worker.settings.within_chunks(), tolerance=tolerance)
        inner = replace(worker, settings=settings, shelves=None)  # those are for whole classes
        rows = self.rows[variables[np.diff(part.rows, prepend=-1) > 0]]
        solved = Bench(inner, worker.stock, self.kernel, rows).solve(step)
        ends = [solved.beta <= step.lower, solved.beta >= step.upper]  # sums round, and bounds must be exact
        moved = np.select(ends, [part.lower, part.upper], np.clip(beta + solved.beta, part.lower, part.upper))
        return moved, gradient + solved.sums[step.rows]

    def train(
        self,
        worker: Worker,
        variables: Indices,
        beta: Vector,
        coefficients: Vector,
        tolerance: float,
        last: bool,
    ) -> Piece:
        """Solve for the variables as if there were no others. Then, unless that was the `last`, pass on."""
        rows, used = self.rows[variables], coefficients.nonzero()[0]
        sums = kernel_sums(worker, self.kernel, rows[used], coefficients[used], rows, tolerance / 10)[0]
        moved, gradient = self.improve(worker, variables, beta, sums + self.dual.linear[variables], tolerance)
        piece = Piece(moved, _following(coefficients, beta, moved), np.ones(len(rows), bool), gradient)
        piece = piece if last else self._passed(variables, piece)
        most = self.chunks.reduce_to
        if last or most is None or np.count_nonzero(piece.coefficients) <= most:
            return piece
        return self._reduced(worker, rows, piece, most)

    def _passed(self, variables: Indices, piece: Piece) -> Piece:
        """Those that stay make up for the sums of those that are dropped. In a ν task they could not."""
        part, (beta, coefficients, _, gradient) = self.part(variables), piece
        live = passed_on(part, beta, gradient, self.chunks, self.tolerance) | (coefficients != beta)
        if self.dual.start.any():
            live |= beta != 0
        if not beta[~live].any():
            return piece._replace(live=live)
        part.start, part.lower, part.upper = beta, part.lower * live, part.upper * live
        moved = feasible(part, beta, gradient)
        return Piece(moved, _following(coefficients, beta, moved), live, gradient)

    def _reduced(self, worker: Worker, rows: Indices, piece: Piece, most: int) -> Piece:
        stock, used = worker.stock, piece.coefficients.nonzero()[0]
        samples, coefficients = stock.rows(self.kernel, rows[used]), np.zeros(len(rows))
        if stock.comm.rank == 0:
            gram = gram_of(samples, self.kernel, worker.device)
            with blas_threads(1):
                kept, weights = reduce_to(most, gram, piece.coefficients[None, used], worker.settings.seed)
            coefficients[used[kept]] = weights[0]
        stock.comm.broadcast(coefficients)
        live = piece.live & ((coefficients != 0) | (piece.coefficients == 0))
        return piece._replace(coefficients=coefficients, live=live)


def _following(coefficients: Vector, beta: Vector, moved: Vector) -> Vector:
    """Return the coefficients after β's step. Those that equalled β still do, to the bit."""
    return np.where(coefficients == beta, moved, coefficients + (moved - beta))
