"""`python -m kubesvm.pod [options] -- COMMAND`: run a command as one rank of a job."""

import argparse
import asyncio
import json
import logging
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from kubesvm.job.failure import LOST
from kubesvm.pod import kernels
from kubesvm.pod.contract import FIGURES, PORT, TERMINATION_LOG, Exit, PodError
from kubesvm.pod.processes import task
from kubesvm.pod.world import Seat, take_part

_log = logging.getLogger(__name__)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m kubesvm.pod", description=__doc__)
    parser.add_argument("--ranks", type=int, required=True, help="pods in the whole job")
    parser.add_argument("--first-rank", type=int, required=True, help="the pod's index is added to it")
    parser.add_argument("--leader", required=True, help="the host name of rank 0")
    parser.add_argument("--port", type=int, default=PORT)
    parser.add_argument("--start-timeout", type=float, required=True, help="seconds to wait for other pods")
    parser.add_argument("--ssh-keys", type=Path, help="the folder of an MPIJob's keys")
    parser.add_argument("--termination-log", type=Path, default=TERMINATION_LOG)
    parser.add_argument("command", nargs="+")
    return parser.parse_args()


async def _supervise(seat: Seat, command: Sequence[str]) -> int:
    async with task(take_part(seat, command)) as training:

        def stop() -> None:
            if not training.cancelling():  # a second signal must not cut the clean-up short
                training.cancel()

        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop)
        await asyncio.wait([training])
        if training.cancelled():
            raise PodError(Exit.STOPPED, f"the pod of rank {seat.rank} was told to stop")
        return training.result()


def _index(options: argparse.Namespace) -> int:
    """The pod's place among those made from one template. An MPIJob tells it only by the host's name."""
    if options.ssh_keys and options.first_rank:
        return int(socket.gethostname().partition(".")[0].rpartition("-")[2])
    return int(os.environ.get("JOB_COMPLETION_INDEX", 0))


def _add_figures(report: Path, figures: Path) -> None:
    """Each pod brings its own, because one termination message has no room for every rank's."""
    if figures.exists():
        summary = json.loads(report.read_bytes() or "{}") if report.exists() else {}
        summary[FIGURES] = json.loads(figures.read_bytes())
        report.write_text(json.dumps(summary, separators=(",", ":")))


def main() -> Exit:
    # A first process with no handler never gets the signal, and the event loop's comes later.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(Exit.STOPPED))
    options = _options()
    os.umask(0o002)  # a later job may have another uid, and only the volume's group in common
    rank = options.first_rank + _index(options)
    seat = Seat(rank, options.ranks, options.leader, options.port, options.start_timeout, options.ssh_keys)
    report: Path = options.termination_log
    logging.basicConfig(level=logging.INFO, format=f"pod of rank {rank}: %(message)s")
    try:
        with tempfile.TemporaryDirectory(prefix="kernels-") as cache:
            os.environ.update(kernels.unpack(kernels.BAKED, Path(cache)))
            figures = Path(cache, "figures.json")
            os.environ["KUBESVM_FIGURES"] = str(figures)
            _log.info("kernels for %s", os.environ.get("NUMBA_CPU_NAME", "this CPU will be built"))
            status = asyncio.run(_supervise(seat, options.command))
            if status == Exit.OK:
                _add_figures(report, figures)
        words = report.read_text(errors="replace") if status and report.exists() else ""
        if status == Exit.FAILED and LOST in words:
            return Exit.CONTACT_LOST
        if status and rank > 0 and not words:
            raise PodError(Exit.PEER_FAILED, "another rank failed; rank 0 has the log")
    except PodError as error:
        _log.error("%s", error)
        report.write_text(json.dumps({"error": str(error)}))
        return error.status
    if status in (Exit.OK, Exit.BAD_INPUT):
        return Exit(status)
    # A trainer that could not write its cause leaves Kubernetes to report the end of this log.
    _log.error("the trainer exited with %d", status)
    return Exit.FAILED


if __name__ == "__main__":
    sys.exit(main())
