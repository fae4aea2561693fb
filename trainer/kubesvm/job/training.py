"""What each rank does for a plan: load, solve, score and report."""

import time
from dataclasses import replace

import numpy as np

from kubesvm.backends.cpu.compiling import on_first_compile
from kubesvm.job import scoring
from kubesvm.job.advice import Run, advise
from kubesvm.job.census import gather_rank_reports, serve_metrics
from kubesvm.job.plan import Plan
from kubesvm.job.problem import Problem, load_problem
from kubesvm.job.report import Point, Report, Seconds
from kubesvm.job.resumable import solve_resumably
from kubesvm.job.world import together
from kubesvm.learners.svc import svc_model
from kubesvm.model.files import encode_model
from kubesvm.model.trained import Model
from kubesvm.parallel.communicator import Communicator
from kubesvm.solver.solution import Solution
from kubesvm.solver.summary import share_support
from kubesvm.telemetry.course import Course
from kubesvm.telemetry.display import Display
from kubesvm.telemetry.record import Progress, Telemetry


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

        started = time.perf_counter()
        solution, resumed_at = solve_resumably(plan, problem, comm, telemetry, display)
        last = Progress(solution.rounds, solution.gap, solution.objective, 0, len(solution.support))
        course.finish(last, solution.converged)
        seconds = time.perf_counter() - started

        model, score = None, None
        if problem.test:
            solution = share_support(solution, len(problem.test.labels) > 0, comm)
            with together(comm):
                model = _model(solution, problem)
                predictions = scoring.predict(model, problem.test, telemetry.threads, telemetry.device)
            score = scoring.score(predictions, problem.test.labels, comm)
    any_compiled = bool(comm.total(compiled)[0])
    if comm.rank > 0:
        gather_rank_reports(telemetry, comm)
        return None
    model = model or _model(solution, problem)
    solution = replace(solution, vectors=None)  # the model has its own copy
    content = encode_model(model, plan.model_path)
    report = Report(
        converged=solution.converged,
        ending=solution.ending,
        objective=solution.objective,
        rho=-model.intercept,
        gap=solution.gap,
        tolerance=plan.solver.tolerance,
        support_vectors=len(solution.support),
        bounded_support_vectors=solution.bounded,
        rounds=solution.rounds,
        resumed_at_round=resumed_at,
        algorithm=solution.algorithm,
        precision=solution.precision,
        type=plan.model.type,
        c=plan.model.c,
        kernel=problem.kernel,
        rows=problem.shape[0],
        features=problem.shape[1],
        test=score,
        ranks=gather_rank_reports(telemetry, comm),
        history=[
            Point(round=x.round, seconds=at - started, gap=x.gap, objective=x.objective)
            for at, x in course.points
        ],
        seconds=Seconds(load=telemetry.seconds["load"], train=seconds, total=time.time() - plan.started),
    )
    report.advice = advise(
        Run(report, plan.solver.settings(), plan.train, telemetry.dear_kernel, any_compiled)
    )
    return content, report


def _model(solution: Solution, problem: Problem) -> Model:
    model, _ = svc_model(solution, problem.kernel, problem.classes)
    return replace(model, scaling=problem.scaling, first_index=problem.first_index)
