"""One run of a study: a new `kubesvm run`, into a folder that lasts as long as it does."""

import json
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from kubesvm.job.failure import BAD_INPUT, OTHER, Failure
from kubesvm.job.plan import REPORT
from kubesvm.job.report import Report
from kubesvm.job.stopping import STOP_SECONDS
from kubesvm.studies.reports import read_report

PROGRAM = (sys.executable, "-P", "-m", "kubesvm")  # -P keeps the user's modules from shadowing ours

_COMPILING = "Compiling for "
# A run that is told to stop waits for a checkpoint, which nobody would use, until it is interrupted again.
_WAYS_TO_STOP = ((signal.SIGTERM, 0.3), (signal.SIGINT, STOP_SECONDS + 10))


class Trial(NamedTuple):
    report: Report
    compiled: bool


def run_trial(manifest: str, options: Sequence[str]) -> Trial:
    """Run a manifest's text, or raise its `Failure`. No process outlives this call."""
    with TemporaryDirectory(prefix="kubesvm-speedup-") as scratch:
        job, output, summary = (Path(scratch, name) for name in ("job.json", "output", "summary.json"))
        job.write_text(manifest, encoding="utf-8")
        command = [*PROGRAM, "run", str(job), f"--output={output}", f"--summary={summary}", *options]
        compiled, last_line = False, ""
        with _process(command) as process:
            assert process.stderr
            for line in process.stderr:
                compiled |= line.startswith(_COMPILING)
                last_line = line.strip() or last_line
            status = process.wait()
        if status:
            raise Failure(_cause(status, summary, last_line), BAD_INPUT if status == BAD_INPUT else OTHER)
        return Trial(read_report(str(output / REPORT)), compiled)


@contextmanager
def _process(command: Sequence[str]) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        errors="replace",
    ) as process:
        try:
            yield process
        finally:
            for number, seconds in _WAYS_TO_STOP:
                process.send_signal(number)  # which does nothing once it has ended
                with suppress(subprocess.TimeoutExpired):
                    process.wait(seconds)
            process.kill()


def _cause(status: int, summary: Path, last_line: str) -> str:
    if status < 0:
        hint = "; it may have run out of memory" if -status == signal.SIGKILL else ""
        return f"the run was killed by signal {-status}{hint}"
    with suppress(OSError, ValueError, KeyError):
        return str(json.loads(summary.read_bytes())["error"])
    return last_line.removeprefix("error: ") or f"the run ended with status {status}"
