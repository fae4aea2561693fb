"""A study of runs that have already finished, and which of those can be compared."""

import math
from collections.abc import Sequence
from itertools import combinations

from kubesvm.data.uri import redacted
from kubesvm.errors import InputError
from kubesvm.job.report import Report, counted
from kubesvm.learners.grid import OF_KERNEL, OF_TASK
from kubesvm.studies.reports import read_report
from kubesvm.studies.study import Cell, Study
from kubesvm.telemetry.display import Display

_OBJECTIVE_SLACK = 1e-3


def why_untimed(report: Report) -> str:
    """Return why a run's time says nothing of speed-up, or nothing if it does."""
    if report.resumed_problems:
        return (
            f"it resumed after {counted(report.resumed_problems, 'problem')}, so its time covers only others"
        )
    if report.resumed_at_round is not None:
        return f"it resumed at round {report.resumed_at_round:,}, so its time covers part of the work"
    if not report.converged:
        return f"it did not converge ({report.ending})"
    if report.tune and report.tune.unconverged:
        return f"{counted(report.tune.unconverged, 'setting')} of its search did not converge"
    if len(threads := sorted({rank.threads for rank in report.ranks})) > 1:
        return f"its ranks have unequal threads, from {threads[0]} to {threads[-1]}"
    if report.seconds.train <= 0:
        return "its seconds.train is not above zero"
    return ""


def study_of_reports(files: Sequence[str], display: Display) -> Study:
    """Runs on the same number of ranks are repeats of one cell."""
    kept: list[tuple[str, Report]] = []
    for file in files:
        name, report = redacted(file), read_report(file)
        copies = (f"it is the same run as {other}" for other, earlier in kept if earlier == report)
        if cause := why_untimed(report) or next(copies, ""):
            display.warn(f"{name} is left out: {cause}")
        else:
            kept.append((name, report))
    if not kept:
        raise InputError("every report was left out, so there is nothing to compare")
    for (first, one), (second, other) in combinations(kept, 2):
        if cause := _difference(other, one):
            raise InputError(f"{second} cannot be compared with {first}: {cause}")

    cells: dict[int, Cell] = {}
    for name, report in sorted(kept, key=lambda pair: len(pair[1].ranks)):
        cell = cells.setdefault(len(report.ranks), Cell(len(report.ranks)))
        cell.reports.append(report)
        cell.sources.append(name)
    _, sample = kept[0]
    title = f"{counted(sample.rows, 'row')} of {counted(sample.features, 'feature')}"
    return Study(title, sample.ranks[0].threads, list(cells.values()))


def _problem(report: Report) -> dict[str, object]:
    """Only the settings that count. One that was tuned stands for all of its values."""
    kernel, tune = report.kernel, report.tune
    axes = tune.axes if tune else {}
    return {
        "type": report.type,
        "rows": report.rows,
        "features": report.features,
        "problems": report.problems,
        "multiclass": report.multiclass,
        "probability": report.probability,
        "trees": report.trees,
        "tune": f"{tune.metric} on {tune.folds} folds" if tune else "none",
        **{name: axes.get(name, getattr(report, name)) for name in OF_TASK[report.type]},
        "kernel.type": kernel.type,
        **{
            f"kernel.{name}": axes.get(name, getattr(kernel, name)) for name in OF_KERNEL.get(kernel.type, ())
        },
        "tolerance": report.tolerance,
    }


def _difference(report: Report, other: Report) -> str:
    for (field, own), theirs in zip(_problem(report).items(), _problem(other).values(), strict=True):
        if own != theirs and None not in (own, theirs):
            return f"it is of another problem, with {field} {own}, not {theirs}"
    # A report does not name its data, but other data of the same shape has another optimum.
    slack = max(_OBJECTIVE_SLACK, report.gap, other.gap)
    alike = not (report.tune and other.tune) or report.tune.best.settings == other.tune.best.settings
    if alike and not math.isclose(report.objective, other.objective, rel_tol=slack):
        return f"it is of another problem, with objective {report.objective:.7g}, not {other.objective:.7g}"
    if (threads := report.ranks[0].threads) != other.ranks[0].threads:
        return f"it has {counted(threads, 'thread')} a rank, not {other.ranks[0].threads}"
    return ""
