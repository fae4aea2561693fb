"""What every kind of training does on a rank: it shows its progress, and ends with a model and a report."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from kubesvm.job.advice import Run, advise
from kubesvm.job.census import gather_rank_reports
from kubesvm.job.plan import MODEL, REPORT, Plan
from kubesvm.job.problem import Outline
from kubesvm.job.report import Point, Report, Results, Seconds
from kubesvm.model.files import encode_model
from kubesvm.model.trained import Model
from kubesvm.parallel.communicator import Communicator
from kubesvm.telemetry.course import Course
from kubesvm.telemetry.display import Display
from kubesvm.telemetry.record import Progress, Telemetry


class Trainer:
    def __init__(self, plan: Plan, comm: Communicator, display: Display) -> None:
        self._plan, self._comm, self._display = plan, comm, display
        self._course, self._compiled = Course(plan.solver.tolerance), False
        self._telemetry = Telemetry(on_round=None if comm.rank else self._on_round)

    def on_compile(self) -> None:
        self._compiled = True
        self._display.compiling()

    def _on_round(self, progress: Progress) -> None:
        self._course.note(progress)
        self._display.progress(progress)

    def _results(
        self,
        model: Model,
        outline: Outline,
        fields: dict[str, Any],
        started: float,
        seconds: float,
        unscaled: str | None,
    ) -> Results | None:
        """Every rank calls this, and rank 0 gets the results. `fields` are the report's for this training."""
        plan, comm, telemetry = self._plan, self._comm, self._telemetry
        assert plan.model_path
        compiled = bool(comm.total(np.array([float(self._compiled)]))[0])
        if comm.rank > 0:
            gather_rank_reports(telemetry, comm)
            return None
        encoded = encode_model(model, plan.model_path)
        fields = {"algorithm": plan.solver.settings().chosen_algorithm} | fields
        report = Report(
            **fields,
            tolerance=plan.solver.tolerance,
            rows=outline.shape[0],
            features=outline.shape[1],
            ranks=gather_rank_reports(telemetry, comm),
            history=[
                Point(round=x.round, seconds=at - started, gap=x.gap, objective=x.objective, done=x.done)
                for at, x in self._course.points
            ],
            seconds=Seconds(load=telemetry.seconds["load"], train=seconds, total=time.time() - plan.started),
        )
        run = Run(report, plan.solver.settings(), plan.data.train, telemetry.dear_kernel, compiled, unscaled)
        report.advice = advise(replace(run, table=outline.schema.columns is not None))
        return Results({MODEL: encoded, REPORT: report.encode()}, report)
