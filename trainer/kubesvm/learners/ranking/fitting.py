"""Train a ranking model."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kubesvm.arrays import Vector
from kubesvm.backends.blas import blas_threads
from kubesvm.errors import InputError
from kubesvm.learners.fitting import Fit, assemble
from kubesvm.learners.functions import Functions
from kubesvm.learners.questions import Questions, Truth
from kubesvm.learners.ranking.coordinates import Coordinates
from kubesvm.learners.ranking.dual import Decomposition
from kubesvm.learners.ranking.linear import Holding
from kubesvm.learners.ranking.newton import Newton
from kubesvm.learners.ranking.queries import Queries
from kubesvm.learners.ranking.rounds import Method, solve
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import Task
from kubesvm.solver.bench import Worker
from kubesvm.solver.workshop import Batch, Workshop

MAX_PAIRS = 100_000_000
"""With a kernel other than the linear one, which has no limit."""
_ALGORITHMS = "newton", "coordinates", "decomposition"
_NARROW, _WIDE = 100, 1000  # features; between these, what counts is whether they outnumber the rows
_MOST_SCANNED = 4e9


def check(task: Task, truth: Truth) -> None:
    _comparable(truth)


def _comparable(truth: Truth) -> Queries:
    queries = Queries.of(truth.targets, truth.groups, truth.weights)
    if not queries.pairs:
        rows = "rows" if truth.weights.all() else "rows that have weight"
        if len(truth.targets) == 1:
            cause = "it has only 1 sample"
        elif len(queries) < 2:
            cause = f"all {rows} have the same label; give a higher one to those that should rank higher"
        else:
            cause = f"within each of its {len(queries):,} queries, all {rows} have the same label; "
            cause += "give rows that should be compared the same qid"
        raise InputError(f"the training data has no comparable pair to rank: {cause}")
    return queries.where(queries.heights > 1)


def _method(task: Task, kernel: Kernel, queries: Queries, worker: Worker) -> tuple[str, Method]:
    """The choice depends only on what a checkpoint must share with its job."""
    if kernel.type != "linear":
        return "decomposition", Decomposition(task, kernel, queries, worker)
    sizes = np.diff(queries.starts).astype(np.float64)
    wide = worker.stock.shard.samples.shape[1] > min(_WIDE, max(_NARROW, len(queries.rows)))
    if task.loss == "hinge" and wide and queries.pairs <= MAX_PAIRS and sizes @ sizes <= _MOST_SCANNED:
        return "coordinates", Coordinates(task.c, Holding(queries, worker, serial=True), worker)
    return "newton", Newton(task, Holding(queries, worker, serial=False), worker)


def fit(task: Task, kernel: Kernel, truth: Truth, workshop: Workshop, vectors_wanted: bool = True) -> Fit:
    """Every rank calls this."""
    queries, linear = _comparable(truth), kernel.type == "linear"
    if not linear and task.loss != "hinge":
        raise InputError(f"ranking with the loss {task.loss} needs the linear kernel")
    if not linear and queries.pairs > MAX_PAIRS:
        raise InputError(
            f"the training data has {queries.pairs:,} comparable pairs, and with a kernel the limit is "
            f"{MAX_PAIRS:,}; use the linear kernel, which has none, or divide the rows into smaller queries"
        )

    def work(worker: Worker, _: list[int]) -> Iterator[tuple[int, Vector]]:
        name, method = _method(task, kernel, queries, worker)
        # BLAS's idle threads would spin against the team's.
        with blas_threads(1), np.errstate(over="ignore", invalid="ignore"):
            found = solve(method, worker)
        yield 0, np.append(_ALGORITHMS.index(name), found.pack())

    results = workshop.run("fit", [Batch([0], len(queries.rows), 1.0, work)], kernel, jointly=True)
    task, functions = replace(task, bias=0.0 if linear else None), Functions.unpack(results[0][1:])
    fitted = assemble(task, kernel, truth, Questions(task, truth), functions, workshop.stock, vectors_wanted)
    facts = {"queries": len(queries), "pairs": queries.pairs, "loss": task.loss}
    return replace(fitted, facts=facts | {"algorithm": _ALGORITHMS[int(results[0][0])]})
