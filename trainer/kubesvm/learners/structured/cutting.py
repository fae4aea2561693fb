"""Minimise ½‖w‖² + Σ cost · slack by cutting planes, with a slack for each example.

An example's slack is the most, over outputs y, of loss(y) + w·Ψ(x, y) − w·Ψ(x, true y). A round finds that
output for every example, which gives the objective exactly, and adds its plane to the example's. Rank 0 then
improves the dual over the planes, which bounds the optimum from below (Tsochantaridis et al., 2005).
"""

from collections.abc import Iterator
from time import perf_counter
from typing import NamedTuple, Protocol

import numpy as np

from kubesvm.arrays import Vector
from kubesvm.backends.cpu.device import CpuDevice
from kubesvm.backends.cpu.planes import Cuts
from kubesvm.backends.cpu.team import Team
from kubesvm.errors import InputError
from kubesvm.learners.structured.planes import Planes, Space
from kubesvm.model.kernel import Kernel
from kubesvm.solver.bench import Worker
from kubesvm.solver.checkpointing import Pauses, Snapshot
from kubesvm.solver.solution import ENDINGS, Ending
from kubesvm.solver.workshop import Batch, Workshop
from kubesvm.telemetry.record import Progress

_MOST_ROUNDS = 10_000
_PATIENCE = 100  # rounds in which neither bound improves
_LEAST_WORK = 5e4  # cells, beside which the interpreter costs little
_SHARE = 0.2  # of the gap, which a round leaves among the planes that it has


class Oracle(Protocol):
    """All examples at once. Every rank has one, and rank 0's has every example in its `space`."""

    space: Space
    costs: Vector
    work: float
    """What a search costs, counted in cells."""
    unit: float
    """The share of the objective that a gap of 1 is."""

    def search(self, weights: Vector, team: Team) -> Vector:
        """Return each example's slack. Every rank calls this."""

    def cuts(self) -> Cuts:
        """Return the planes of the outputs that the last search found."""


class Outcome(NamedTuple):
    objective: float
    bound: float
    """The dual objective. The optimum lies between the two."""
    gap: float
    rounds: float
    ending: float
    """A place in `ENDINGS`."""
    planes: float


def train(oracle: Oracle, workshop: Workshop) -> tuple[Vector, Outcome]:
    """Return the best weights that were seen. Every rank calls this."""

    def work(worker: Worker, _: list[int]) -> Iterator[tuple[int, Vector]]:
        yield 0, np.concatenate(_cut(oracle, worker))

    found = workshop.run("fit", [Batch([0], len(oracle.costs), 1, work)], Kernel("linear"), jointly=True)[0]
    return found[: -len(Outcome._fields)], Outcome(*found[-len(Outcome._fields) :].tolist())


def _cut(oracle: Oracle, worker: Worker) -> tuple[Vector, Outcome]:
    assert isinstance(worker.device, CpuDevice)
    comm, settings, telemetry, team = worker.stock.comm, worker.settings, worker.telemetry, worker.device.team
    checkpointing, weights = worker.checkpointing(0), oracle.space.no_weights()
    pauses, start = Pauses(checkpointing, comm), checkpointing.resume
    planes = Planes(oracle.space, oracle.costs, weights, team, settings.seed) if comm.rank == 0 else None
    if planes and start:
        planes.restore(start)
    best, lowest, bound, rounds, idle = weights.copy(), np.inf, 0.0, start.rounds if start else 0, 0

    def snapshot() -> Snapshot:
        assert planes
        return planes.snapshot(rounds)

    telemetry.rows = len(oracle.space.norms)
    telemetry.lap("prepare")
    telemetry.watch(comm.traffic)
    while True:
        comm.broadcast(weights)
        slacks, news = oracle.search(weights, team), np.zeros(4)
        if planes:
            half = np.einsum("i,i", weights, weights) / 2
            primal = half + np.einsum("i,i", oracle.costs, np.maximum(slacks, 0))
            news[:] = primal, planes.gain - half, planes.count, perf_counter() > worker.deadline
        comm.broadcast(news)
        primal, dual, count, late = news.tolist()
        if not np.isfinite(news).all():
            raise InputError("the objective is not finite; scale the features, or lower C")
        idle = 0 if primal < lowest or dual > bound else idle + 1
        if primal < lowest:
            best[:] = weights
        lowest, bound = min(lowest, primal), max(bound, dual)
        gap = max(0.0, 1 - bound / lowest) / oracle.unit if lowest else 0.0
        telemetry.lap("select")
        endings: dict[Ending, bool] = {
            "converged": gap <= settings.tolerance,
            "stalled": idle >= _PATIENCE,
            "time-limit": bool(late),
            "round-limit": rounds >= (settings.max_rounds or _MOST_ROUNDS),
        }
        for ending in filter(endings.get, endings):
            worker.cut_short |= ending.endswith("limit")
            return best, Outcome(lowest, bound, gap, rounds, ENDINGS.index(ending), count)
        if telemetry.on_round:
            telemetry.on_round(Progress(rounds, gap, lowest, len(oracle.costs), int(count)))
        rounds += 1
        if planes:
            planes.add(oracle.cuts())
            telemetry.lap("block")
            planes.improve(_SHARE * (lowest - bound), max(oracle.work, _LEAST_WORK))
            telemetry.lap("inner")
        pauses.offer(snapshot)
