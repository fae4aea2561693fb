"""Running either method to its end, with progress, limits and checkpoints."""

import math
from functools import partial
from time import perf_counter
from typing import Protocol

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.errors import InputError
from kubesvm.learners.functions import Functions
from kubesvm.solver.bench import Worker
from kubesvm.solver.checkpointing import Pauses, Snapshot
from kubesvm.solver.solution import ENDINGS, Ending
from kubesvm.telemetry.record import Progress

_PATIENCE = 50  # rounds that improve neither the gap nor the objective
_PROGRESS = 1e-10  # of the objective


class Method(Protocol):
    """Its figures are those of its present point, and the same on every rank."""

    gap: float
    objective: float
    """The optimum's negative, as LIBSVM prints it."""
    live: int
    support: int
    bounded: int

    def start(self, snapshot: Snapshot | None) -> None: ...

    def step(self) -> None: ...

    def snapshot(self, rounds: int) -> Snapshot: ...

    def terms(self) -> tuple[Indices, Vector]:
        """Return rows and their coefficients, or else features and their weights."""


def solve(method: Method, worker: Worker) -> Functions:
    """Every rank calls this."""
    settings, comm, checkpointing = worker.settings, worker.stock.comm, worker.checkpointing(0)
    pauses, rounds = Pauses(checkpointing, comm), checkpointing.resume.rounds if checkpointing.resume else 0
    method.start(checkpointing.resume)
    worker.telemetry.lap("prepare")
    least_gap, low, high, waited = math.inf, math.inf, -math.inf, 0
    while True:
        gap, objective = method.gap, method.objective
        if not math.isfinite(gap + objective):
            raise InputError("the ranking's scores overflow; scale the features, or lower C")
        # One method nears the optimum from above, and the other from below.
        margin = _PROGRESS * abs(objective)
        waited = 0 if gap < least_gap or not low - margin <= objective <= high + margin else waited + 1
        least_gap, low, high = min(least_gap, gap), min(low, objective), max(high, objective)
        endings: dict[Ending, object] = {
            "converged": gap < settings.tolerance,
            "time-limit": comm.total(np.array(perf_counter() > worker.deadline)),
            "round-limit": rounds >= (settings.max_rounds or math.inf),
            "stalled": waited > _PATIENCE,
        }
        if ending := next((name for name, holds in endings.items() if holds), None):
            break
        if worker.telemetry.on_round:
            worker.telemetry.on_round(Progress(rounds, gap, objective, method.live, method.support))
        method.step()
        rounds += 1
        pauses.offer(partial(method.snapshot, rounds))
    worker.cut_short |= ending.endswith("limit")
    places, values = method.terms()
    figures = 0, 0, objective, gap, rounds, ENDINGS.index(ending), True, len(places), method.bounded, 0
    return Functions(np.array(figures, np.float64)[:, None], places, values)
