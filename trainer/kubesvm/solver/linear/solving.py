"""Coordinate descent goes first. Where it is slow and the features are few, Newton's method takes over."""

from collections.abc import Generator
from contextlib import closing
from time import perf_counter

import numpy as np

from kubesvm.arrays import Vector
from kubesvm.backends.design import GROUPS
from kubesvm.model.kernel import Kernel
from kubesvm.parallel.communicator import Communicator
from kubesvm.solver.checkpointing import Checkpointing, Pauses, Snapshot
from kubesvm.solver.linear.coordinates import coordinate_rounds
from kubesvm.solver.linear.form import Form, Point
from kubesvm.solver.linear.newton import newton_cycles, newton_rounds
from kubesvm.solver.settings import Settings
from kubesvm.solver.solution import ENDINGS, Ending, Solutions
from kubesvm.solver.warm import feasible
from kubesvm.telemetry.record import Progress, Telemetry

_TRIAL = 0.3  # of what the next method would cost
_KERNEL_PASSES = 20  # over its matrix, that the full loop costs on a problem that is hard
_MOST_ROUNDS, _MOST_CHECKS = 1000, 8


def by_weights(kernel: Kernel, settings: Settings) -> bool:
    """Whether a CPU that holds all samples solves for the weights, and so needs no kernel values."""
    chosen = settings.algorithm == "linear" or (settings.algorithm == "auto" and not settings.steered)
    return chosen and kernel.type == "linear"


def solve_linear(
    form: Form, settings: Settings, deadline: float, checkpointing: Checkpointing, telemetry: Telemetry
) -> Solutions | Snapshot:
    """A dual with equalities that does not reach the tolerance comes back as a point for the full loop."""
    dual, start, pauses = form.dual, checkpointing.resume, Pauses(checkpointing, Communicator())
    point, rounds = form.point(start.beta if start else dual.start), start.rounds if start else 0
    unit, checks, gap = dual.primal.unit if dual.primal else 1.0, 0, np.inf
    point.aim = settings.tolerance * (unit if dual.primal else 0.5)
    most = settings.max_rounds or _MOST_ROUNDS
    point.rounds_left = 1 if perf_counter() > deadline else most - rounds
    ending: Ending = "stalled"

    def snapshot() -> Snapshot:
        return Snapshot.at(dual.rows, point.beta.copy() if dual.primal else _feasible(form, point), rounds)

    telemetry.lap("prepare")
    with closing(_rounds(form, point, settings.seed)) as gaps:
        for more, gap in gaps:
            rounds, late = rounds + more, perf_counter() > deadline
            point.rounds_left = most - rounds
            telemetry.lap("inner")
            if not dual.primal and (gap < point.aim or late):
                found, checks = _checked(form, point, settings.tolerance, rounds), checks + 1
                telemetry.lap("gradient")
                if late or not found.endings[0]:
                    return found
                point.aim = point.aim / 8
            spent = rounds >= most or checks == _MOST_CHECKS
            if (done := dual.primal and gap < point.aim) or late or spent:
                ending = "converged" if done else "time-limit" if late else "round-limit"
                break
            pauses.offer(snapshot)
            if telemetry.on_round:
                support = int(np.count_nonzero(point.beta))
                telemetry.on_round(
                    Progress(rounds, gap / unit, form.objective(point), len(form.rows), support)
                )
    return _learnt(form, point, gap / unit, rounds, ending) if dual.primal else snapshot()


def _rounds(form: Form, point: Point, seed: int) -> Generator[tuple[int, float], None, None]:
    newton = newton_cycles(form)
    loop = (
        np.inf
        if form.dual.primal
        else 1e8 + _KERNEL_PASSES * len(form.rows) ** 2 * form.design.samples.entry_cycles
    )
    yield from coordinate_rounds(form, point, seed, _TRIAL * min(newton, loop))
    if newton <= loop:
        yield from newton_rounds(form, point)


def _feasible(form: Form, point: Point) -> Vector:
    if not np.isfinite(point.beta).all():
        return form.dual.start
    return feasible(form.dual, point.beta, form.times(point.weights) + form.dual.linear)


def _sums(form: Form, weights: Vector) -> Vector:
    sums = np.empty(form.dual.rows[-1] + 1)
    sums[form.dual.rows] = form.design.times(form.rows, weights)
    return sums if form.centre is None else sums + form.centre @ weights[:-GROUPS]


def _checked(form: Form, point: Point, tolerance: float, rounds: int) -> Solutions:
    """Judge the variables by themselves, as the model will hold them."""
    beta = _feasible(form, point)
    sums = _sums(form, form.weights_of(beta, point.weights))
    found = Solutions.at(form.dual, beta, sums, tolerance, "time-limit")
    return found._replace(rounds=np.array([float(rounds)]))


def _learnt(form: Form, point: Point, gap: float, rounds: int, ending: Ending) -> Solutions:
    """The objective is the Lagrangian's value, which an error in either β or the weights hardly moves."""
    (weights, offsets), sums = np.split(point.weights, [-GROUPS]), _sums(form, point.weights)
    values = sums[form.dual.rows] + offsets[0]
    objective = form.objective(point) - form.squares(point.weights) + (point.beta * values).sum()
    facts = (np.array([x]) for x in (objective, gap, float(rounds), ENDINGS.index(ending), True))
    return Solutions(point.beta.copy(), sums, -offsets[None, :1], *facts)._replace(weights=weights)
