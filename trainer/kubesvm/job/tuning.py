"""A job's cross-validation: a search for its best settings, or a trial of its own."""

import csv
import io
import math

import numpy as np

from kubesvm.job.plan import PICTURE, TABLE, Plan
from kubesvm.job.problem import Problem
from kubesvm.job.report import CellReport, Score, Tuning, Validation, counted
from kubesvm.job.world import together
from kubesvm.learners.folds import folds_of
from kubesvm.learners.grid import Cell, axes_of, cells_of
from kubesvm.learners.tuning import Search
from kubesvm.parallel.communicator import Communicator
from kubesvm.solver.workshop import Workshop
from kubesvm.telemetry.display import Display

_SEARCH_PART = 0.95  # of a job that then trains with the best


def validate(
    plan: Plan, problem: Problem, workshop: Workshop, comm: Communicator, display: Display
) -> Validation:
    """Every rank calls this, or `tune`, with a workshop of the unscaled samples."""
    with together(comm):
        search = _search([Cell(plan.task(), problem.kernel)], plan, problem, display)
    scores = search.run(workshop)
    return Validation(score=Score.of(problem.shape[0], scores.pooled[0]), converged=bool(scores.converged[0]))


def tune(
    plan: Plan, problem: Problem, workshop: Workshop, comm: Communicator, display: Display
) -> tuple[Cell, Tuning]:
    assert plan.tune
    base = Cell(plan.task(), problem.kernel)
    with together(comm):
        axes = axes_of(base, plan.tune.grid())
        cells = cells_of(base, axes)
        search = _search(cells, plan, problem, display)
    if base.task.type == "one-class" and not (problem.truth.targets == -1).any():
        display.warn("no sample has the label -1 of an outlier, so the model that accepts most will win")
    scores = search.run(workshop, _SEARCH_PART)
    with together(comm):
        best = scores.best
    columns = scores.means, scores.spreads, scores.converged, np.argsort(scores.order) + 1
    reports = [
        CellReport(
            settings={name: cell.setting(name) for name in axes},
            score=mean if math.isfinite(mean) else None,
            spread=spread if math.isfinite(spread) else None,
            converged=converged,
            place=place,
        )
        for cell, mean, spread, converged, place in zip(cells, *(x.tolist() for x in columns), strict=True)
    ]
    pooled = Score.of(problem.shape[0], scores.pooled[best])
    return cells[best], Tuning(
        metric=scores.metric, folds=search.count, best=reports[best], pooled=pooled, cells=reports
    )


def _search(cells: list[Cell], plan: Plan, problem: Problem, display: Display) -> Search:
    assert plan.tune
    folds = folds_of(problem.truth, problem.truth.groups, plan.tune.folds, plan.solver.seed)
    search = Search(cells, folds, problem.truth, plan.tune.metric, plan.data.scale)
    if search.count < plan.tune.folds:
        display.warn("there are more folds than samples, so each sample is left out in turn")
    if search.losses:
        display.warn(search.losses[0])
    # LIBSVM's grid.py takes any line with "Cross" in it for the result.
    display.note(f"Validating {counted(len(cells), 'setting')} on {search.count:,} folds")
    return search


def search_files(tuning: Tuning, display: Display) -> dict[str, bytes]:
    """Return the table and, if it can be drawn, the picture. `tuning` learns which."""
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow([*tuning.best.settings, tuning.metric, "spread", "converged", "place"])
    writer.writerows(
        [*cell.settings.values(), cell.score, cell.spread, str(cell.converged).lower(), cell.place]
        for cell in tuning.cells
    )
    files = {TABLE: table.getvalue().encode()}
    try:
        from kubesvm.job.canvas import png
        from kubesvm.job.tune_plot import draw_search

        files[PICTURE], tuning.drawn = png(lambda: draw_search(tuning)), True
    except Exception as error:  # which must not cost the model
        display.warn(f"cannot draw the search: {type(error).__name__}: {error}")
    return files
