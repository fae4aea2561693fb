"""What each rank does for a plan: load, solve, score and report."""

import time
from dataclasses import replace

from kubesvm.backends.cpu.compiling import on_first_compile
from kubesvm.job import scoring
from kubesvm.job.census import gather_rank_reports
from kubesvm.job.plan import Plan
from kubesvm.job.problem import load_problem
from kubesvm.job.report import Report, Seconds
from kubesvm.job.world import together
from kubesvm.learners.svc import svc_model
from kubesvm.model.files import encode_model
from kubesvm.parallel.communicator import Communicator
from kubesvm.solver.loop import solve
from kubesvm.telemetry.display import Display
from kubesvm.telemetry.record import Telemetry


def train(plan: Plan, comm: Communicator, display: Display) -> tuple[bytes, Report]:
    """Return the content of the model file, which only rank 0 gets, and the report."""
    with on_first_compile(display.compiling):
        telemetry = Telemetry(on_round=display.progress)
        problem = load_problem(plan, comm, display)
        telemetry.lap("load")

        started = time.perf_counter()
        solution = solve(problem.dual, problem.shard, problem.kernel, plan.solver.settings(), comm, telemetry)
        seconds = time.perf_counter() - started

        with together(comm):
            model, _ = svc_model(solution, problem.kernel, problem.classes)
            model = replace(model, scaling=problem.scaling, first_index=problem.first_index)
            content = encode_model(model, plan.model_path) if comm.rank == 0 else b""
            if problem.test:
                predictions = scoring.predict(model, problem.test, telemetry.threads)
    return content, Report(
        converged=solution.converged,
        ending=solution.ending,
        objective=solution.objective,
        rho=-model.intercept,
        gap=solution.gap,
        support_vectors=len(solution.support),
        bounded_support_vectors=solution.bounded,
        rounds=solution.rounds,
        algorithm=solution.algorithm,
        precision=solution.precision,
        type=plan.model.type,
        c=plan.model.c,
        kernel=problem.kernel,
        rows=problem.shape[0],
        features=problem.shape[1],
        test=scoring.score(predictions, problem.test.labels, comm) if problem.test else None,
        ranks=gather_rank_reports(telemetry, comm),
        seconds=Seconds(load=telemetry.seconds["load"], train=seconds, total=time.time() - plan.started),
    )
