"""Reading the report of a finished run, of this version or an earlier one."""

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from kubesvm.data.storage import read_small, reading
from kubesvm.data.uri import local_path, redacted, scheme
from kubesvm.errors import InputError
from kubesvm.job.checks import checked, dotted
from kubesvm.job.closing import advice_lines, result_lines
from kubesvm.job.plan import REPORT
from kubesvm.job.report import Report
from kubesvm.job.tables import rank_tables
from kubesvm.telemetry.record import PHASES

_MAX_MIB = 16
_ABSENT_FROM_FIRST_RELEASE = {"host": "", "device": "cpu", "rebalances": 0, "peakMemoryBytes": 0}
_FIRST_RELEASE = "Version 0.1.0 recorded no host or peak memory, and counted waiting as communication."


def report_file(location: str) -> str:
    """Return the report that a folder or file stands for. Not every server can say which a URL is."""
    if not scheme(location):
        with reading(location):
            path = local_path(location)
            return str(path / REPORT) if path.is_dir() else location
    address, mark, query = location.partition("?")
    if ".json" in PurePosixPath(address.lower()).suffixes and not address.endswith("/"):
        return location
    return f"{address.rstrip('/')}/{REPORT}{mark}{query}"


def read_report(file: str) -> Report:
    name = redacted(file)
    fields = _read_json(file)
    if not isinstance(fields, dict) or "seconds" not in fields:
        raise InputError(f"{name} is not the report.json of a run")
    if not fields.get("ranks"):
        raise InputError(f"{name} lists no ranks; give the run's report.json, not its summary")
    with suppress(TypeError, KeyError):  # the schema says best what is wrong with another shape
        fields["ranks"] = [
            _ABSENT_FROM_FIRST_RELEASE | rank | {"seconds": {"waiting": 0.0} | rank["seconds"]}
            for rank in fields["ranks"]
        ]
    report = checked(Report, fields, lambda path: f"{name}: {dotted(path)}")
    for field, seconds in _times(report):
        if seconds is None or not math.isfinite(seconds):
            raise InputError(f"{name}: {field}: should be a number of seconds")
    return report


def closing_lines(report: Report) -> list[str]:
    """Return what the run printed as it ended."""
    remarks = advice_lines(report) if report.ranks[0].peak_memory_bytes else [_FIRST_RELEASE]
    return [*result_lines(report), "", *rank_tables(report.ranks), *(["", *remarks] if remarks else [])]


def _read_json(file: str) -> object:
    name, source = redacted(file), read_small(file, "report", _MAX_MIB)
    try:
        return json.loads(source)
    except json.JSONDecodeError as error:
        raise InputError(f"{name}:{error.lineno}: not a report in JSON: {error.msg}") from None
    except (ValueError, RecursionError):
        raise InputError(f"{name} is not a report in JSON, as UTF-8 text") from None


def _times(report: Report) -> Iterator[tuple[str, float | None]]:
    yield "seconds.train", report.seconds.train
    for index, rank in enumerate(report.ranks):
        for phase in PHASES:
            yield f"ranks[{index}].seconds.{phase}", rank.seconds.get(phase)
