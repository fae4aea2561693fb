"""Timing the cells of a design on this machine."""

from collections.abc import Callable

from kubesvm.job.failure import BAD_INPUT, Failure
from kubesvm.job.report import Report, counted
from kubesvm.studies.design import Design
from kubesvm.studies.finished import why_untimed
from kubesvm.studies.study import Cell
from kubesvm.studies.trial import Trial, run_trial
from kubesvm.telemetry.display import Display

_WARM_UP_ROUNDS = 20
_ATTEMPTS = 4  # rows move by the clock, so a second run may take a path that the first did not compile


def sweep(design: Design, display: Display, after_run: Callable[[], None]) -> None:
    """Fill the study's cells. They take turns, so that a drift in the machine's speed falls on all alike."""
    cells = design.study.cells
    _warm_up(design, display)
    for number, cell in enumerate(cells * design.repeats, 1):
        if cell.fault:
            continue
        name = ", ".join(filter(None, (counted(cell.ranks, "rank"), str(cell.tuning))))
        display.note(f"Run {number} of {len(cells) * design.repeats}: {name}")
        try:
            cell.reports.append(_timed(design, cell, display))
        except Failure as failure:
            cell.fault = str(failure)
            display.warn(f"the run on {name} gave no time: {failure}")
        after_run()


def _warm_up(design: Design, display: Display) -> None:
    """Do what only a first run does, and a run does not announce: compile on a GPU, and on ranks after 0."""
    display.note("Warming up, untimed. On a new machine this compiles, which takes a while.")
    cells = design.study.cells
    ranks = min(2, max(cell.ranks for cell in cells))
    try:
        _trial(design, design.manifest(cells[0].tuning, max_rounds=_WARM_UP_ROUNDS, shares="equal"), ranks)
    except Failure as failure:
        if failure.status == BAD_INPUT:
            raise
        display.warn(f"the warm-up failed: {failure}")


def _timed(design: Design, cell: Cell, display: Display) -> Report:
    for _ in range(_ATTEMPTS):
        report, compiled = _trial(design, design.manifest(cell.tuning), cell.ranks)
        if compiled:
            display.note("That run compiled code, so its time does not count.")
        elif cause := why_untimed(report):
            raise Failure(cause)
        else:
            return report
    raise Failure(f"it compiled in each of {_ATTEMPTS} runs; set NUMBA_CACHE_DIR to a writable folder")


def _trial(design: Design, manifest: str, ranks: int) -> Trial:
    volumes = [f"--volume={claim}={folder}" for claim, folder in design.volumes.items()]
    device = [f"--device={design.device}"] if design.device else []
    return run_trial(manifest, [f"--ranks={ranks}", *volumes, *device])
