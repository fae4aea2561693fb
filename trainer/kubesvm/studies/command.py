"""`kubesvm speedup` from start to end: which kind of study is meant, and what is left however it ends."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from kubesvm.data.storage import suffix
from kubesvm.data.uri import local_path, redacted
from kubesvm.errors import InputError
from kubesvm.job.failure import Failure, Stopped
from kubesvm.job.loading import load_manifest
from kubesvm.job.plan import REPORT
from kubesvm.job.report import counted
from kubesvm.studies.design import Options, design_study
from kubesvm.studies.finished import study_of_reports
from kubesvm.studies.reports import report_file
from kubesvm.studies.results import Results, results_in
from kubesvm.studies.study import Study
from kubesvm.studies.sweep import sweep
from kubesvm.studies.tables import study_lines
from kubesvm.telemetry.display import Display

Show = Callable[[list[str]], None]


def study_speedup(
    sources: Sequence[str],
    options: Options,
    volumes: Mapping[str, Path],
    output: str | None,
    display: Display,
    show: Show,
) -> None:
    """`sources` is one manifest, or the reports of finished runs. `show` gets the closing lines."""
    given = [
        name for name, value in (asdict(options) | {"volume": volumes or None}).items() if value is not None
    ]
    manifests = [source for source in sources if suffix(source) in (".yaml", ".yml")]
    if given and (len(sources) > 1 or _is_run(sources[0])):
        flag = f"--{given[0].replace('_', '-')}"
        raise InputError(f"{flag}: goes with one manifest, not with finished runs or several arguments")
    if manifests and len(sources) > 1:
        raise InputError(f"{redacted(manifests[0])} is a manifest; give one manifest, or only finished runs")
    if given or manifests:
        _study_manifest(sources[0], options, volumes, output, display, show)
        return
    results = results_in(output or "out/speedup")
    study = study_of_reports(list(map(report_file, sources)), display)
    results.reserve()
    _close(study, results, show)


def _is_run(source: str) -> bool:
    return local_path(source).is_dir() or Path(redacted(source)).name == REPORT


def _study_manifest(
    manifest: str,
    options: Options,
    volumes: Mapping[str, Path],
    output: str | None,
    display: Display,
    show: Show,
) -> None:
    design = design_study(load_manifest(manifest), options, volumes)
    study = design.study
    results = results_in(output or f"out/{study.name}-speedup", design.job_output)
    results.reserve()
    if crowded := [cell.ranks for cell in study.cells if cell.oversubscribed]:
        display.warn(
            f"from {counted(min(crowded), 'rank')} up, a run has more threads than this machine's "
            f"{counted(study.cores or 0, 'core')}, and is left out of the fit"
        )
    try:
        sweep(design, display, lambda: results.write_table(study))
    except Stopped:
        _close(study, results, show)
        raise
    _close(study, results, show)
    if faults := [cell.fault for cell in study.cells if cell.fault]:
        raise Failure(f"{len(faults)} of {counted(len(study.cells), 'cell')} failed; the first: {faults[0]}")


def _close(study: Study, results: Results, show: Show) -> None:
    if study.series():
        show([*study_lines(study), ""])
        results.write(study)
        show([f"Wrote {results.table} and {results.picture}"])
