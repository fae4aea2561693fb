"""A tiny process beside a rank, which speaks for it when it dies and kills it when it is stuck inside MPI.

Hydra kills every rank as soon as one's socket to it closes, and cannot tell afterwards which went first. The
witness holds that socket too, so it outlives only a rank that dies of itself. It runs this file as a script,
with nothing but the standard library.
"""

import json
import os
import select
import signal
import sys
from contextlib import suppress

_TICK = 0.2


class Witness:
    """The rank's side."""

    def __init__(self) -> None:
        orders, self._pipe = os.pipe()
        self._pid = os.posix_spawn(
            sys.executable,
            [sys.executable, "-I", "-S", __file__, str(os.getpid())],
            {name: value for name, value in os.environ.items() if name.startswith("LD_")},
            file_actions=[(os.POSIX_SPAWN_DUP2, orders, 0)],
            setsigmask=signal.valid_signals(),  # what Hydra sends a rank goes to its whole group
        )
        os.close(orders)

    def instruct(self, if_dead: str = "", seconds: float | None = None, if_late: str = "") -> None:
        """Replace the orders: the line to print if this process ends, or has `seconds` pass and is killed."""
        with suppress(BrokenPipeError):
            os.write(self._pipe, json.dumps([if_dead, seconds, if_late]).encode() + b"\n")

    def dismiss(self) -> None:
        os.kill(self._pid, signal.SIGKILL)
        with suppress(ChildProcessError):  # SIGCHLD is ignored
            os.waitpid(self._pid, 0)


def _watch(rank: int) -> None:
    """Time is counted in ticks, so that a suspension of the whole job does not use it up."""
    if_dead, seconds, if_late = "", None, ""
    while seconds is None or seconds > 0:
        if not select.select([0], [], [], seconds and _TICK)[0]:
            assert seconds
            seconds -= _TICK
        elif orders := os.read(0, 2**16):
            if_dead, seconds, if_late = json.loads(orders.splitlines()[-1])
        else:
            _say(if_dead)
            return
    _say(if_late)
    os.kill(rank, signal.SIGKILL)


def _say(line: str) -> None:
    with suppress(OSError):
        os.write(2, f"{line}\n".encode() if line else b"")


if __name__ == "__main__":
    _watch(int(sys.argv[1]))
