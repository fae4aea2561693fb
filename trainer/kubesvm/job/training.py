"""What each rank does for a plan: load, solve, score and report."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from kubesvm.backends.cpu.compiling import on_first_compile
from kubesvm.job.advice import Run, advise
from kubesvm.job.census import gather_rank_reports, serve_metrics
from kubesvm.job.plan import Plan
from kubesvm.job.problem import Problem, load_problem
from kubesvm.job.report import MOST_FUNCTIONS, FunctionReport, Point, Report, Seconds
from kubesvm.job.resumable import resumably
from kubesvm.job.testing import mark
from kubesvm.job.tuning import tune
from kubesvm.job.world import together
from kubesvm.learners.fitting import Fit, fit
from kubesvm.learners.grid import Cell
from kubesvm.learners.questions import Questions, Truth
from kubesvm.model.files import encode_model
from kubesvm.model.task import Task
from kubesvm.model.trained import Model
from kubesvm.parallel.communicator import Communicator
from kubesvm.solver.workshop import Workshop
from kubesvm.telemetry.course import Course
from kubesvm.telemetry.display import Display
from kubesvm.telemetry.record import Progress, Telemetry

_IMPLIED = {"c-svc": "nu", "epsilon-svr": "nu", "nu-svc": "c", "nu-svr": "epsilon"}


def train(plan: Plan, comm: Communicator, display: Display) -> tuple[bytes, Report] | None:
    """Return the content of the model file and the report, on rank 0 only."""
    course, compiled = Course(plan.solver.tolerance), np.zeros(1)

    def on_compile() -> None:
        compiled[0] = 1
        display.compiling()

    def on_round(progress: Progress) -> None:
        course.note(progress)
        display.progress(progress)

    with on_first_compile(on_compile):
        telemetry = Telemetry(on_round=None if comm.rank else on_round)
        if plan.devices[comm.rank % len(plan.devices)] == "cuda":  # or it would be a CPU while it loads
            telemetry.device = "cuda"
        serve_metrics(telemetry, course, comm, display)
        problem = load_problem(plan, comm, display)
        telemetry.lap("load")

        started, settings, test = time.perf_counter(), plan.settings(comm.rank, comm.size), problem.test
        (task, kernel), tuning = Cell(plan.model.task(), problem.kernel), None
        with resumably(plan, problem, comm, display) as keeping:
            resumed_at = sum(x.rounds for x in keeping.ledger.begun.values()) if keeping.ledger else None
            workshop = Workshop(problem.unscaled, problem.shape[0], settings, comm, telemetry, keeping)
            if plan.tune:
                (task, kernel), tuning = tune(plan, problem, workshop, comm, display)
                if problem.scaling:
                    workshop.restock(problem.shard)
            with together(comm):
                Questions(task, problem.truth).check(task)
            fitted = fit(
                task, kernel, problem.truth, workshop, comm.rank == 0 or bool(test and len(test.rows))
            )
        del workshop
        rounds, model = sum(int(x.figures.rounds) for x in fitted.functions), _model(fitted, problem)
        last = Progress(
            max(rounds, course.latest.round if course.latest else 0),
            fitted.gap,
            fitted.objective,
            0,
            len(fitted.support),
        )
        course.finish(last, model.converged)
        seconds = time.perf_counter() - started
        score = (
            mark(model, test, comm, telemetry.threads, telemetry.device, settings.cache_mb) if test else None
        )
    any_compiled = bool(comm.total(compiled)[0])
    if comm.rank > 0:
        gather_rank_reports(telemetry, comm)
        return None
    content = encode_model(model, plan.model_path)
    report = Report(
        **_figures(fitted, task, problem.truth),
        tolerance=plan.solver.tolerance,
        rounds=rounds,
        resumed_at_round=resumed_at,
        algorithm=settings.chosen_algorithm,
        rows=problem.shape[0],
        features=problem.shape[1],
        test=score,
        tune=tuning,
        ranks=gather_rank_reports(telemetry, comm),
        history=[
            Point(round=x.round, seconds=at - started, gap=x.gap, objective=x.objective)
            for at, x in course.points
        ],
        seconds=Seconds(load=telemetry.seconds["load"], train=seconds, total=time.time() - plan.started),
    )
    report.advice = advise(
        Run(report, plan.solver.settings(), plan.data.train, telemetry.dear_kernel, any_compiled)
    )
    return content, report


def _model(fitted: Fit, problem: Problem) -> Model:
    model = replace(fitted.model, scaling=problem.scaling, schema=problem.schema)
    return model if problem.serials is None else replace(model, vectors=problem.serials[fitted.support, None])


def _figures(fitted: Fit, task: Task, truth: Truth) -> dict[str, Any]:
    """Return the report's fields that describe the model."""
    model, functions, sides = fitted.model, fitted.functions, Questions(task, truth).sides
    reports = [
        FunctionReport(
            classes=[truth.names[side[number]] for side in sides if side is not None and truth.names],
            converged=not figures.ending,
            objective=figures.objective,
            rho=-figures.intercept,
            support_vectors=len(rows),
            bounded_support_vectors=int(figures.bounded),
            rounds=int(figures.rounds),
            **({_IMPLIED[task.type]: figures.implied} if task.type in _IMPLIED else {}),
        )
        for number, (figures, rows, _) in enumerate(functions[:MOST_FUNCTIONS])
    ]
    return {
        "converged": model.converged,
        "ending": fitted.ending,
        "objective": fitted.objective,
        "rho": reports[0].rho if len(functions) == 1 else None,
        "gap": fitted.gap,
        "support_vectors": len(fitted.support),
        "bounded_support_vectors": sum(int(x.figures.bounded) for x in functions),
        "precision": "float64" if all(x.figures.exact for x in functions) else "float32",
        "type": task.type,
        "c": task.c,
        "nu": None if task.type in ("c-svc", "epsilon-svr") else task.nu,
        "epsilon": task.epsilon if task.type == "epsilon-svr" else None,
        "classes": len(model.labels) or None,
        "multiclass": model.multiclass if len(model.labels) > 2 else None,
        "kernel": model.kernel,
        "functions": reports,
    }
