"""A model before and after its reduction."""

import time

from kubesvm.arrays import Matrix
from kubesvm.job.report import ReductionReport, Score, Stage
from kubesvm.learners.prediction import Predictor
from kubesvm.learners.reduction import Reduction
from kubesvm.learners.verdicts import predictions
from kubesvm.model.trained import Model

_TIMED_ROWS = 10_000


def stage_of(model: Model, size: int, samples: Matrix, threads: int | None, score: Score | None) -> Stage:
    """Time the model on some of `samples`. The first run, which may compile, is the slower of the two."""
    predictor, samples, times = Predictor(model), samples[:_TIMED_ROWS], []
    for _ in range(2):
        started = time.perf_counter()
        predictor.apply(predictions, samples, threads)
        times.append(time.perf_counter() - started)
    return Stage(
        support_vectors=model.coefficients.shape[1],
        bytes=size,
        rows_per_second=round(samples.shape[0] / min(times)),
        score=score and score.model_copy(update={"labels": None, "confusion": None}),
    )


def account_of(found: Reduction, before: Stage, after: Stage, seconds: float) -> ReductionReport:
    return ReductionReport(
        before=before,
        after=after,
        seconds=seconds,
        loss=found.loss,
        basis=found.basis,
        shortfall=found.shortfall,
    )
