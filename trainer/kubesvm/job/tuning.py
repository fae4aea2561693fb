"""A job's search for its best settings."""

import math

from kubesvm.job.plan import Plan
from kubesvm.job.problem import Problem
from kubesvm.job.report import CellReport, Score, Tuning, counted
from kubesvm.job.world import together
from kubesvm.learners.folds import folds_of
from kubesvm.learners.grid import Cell, axes_of, cells_of
from kubesvm.learners.tuning import Search
from kubesvm.parallel.communicator import Communicator
from kubesvm.solver.workshop import Workshop
from kubesvm.telemetry.display import Display

_SEARCH_PART = 0.95  # of a job that then trains with the best


def tune(
    plan: Plan, problem: Problem, workshop: Workshop, comm: Communicator, display: Display
) -> tuple[Cell, Tuning]:
    """Every rank calls this, with a workshop of the unscaled samples."""
    assert plan.tune
    base, truth = Cell(plan.model.task(), problem.kernel), problem.truth
    with together(comm):
        axes = axes_of(base, plan.tune.grid())
        cells, folds = (
            cells_of(base, axes),
            folds_of(truth, problem.groups, plan.tune.folds, plan.solver.seed),
        )
        search = Search(cells, folds, truth, plan.tune.metric, plan.data.scale)
    if search.losses:
        display.warn(search.losses[0])
    display.note(f"Cross-validating {counted(len(cells), 'setting')} on {search.count:,} folds")
    scores = search.run(workshop, _SEARCH_PART)
    reports = [
        CellReport(
            settings={name: cell.setting(name) for name in axes},
            score=mean if math.isfinite(mean) else None,
            spread=spread if math.isfinite(spread) else None,
            converged=converged,
        )
        for cell, mean, spread, converged in zip(
            cells, scores.means.tolist(), scores.spreads.tolist(), scores.converged.tolist(), strict=True
        )
    ]
    with together(comm):
        best = scores.best
    pooled = Score.of(len(folds), scores.pooled[best])
    return cells[best], Tuning(
        metric=scores.metric, folds=search.count, best=reports[best], pooled=pooled, cells=reports
    )
