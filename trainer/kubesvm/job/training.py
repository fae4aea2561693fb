"""What each rank does for a plan: load, search, solve, score and report."""

import time
from dataclasses import dataclass, replace
from typing import Any

from kubesvm.backends.cpu.compiling import on_first_compile
from kubesvm.job.census import serve_metrics
from kubesvm.job.checkpoints import note_choice, resumed_fields
from kubesvm.job.figures import figures_of
from kubesvm.job.plan import TABLE, Plan
from kubesvm.job.problem import Problem, load_problem
from kubesvm.job.reducing import check_reducible, reduce_trained
from kubesvm.job.report import Results, Score, Tuning
from kubesvm.job.resumable import resumably
from kubesvm.job.spreads import scaling_advice
from kubesvm.job.testing import mark
from kubesvm.job.trainer import Trainer
from kubesvm.job.tuning import search_files, tune, validate
from kubesvm.job.world import together
from kubesvm.learners.catalogue import learner_of
from kubesvm.learners.fitting import Fit
from kubesvm.learners.forecast import long_run_warning
from kubesvm.learners.grid import Cell
from kubesvm.model.task import Task
from kubesvm.model.trained import Model
from kubesvm.parallel.communicator import Communicator
from kubesvm.solver.workshop import Workshop
from kubesvm.telemetry.display import Display
from kubesvm.telemetry.record import Progress


def train(plan: Plan, comm: Communicator, display: Display) -> Results | None:
    """Only rank 0 gets the results."""
    if plan.solver.algorithm == "sgd":
        from kubesvm.job.streaming import StreamTrainer

        streaming = StreamTrainer(plan, comm, display)
        with on_first_compile(streaming.on_compile):
            return streaming.run()
    trainer = _Trainer(plan, comm, display)
    with on_first_compile(trainer.on_compile):
        problem = trainer.load()
        return trainer.train(problem) if plan.model_path else trainer.validate(problem)


@dataclass(frozen=True)
class _Solved:
    fitted: Fit
    task: Task
    tuning: Tuning | None
    resumed: dict[str, Any]
    """The report's fields that say how much a checkpoint held."""


class _Trainer(Trainer):
    def load(self) -> Problem:
        plan, comm, telemetry = self._plan, self._comm, self._telemetry
        if plan.devices[comm.rank % len(plan.devices)] == "cuda":  # or it would be a CPU while it loads
            telemetry.device = "cuda"
        serve_metrics(telemetry, self._course, comm, self._display)
        problem = load_problem(plan, comm, self._display)
        telemetry.lap("load")
        return problem

    def validate(self, problem: Problem) -> Results | None:
        plan, comm, display = self._plan, self._comm, self._display
        if advice := scaling_advice(problem, problem.kernel, comm):
            display.note(f"advice: {advice}")
        settings = plan.settings(comm.rank, comm.size)
        workshop = Workshop(problem.unscaled, problem.shape[0], settings, comm, self._telemetry)
        validation = validate(plan, problem, workshop, comm, display)
        return None if comm.rank else Results({}, validation)

    def train(self, problem: Problem) -> Results | None:
        plan, comm, telemetry, test = self._plan, self._comm, self._telemetry, problem.test
        check_reducible(plan, problem, comm)
        started = time.perf_counter()
        solved = self._solve(problem)
        seconds, model = time.perf_counter() - started, _model(solved.fitted, problem)
        unscaled = scaling_advice(problem, model.kernel, comm)
        means = telemetry.threads, telemetry.device, plan.solver.cache_mb

        def score_of(model: Model) -> Score | None:
            return mark(model, test, comm, *means) if test else None

        if plan.reduce:
            model, score, reduction = reduce_trained(
                plan, problem, solved.fitted, comm, telemetry.threads, lambda x: _model(x, problem), score_of
            )
        else:
            score, reduction = score_of(model), None
        fields, files = solved.resumed | {"test": score, "tune": solved.tuning, "reduction": reduction}, {}
        if comm.rank == 0:
            fields |= figures_of(solved.fitted, solved.task, problem.truth)
            if solved.tuning and TABLE in plan.results:
                files = search_files(solved.tuning, self._display)
        results = self._results(model, problem, fields, started, seconds, unscaled)
        return results and results._replace(files=results.files | files)

    def _solve(self, problem: Problem) -> _Solved:
        plan, comm, display = self._plan, self._comm, self._display
        (task, kernel), tuning = Cell(plan.task(), problem.kernel), None
        settings = plan.settings(comm.rank, comm.size)
        with resumably(plan, problem, comm, display) as keeping:
            resumed = resumed_fields(keeping.ledger)
            workshop = Workshop(problem.unscaled, problem.shape[0], settings, comm, self._telemetry, keeping)
            if warning := long_run_warning(task, kernel, problem.truth, workshop):
                display.warn(warning)
            if plan.tune:
                (task, kernel), tuning = tune(plan, problem, workshop, comm, display)
                note_choice(keeping.ledger, tuning.cells.index(tuning.best))
                if problem.scaling:
                    workshop.restock(problem.shard)
            with together(comm):
                learner_of(task).check(task, problem.truth)
            predicts = comm.rank == 0 or bool(problem.test and len(problem.test.rows))
            fitted = learner_of(task).fit(task, kernel, problem.truth, workshop, predicts)
        many = task.probability or tuning or fitted.model.forest or fitted.guesses is not None
        self._finish(fitted, lone=len(fitted.model.intercepts) == 1 and not many)
        return _Solved(fitted, task, tuning, resumed)

    def _finish(self, fitted: Fit, lone: bool) -> None:
        latest, rounds = self._course.latest, fitted.rounds
        rounds = max(rounds, latest.round if latest else 0)
        last = Progress(rounds, fitted.gap, fitted.objective, 0, fitted.vectors)
        self._course.finish(last if lone else replace(last, done=1.0), fitted.model.converged)


def _model(fitted: Fit, problem: Problem) -> Model:
    model = replace(fitted.model, scaling=problem.scaling, schema=problem.schema)
    return model if problem.serials is None else replace(model, vectors=problem.serials[fitted.support, None])
