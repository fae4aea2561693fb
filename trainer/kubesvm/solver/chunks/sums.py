"""Kernel sums at some rows of a stock, wherever those are."""

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.backends.precision import UNSEEN, probes
from kubesvm.backends.precomputed import evaluator_of
from kubesvm.backends.samples import Rows
from kubesvm.model.kernel import Kernel
from kubesvm.solver.audit import ROWS_A_MESSAGE
from kubesvm.solver.bench import Worker
from kubesvm.solver.engine import Engine

_EXACT_UP_TO = 512  # columns; so few would not repay the check on float32


def kernel_sums(
    worker: Worker, kernel: Kernel, rows: Indices, weights: Vector, at: Indices, allowed: float
) -> tuple[Vector, float]:
    """Return `weights @ K[rows, at]` on every rank, and its error, which is at most what is `allowed`.

    Float32 serves where a few sums in float64 show that it can: at large samples, and at heavy `rows`.
    """
    stock, rng = worker.stock, np.random.default_rng(worker.settings.seed)
    (samples, profile), comm, own = stock.arranged(kernel), stock.comm, np.flatnonzero(stock.places[at] >= 0)
    engine, columns = Engine(kernel, profile, worker.device), Rows(samples, stock.places[at[own]])
    fast, exact = (evaluator_of(worker.device, kernel, engine.arithmetic(samples, x)) for x in (False, True))
    sums, squares = np.zeros(len(own)), 0.0
    for first in range(0, len(rows), ROWS_A_MESSAGE):
        part, factors = (
            stock.rows(kernel, rows[first : first + ROWS_A_MESSAGE]),
            weights[first:][:ROWS_A_MESSAGE],
        )
        evaluator = exact
        if len(own) > _EXACT_UP_TO and fast.dtype != exact.dtype:
            risky = (columns, 1.0), (part, np.abs(factors))
            some = [x[probes(x.samples.norms[x.index] * heft, rng)] for x, heft in risky]
            errors = [fast.expand(part, factors, x) - exact.expand(part, factors, x) for x in some]
            square = (UNSEEN * float(np.abs(np.concatenate(errors)).max())) ** 2
            if square <= allowed**2 * len(part) / len(rows):
                evaluator, squares = fast, squares + square
        sums += evaluator.expand(part, factors, columns)
    worker.telemetry.kernel_evaluations += len(rows) * len(own)
    worker.telemetry.lap("gradient")
    whole = np.empty(len(at))
    whole[comm.concatenate(own)] = comm.concatenate(sums)
    return whole, float(comm.stack(np.array(squares)).max() ** 0.5)
