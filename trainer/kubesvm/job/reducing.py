"""Reducing the model that a job has trained. Rank 0 does it, and the test data has no say in it."""

import io
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kubesvm.backends.precomputed import Precomputed
from kubesvm.job.comparison import account_of, stage_of
from kubesvm.job.plan import Plan
from kubesvm.job.problem import Problem
from kubesvm.job.report import ReductionReport, Score
from kubesvm.job.world import together
from kubesvm.learners.fitting import Fit
from kubesvm.learners.judging import Evidence, judged_rows
from kubesvm.learners.reduction import check_target, reduce_model
from kubesvm.model.files import encode_model
from kubesvm.model.npz import read_npz, write_npz
from kubesvm.model.trained import Model
from kubesvm.parallel.communicator import Communicator
from kubesvm.solver.stock import Stock


def check_reducible(plan: Plan, problem: Problem, comm: Communicator) -> None:
    """Refuse before training what would be refused after it."""
    if plan.reduce:
        with together(comm):
            check_target(plan.reduce.target(), len(problem.truth.labels), plan.model.multiclass)


def reduce_trained(
    plan: Plan,
    problem: Problem,
    fitted: Fit,
    comm: Communicator,
    threads: int,
    dress: Callable[[Fit], Model],
    score_of: Callable[[Model], Score | None],
) -> tuple[Model, Score | None, ReductionReport | None]:
    """Every rank calls this. Return the model to publish, and on rank 0 its score and the account of it.

    `dress` gives a fit's model what it needs to read the user's data.
    """
    assert plan.reduce
    assert plan.model_path
    full, evidence = dress(fitted), _evidence(plan, problem, comm)
    matrix = problem.kernel.matrix if isinstance(problem.kernel, Precomputed) else None
    model, stream, started = full, io.BytesIO(), time.perf_counter()
    with together(comm):
        if comm.rank == 0:
            found = reduce_model(
                fitted.model, plan.reduce.target(), evidence, threads, plan.solver.seed, matrix
            )
            model = dress(replace(fitted, model=found.model, support=fitted.support[found.kept]))
            write_npz(model, stream)
    seconds, content = time.perf_counter() - started, comm.concatenate(np.frombuffer(stream.getvalue(), "u1"))
    if comm.rank:
        model = read_npz(io.BytesIO(content.tobytes()), "the reduced model")
    scores = score_of(full), score_of(model)
    if comm.rank:
        return model, None, None
    before, after = (
        stage_of(bare, len(encode_model(each, plan.model_path)), evidence.samples, threads, score)
        for bare, each, score in zip((fitted.model, found.model), (full, model), scores, strict=True)
    )
    return model, scores[1], account_of(found, before, after, seconds)


def _evidence(plan: Plan, problem: Problem, comm: Communicator) -> Evidence:
    """Bring training rows to rank 0, scaled."""
    truth, used = problem.truth, np.flatnonzero(problem.truth.weights)
    rows, labels = used[judged_rows(len(used), plan.solver.seed)], None
    if plan.model.type != "transductive":  # whose few labels measure less than its own predictions do
        labels = (
            truth.labels[truth.targets[rows].astype(np.int64)] if len(truth.labels) else truth.targets[rows]
        )
    if isinstance(problem.kernel, Precomputed):
        matrix = problem.kernel.matrix
        samples = matrix if len(rows) == len(matrix) else matrix[rows]
    else:
        samples = Stock(problem.shard, problem.shape[0], comm).fetch(rows, comm.rank == 0)
    return Evidence(samples, labels, "the training data")
