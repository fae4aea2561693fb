"""Run `kubesvm run` under mpiexec, with one thread and one core a rank, on ranks that may be handicapped."""

import json
import os
import re
import subprocess
import sys
import threading
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from benchmarks.hosts import ADDRESSES, TwoHosts

SSE2 = ("NUMBA_CPU_NAME=x86-64", "NUMBA_CPU_FEATURES=")
_PROGRAMS = Path(sys.executable).parent
_CORES = sorted(os.sched_getaffinity(0))


@dataclass(frozen=True)
class World:
    """Handicaps fall on the last rank."""

    ranks: int
    shares: str = "speed"
    sse2: bool = False
    busy_from: float | None = None
    """When three busy loops join its core, as a part of one rank's training time. At 0, before it starts."""
    delay_ms: float = 0
    cache_mb: float = 2000


def run(world, spec, folder, alone_seconds=0.0):
    """Return the job's report."""
    solver = {**spec.get("solver", {}), "threads": 1, "shares": world.shares, "cacheMB": world.cache_mb}
    job = {"apiVersion": "kubesvm.io/v1alpha1", "kind": "SVMTrainingJob", "spec": {**spec, "solver": solver}}
    (folder / "job.yaml").write_text(json.dumps(job))
    cores = [_CORES[rank % len(_CORES)] for rank in range(world.ranks)]
    trainer = [_PROGRAMS / "kubesvm", "run", folder / "job.yaml", "--output", folder / "out"]
    ranks = [["taskset", "--cpu-list", str(core), "env"] for core in cores]
    ranks[-1] += SSE2 if world.sse2 else []
    with ExitStack() as stack:
        launcher, environment = [_PROGRAMS / "mpiexec"], dict(os.environ)
        if world.delay_ms:
            hosts = stack.enter_context(TwoHosts())
            hosts.connect(world.delay_ms)
            launcher, ranks[-1] = hosts.on(0, *launcher), hosts.on(1, *ranks[-1], user=False)
            environment |= {"MPIR_CVAR_NOLOCAL": "1", "UCX_TLS": "tcp,self"}
        words = [word for rank in ranks for word in (":", "-n", "1", *rank, *trainer)][1:]

        def burden():
            for _ in range(3):
                loop = subprocess.Popen(
                    ["taskset", "--cpu-list", str(cores[-1]), "sh", "-c", "while :; do :; done"],
                    start_new_session=True,
                )
                stack.enter_context(loop)
                stack.callback(loop.kill)

        if world.busy_from == 0:
            burden()
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        process, lines = (
            stack.enter_context(subprocess.Popen([*launcher, *words], env=environment, **pipes)),
            [],
        )
        timer = threading.Timer((world.busy_from or 0) * alone_seconds, burden)
        for line in process.stdout:
            lines.append(line)
            if world.busy_from and line.startswith("Read "):
                timer.start()
        timer.cancel()
        if process.wait():
            raise RuntimeError("".join(lines))
    return json.loads((folder / "out" / "report.json").read_text())


def round_trip_ms(delay_ms):
    with TwoHosts() as hosts:
        hosts.connect(delay_ms)
        pings = hosts.run(0, "ping", "-c", "21", "-i", "0.02", ADDRESSES[1])
    return sorted(map(float, re.findall(r"time=([\d.]+)", pings)))[10]
