"""The program of a rank that `launch` starts. It tells the launcher what happens, in lines of JSON."""

import json
import os
import pickle
import signal
import sys
import threading
from dataclasses import asdict
from typing import Any

from kubesvm.job.haste import hasten
from kubesvm.job.life import live
from kubesvm.parallel.communicator import Communicator
from kubesvm.telemetry.display import Display
from kubesvm.telemetry.record import Progress

PLAN_VARIABLE = "KUBESVM_PLAN"
EVENT_MARK = "@kubesvm "


def _send(kind: str, content: Any) -> None:
    sys.stdout.write(f"{EVENT_MARK}{json.dumps([kind, content], default=float)}\n")
    sys.stdout.flush()


class _Relay(Display):
    interval = 0.1

    def note(self, text: str) -> None:
        _send("note", text)

    def warn(self, text: str) -> None:
        _send("warning", text)

    def show(self, progress: Progress) -> None:
        _send("progress", asdict(progress))


def _obey_launcher() -> None:
    """The launcher holds rank 0's input open for as long as it lives, and writes its signals there."""
    while number := os.read(0, 1):
        os.kill(os.getpid(), number[0])
    os.kill(os.getpid(), signal.SIGKILL)  # mpiexec then ends the other ranks


def _work(comm: Communicator) -> None:
    from kubesvm.job.execution import execute

    if comm.rank == 0:
        threading.Thread(target=_obey_launcher, daemon=True).start()
        _send("listening", None)
    if report := execute(pickle.loads(bytes.fromhex(os.environ[PLAN_VARIABLE])), comm, _Relay()):
        _send(type(report).__name__, report.model_dump())


if __name__ == "__main__":
    hasten()
    live(_work, lambda failure: _send("failure", [str(failure), failure.status]))
