"""Every rank's account of itself: served while it runs, and gathered for the report."""

import os
import re
import resource
import socket
import sys
from pathlib import Path

import numpy as np

from kubesvm.job.report import RankReport
from kubesvm.job.world import together
from kubesvm.parallel.communicator import Communicator
from kubesvm.telemetry.course import Course
from kubesvm.telemetry.display import Display, Lines
from kubesvm.telemetry.record import Phase, Telemetry

_HOST_BYTES = 64  # Linux's limit


def serve_metrics(telemetry: Telemetry, course: Course, comm: Communicator, display: Display) -> None:
    """Every rank calls this. Those whose environment names a port serve there until their process ends."""
    trouble = ""
    with together(comm):
        if os.environ.get("KUBESVM_METRICS_PORT", "").strip():
            from kubesvm.telemetry.exporter import Endpoint, Pages, serve

            endpoint = Endpoint.from_environment(comm.place_on_host)
            pages = Pages(
                lambda: _own_report(telemetry, telemetry.running_seconds(), comm).model_dump(by_alias=True),
                course if comm.rank == 0 else None,
            )
            try:
                serve(endpoint, pages)
            except OSError as error:
                trouble = f"rank {comm.rank} cannot serve {endpoint}: {error.strerror}"
            else:
                others = "; further ranks on a host take the next ports" if comm.size > 1 else ""
                display.note(f"Serving {endpoint}{others}")
    for line in filter(None, _gather_lines(trouble.encode(), comm)):
        display.warn(line.decode())


def gather_rank_reports(telemetry: Telemetry, comm: Communicator) -> list[RankReport]:
    """Every rank calls this. Each also leaves its own in the file that `KUBESVM_FIGURES` names, if any."""
    own = _own_report(telemetry, telemetry.seconds, comm).model_dump_json(by_alias=True).encode()
    ranks = [RankReport.model_validate_json(line) for line in _gather_lines(own, comm)]
    if path := os.environ.get("KUBESVM_FIGURES"):
        try:
            Path(path).write_bytes(own + b"\n")
        except OSError as error:  # which must not cost the model
            Lines().warn(f"rank {comm.rank} cannot write its figures to {path}: {error.strerror}")
    return ranks


def _gather_lines(own: bytes, comm: Communicator) -> list[bytes]:
    return comm.concatenate(np.frombuffer(own + b"\n", np.uint8)).tobytes().splitlines()


def _own_report(telemetry: Telemetry, seconds: dict[Phase, float], comm: Communicator) -> RankReport:
    return RankReport(
        rank=comm.rank,
        host=socket.gethostname().encode(errors="replace")[:_HOST_BYTES].decode(errors="ignore"),
        device=telemetry.device,
        rows=telemetry.rows,
        rebalances=telemetry.rebalances,
        threads=telemetry.threads,
        kernel_evaluations=telemetry.kernel_evaluations,
        cache_hits=telemetry.cache_hits,
        cache_misses=telemetry.cache_misses,
        cache_bytes=telemetry.cache_bytes,
        cache_limit_bytes=telemetry.cache_limit_bytes,
        sent_bytes=comm.traffic.sent,
        peak_memory_bytes=_peak_memory(),
        seconds=seconds,
    )


def _peak_memory() -> int:
    """Return the most resident bytes so far. Linux's `getrusage` would count the parent's before `exec`."""
    status = Path("/proc/self/status")
    if status.exists() and (peak := re.search(rb"VmHWM:\s*(\d+) kB", status.read_bytes())):
        return int(peak[1]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
