"""Starting ranks on this machine, and showing their run as if it were one process's."""

import json
import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from kubesvm.errors import InputError
from kubesvm.job import rank
from kubesvm.job.failure import DIED, Failure
from kubesvm.job.life import NEEDS_MPI
from kubesvm.job.pipes import shareable
from kubesvm.job.plan import Plan
from kubesvm.job.report import Report, Validation
from kubesvm.job.stopping import STOP_SECONDS, WISH, ignore_signals
from kubesvm.telemetry.display import Display
from kubesvm.telemetry.record import Progress

_SECONDS_TO_END = 5.0
_HYDRA_WORDS = ("[mpiexec@", "YOUR APPLICATION", "This typically refers", "Please see the FAQ")
_RANK = (sys.executable, "-P", "-m", rank.__name__)  # -P keeps the user's modules from shadowing ours


def launch(plan: Plan, display: Display) -> Report | Validation:
    """Run `plan` on `plan.ranks` new processes. None outlives this call."""
    with shareable(plan) as (plan, renamed):
        return _launch(plan, display, renamed)


def _launch(plan: Plan, display: Display, renamed: Callable[[str], str]) -> Report | Validation:
    with subprocess.Popen(
        [_mpiexec(), "-print-all-exitcodes", "-n", str(plan.ranks), *_RANK],
        env=os.environ | {rank.PLAN_VARIABLE: pickle.dumps(plan).hex()},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        start_new_session=True,  # Ctrl-C reaches this process only
    ) as process:
        try:
            assert process.stdin
            assert process.stdout
            return _follow(map(renamed, process.stdout), partial(_pass_on, process.stdin.fileno()), display)
        finally:
            ignore_signals()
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


def _pass_on(pipe: int, number: int) -> None:
    """Hydra would not pass on SIGHUP, so a signal goes to rank 0 as a byte."""
    with suppress(BrokenPipeError):
        os.write(pipe, bytes([number]))


def _follow(output: Iterable[str], pass_on: Callable[[int], None], display: Display) -> Report | Validation:
    """Pass rank 0's events on. What MPI prints is shown only if it is all that explains a failure."""
    report: Report | Validation | None = None
    failure = None
    other: deque[str] = deque(maxlen=40)
    for line in output:
        _, mark, event = line.partition(rank.EVENT_MARK)
        match json.loads(event) if mark else None:
            case ["listening", _]:
                WISH.defer(pass_on, STOP_SECONDS + _SECONDS_TO_END, insistent=True)
            case ["note", text]:
                display.note(text)
            case ["warning", text]:
                display.warn(text)
            case ["progress", fields]:
                display.progress(Progress(**fields))
            case ["Report" | "Validation" as kind, fields]:
                ignore_signals()  # the model is published
                report = (Report if kind == "Report" else Validation).model_validate(fields)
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
    """A rank's witness says which rank ended first, and Hydra's list of wait statuses says how."""
    text = "\n".join(last_lines)
    said = [line for line in last_lines if not line.startswith(("=", "error: ", *_HYDRA_WORDS))]
    cause = f": {said[-1]}" if said else ""
    verdict = re.search(rf"error: (rank (\d+) {DIED}|.+)", text)
    if not verdict:
        return f"a rank {DIED}{cause}"
    if not verdict[2]:
        return verdict[1]
    codes = re.search(r"Exit codes: \S+ ([\d,]+)", text)
    status = int(codes[1].split(",")[int(verdict[2])]) if codes else 0
    if not os.WIFSIGNALED(status):
        return f"{verdict[1]}{cause}"
    hint = "; it may have run out of memory" if os.WTERMSIG(status) == signal.SIGKILL else ""
    return f"rank {verdict[2]} was killed by signal {os.WTERMSIG(status)}{hint}"
