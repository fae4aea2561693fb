"""Training in the calling process."""

from collections.abc import Iterator
from contextlib import contextmanager

from kubesvm.arrays import Matrix
from kubesvm.backends.cpu.compiling import on_first_compile
from kubesvm.learners.fitting import Fit
from kubesvm.model.task import NO_MARGIN
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.shard import equal_share
from kubesvm.solver.settings import Settings
from kubesvm.solver.solution import Ending
from kubesvm.solver.workshop import Workshop
from kubesvm.telemetry.display import Display, Lines
from kubesvm.telemetry.record import Telemetry


@contextmanager
def workshop_of(samples: Matrix, settings: Settings, verbose: bool) -> Iterator[Workshop]:
    comm, display = Communicator(), Lines() if verbose else Display()
    telemetry = Telemetry(on_round=display.progress)
    with on_first_compile(display.compiling):
        yield Workshop(equal_share(samples, comm), samples.shape[0], settings, comm, telemetry)


def shortfall(fitted: Fit, max_iter: int, hard_margin: bool) -> str | None:
    """Say why the model is not the optimum. Users filter warnings by scikit-learn's words, so they stay."""
    if hard_margin and (fitted.figures.bounded.any() or fitted.figures.ending.any()):
        return "C is infinite, but no function that fits every sample was found. Use a finite C."
    if fitted.finished:
        return None
    if fitted.ending == "no-margin":
        return f"In NuSVC, {NO_MARGIN.format(nu='nu', tolerance='tol')}."
    return ended_early(fitted.ending, fitted.gap, max_iter)


def ended_early(ending: Ending, gap: float, max_iter: int) -> str:
    cause = f"max_iter={max_iter}" if ending == "round-limit" and max_iter != -1 else ending
    return (
        f"Solver terminated early ({cause}).  Consider pre-processing your data with StandardScaler or "
        f"MinMaxScaler. Its gap is {gap:.3g}."
    )
