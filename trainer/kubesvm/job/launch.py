"""Starting ranks on this machine, and showing their run as if it were one process's."""

import json
import os
import pickle
import re
import shutil
import subprocess
import sys
import sysconfig
from collections import deque
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from kubesvm.errors import InputError
from kubesvm.job import rank
from kubesvm.job.failure import Failure
from kubesvm.job.plan import Plan
from kubesvm.job.report import Report
from kubesvm.job.world import NEEDS_MPI
from kubesvm.telemetry.display import Display
from kubesvm.telemetry.record import Progress

_SECONDS_TO_END = 5.0


def launch(plan: Plan, display: Display) -> Report:
    """Run `plan` on `plan.ranks` new processes. None outlives this call."""
    for location in filter(None, (plan.train, plan.test, str(plan.model_path))):
        if location.startswith(("/dev/std", "/dev/fd/")) or Path(location).is_fifo():
            raise InputError(f"{location} is a stream, which several ranks cannot share; use a file")
    with subprocess.Popen(
        # -P keeps modules in the user's folder from shadowing ours.
        [_mpiexec(), "-n", str(plan.ranks), sys.executable, "-P", "-m", rank.__name__],
        env=os.environ | {rank.PLAN_VARIABLE: pickle.dumps(plan).hex()},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        start_new_session=True,  # Ctrl-C reaches this process only
    ) as process:
        try:
            assert process.stdout
            return _follow(process.stdout, display)
        finally:
            try:
                process.communicate(timeout=_SECONDS_TO_END)  # closes rank 0's input, which ends the ranks
            except subprocess.TimeoutExpired:
                process.kill()


def _mpiexec() -> str:
    """Prefer the one that the mpich wheel installed, since that is the library which mpi4py loads."""
    folders = [str(Path(sys.executable).parent), sysconfig.get_path("scripts"), *os.get_exec_path()]
    program = shutil.which("mpiexec", path=os.pathsep.join(folders))
    if program is None or find_spec("mpi4py") is None:
        raise InputError(NEEDS_MPI)
    return program


def _follow(output: Iterable[str], display: Display) -> Report:
    """Pass rank 0's events on. What MPI prints is shown only if it is all that explains a failure."""
    report, failure = None, None
    other: deque[str] = deque(maxlen=40)
    for line in output:
        _, mark, event = line.partition(rank.EVENT_MARK)
        match json.loads(event) if mark else None:
            case ["note", text]:
                display.note(text)
            case ["warning", text]:
                display.warn(text)
            case ["progress", fields]:
                display.progress(Progress(**fields))
            case ["report", fields]:
                report = Report.model_validate(fields)
            case ["failure", [message, status]]:
                failure = failure or Failure(message, status)
            case _ if os.environ.get("KUBESVM_TRACEBACK"):
                sys.stderr.write(line)
            case _ if line.strip():
                other.append(line.strip())
    if report is None:
        raise failure or Failure(_death(other))
    return report


def _death(last_lines: deque[str]) -> str:
    if killed := re.search(r"signal (\d+)", "\n".join(last_lines)):
        hint = "; it may have run out of memory" if killed[1] == "9" else ""
        return f"a rank was killed by signal {killed[1]}{hint}"
    said = [line for line in last_lines if not line.startswith("=")]
    return f"a rank ended unexpectedly: {said[-1]}" if said else "a rank ended unexpectedly"
