"""Every rank's account of itself, gathered for the report."""

import re
import resource
import socket
import sys
from pathlib import Path

import numpy as np

from kubesvm.job.report import RankReport
from kubesvm.parallel.communicator import Communicator
from kubesvm.telemetry.record import PHASES, Telemetry

_COUNTERS = (
    "rows",
    "rebalances",
    "threads",
    "kernel_evaluations",
    "cache_hits",
    "cache_misses",
    "cache_bytes",
)
_HOST_BYTES = 64  # Linux's limit


def gather_rank_reports(telemetry: Telemetry, comm: Communicator) -> list[RankReport]:
    """Every rank calls this. It takes one collective, of rows of one length."""
    counts = {name: getattr(telemetry, name) for name in _COUNTERS} | {"peak_memory_bytes": _peak_memory()}
    counts["device"] = telemetry.device == "cuda"
    host = socket.gethostname().encode(errors="replace")[:_HOST_BYTES].ljust(_HOST_BYTES)
    rows = comm.stack(np.array([*counts.values(), *(telemetry.seconds[phase] for phase in PHASES), *host]))
    numbers, seconds, hosts = np.split(rows, [len(counts), -_HOST_BYTES], axis=1)
    figures = [dict(zip(counts, map(int, row), strict=True)) for row in numbers]
    return [
        RankReport(
            rank=rank,
            host=hosts[rank].astype(np.uint8).tobytes().decode(errors="replace").rstrip(),
            device="cuda" if figures[rank].pop("device") else "cpu",
            seconds=dict(zip(PHASES, seconds[rank].tolist(), strict=True)),
            **figures[rank],
        )
        for rank in range(comm.size)
    ]


def _peak_memory() -> int:
    """Return the most resident bytes so far. Linux's `getrusage` would count the parent's before `exec`."""
    status = Path("/proc/self/status")
    if status.exists() and (peak := re.search(rb"VmHWM:\s*(\d+) kB", status.read_bytes())):
        return int(peak[1]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
