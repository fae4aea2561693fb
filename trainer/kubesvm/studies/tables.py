"""A study in words: the table for the terminal, and the CSV."""

import csv
import io

from kubesvm.job.report import counted
from kubesvm.job.tables import aligned
from kubesvm.studies.amdahl import Amdahl
from kubesvm.studies.study import Cell, Series, Study
from kubesvm.telemetry.display import printable

COLUMNS = (
    *("job", "ranks", "threads", "cache_mb", "working_set", "runs", "seconds", "min_seconds", "max_seconds"),
    *("base_ranks", "speedup", "efficiency", "serial_fraction", "ranks_with_rows", "oversubscribed"),
    *("error", "reports"),
)
_POOR_FIT = 0.1


def study_lines(study: Study) -> list[str]:
    lines = [heading(study)]
    for tuning, series in study.series().items():
        label = [f"With {tuning}:"] if str(tuning) else []
        lines += ["", *label, *_table(series), _verdict(series), *_remarks(series)]
    return lines


def heading(study: Study) -> str:
    machine = f", on {counted(study.cores, 'core')}" if study.cores else ""
    return f"Speed-up of {study.name}, with {counted(study.threads, 'thread')} a rank{machine}"


def _table(series: Series) -> list[str]:
    rows = [
        {
            "ranks": str(cell.ranks),
            "with rows": str(cell.ranks_with_rows),
            "runs": str(len(cell.reports)),
            "seconds": f"{cell.seconds:.3f}",
            "speed-up": f"{series.speedup(cell):.2f}",
            "efficiency": f"{series.efficiency(cell):.0%}",
        }
        for cell in series.cells
    ]
    titles, *lines = aligned(rows)
    marks = ("  more threads than cores; not fitted" if cell.oversubscribed else "" for cell in series.cells)
    return [titles, *(line + mark for line, mark in zip(lines, marks, strict=True))]


def _verdict(series: Series) -> str:
    law = series.law()
    if not isinstance(law, Amdahl):
        return f"No serial fraction can be fitted: {law}."
    verdict = f"Amdahl serial fraction: {law.serial_fraction:.3f}"
    if len(series.fitted) == 2:
        return f"{verdict}, from only two numbers of ranks."
    miss, ranks = max(
        (abs(series.speedup(cell) / law.speedup(cell.ranks) - 1), cell.ranks) for cell in series.fitted
    )
    poor = f", a poor fit: it misses the time on {ranks} ranks by {miss:.0%}" if miss > _POOR_FIT else ""
    return f"{verdict}{poor}."


def _remarks(series: Series) -> list[str]:
    remarks = []
    if superlinear := [str(cell.ranks) for cell in series.cells if round(series.efficiency(cell), 2) > 1]:
        remarks.append(
            f"Superlinear on {', '.join(superlinear)} ranks: more ranks also bring more cache, "
            "or the base run was slowed."
        )
    if any(cell.ranks_with_rows < cell.ranks for cell in series.cells):
        remarks.append("Some ranks ended with no rows. solver.shares: equal makes every rank work.")
    reports = [report for cell in series.cells for report in cell.reports]
    if len({frozenset(rank.device for rank in report.ranks) for report in reports}) > 1:
        remarks.append("The runs used different devices, so more than the number of ranks has changed.")
    if len({report.algorithm for report in reports}) > 1:
        remarks.append("The runs used different algorithms, so more than the number of ranks has changed.")
    return remarks


def study_csv(study: Study) -> bytes:
    """Return a row for each cell that has a time or a fault."""
    text, series = io.StringIO(), study.series()
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    writer.writeheader()
    for cell in study.cells:
        if cell.reports or cell.fault:
            row = _settings(study, cell) | (_figures(series[cell.tuning], cell) if cell.reports else {})
            writer.writerow({column: _field(value) for column, value in row.items()})
    return text.getvalue().encode()


def _settings(study: Study, cell: Cell) -> dict[str, object]:
    return {
        "job": study.name,
        "ranks": cell.ranks,
        "threads": study.threads,
        **cell.tuning.swept(),
        "runs": len(cell.reports),
        "oversubscribed": str(cell.oversubscribed).lower() if study.cores else None,
        "error": cell.fault,
        "reports": " | ".join(cell.sources),
    }


def _figures(series: Series, cell: Cell) -> dict[str, object]:
    law = series.law()
    return {
        "seconds": cell.seconds,
        "min_seconds": min(cell.times),
        "max_seconds": max(cell.times),
        "base_ranks": series.base.ranks,
        "speedup": series.speedup(cell),
        "efficiency": series.efficiency(cell),
        "serial_fraction": law.serial_fraction if isinstance(law, Amdahl) else None,
        "ranks_with_rows": cell.ranks_with_rows,
    }


def _field(value: object) -> object:
    """An apostrophe keeps a spreadsheet from taking text for a formula."""
    if isinstance(value, float):
        return f"{value:.10g}"
    if isinstance(value, str):
        text = printable(value).replace("\n", " ")
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    return value
