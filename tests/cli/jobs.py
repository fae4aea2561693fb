"""Jobs in the current folder, and their processes."""

import json
import os
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

BIN = Path(sys.executable).parent
_PATIENCE = 120


def manifest(**spec):
    job = {"apiVersion": "kubesvm.io/v1alpha1", "kind": "SVMTrainingJob", "spec": spec}
    Path("job.json").write_text(json.dumps(job))
    return "job.json"


def read_json(path):
    return json.loads(Path(path).read_text())


def write_noise(rows, seed=0):
    """Write `data`, with two features and random labels."""
    rng = np.random.default_rng(seed)
    Path("data").write_text("".join(f"{rng.integers(2)} 1:{a} 2:{b}\n" for a, b in rng.random((rows, 2))))


def endless_job(**solver):
    """Return a manifest that would train for hours, into `o`."""
    write_noise(20_000)
    return manifest(
        data={"train": "data"},
        model={"c": 1e6, "kernel": {"gamma": 300}},
        solver={"workingSet": 2, "maxRounds": 10**9} | solver,
        output="o",
    )


def pod(rank, ranks, port, command, leader="127.0.0.1"):
    """Return the words that run a kubesvm `command` under a pod's supervisor, with `RANK.json` as its log."""
    place = [f"--ranks={ranks}", f"--first-rank={rank}", f"--leader={leader}", f"--port={port}"]
    log = f"{rank}.json"
    supervisor = [sys.executable, "-m", "kubesvm.pod", *place, "--start-timeout=120"]
    # mpiexec gives every pod rank 0's command, in which the log's name must not be rank 0's.
    trainer = ["sh", "-c", 'exec "$@" --summary="$PMI_RANK.json"', "sh", *command]
    compiled = ["env", f"NUMBA_CACHE_DIR={os.environ.get('NUMBA_CACHE_DIR', '')}"]  # not the pod's empty one
    return [*supervisor, f"--termination-log={log}", "--", *compiled, *trainer]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def processes_here():
    """Map each other live process that works in this test's folder to its rank, or to None."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if int(entry.name) != os.getpid() and (entry / "cwd").readlink() == Path.cwd():
                variables = (entry / "environ").read_bytes().split(b"\0")
                ranks = [int(item[9:]) for item in variables if item.startswith(b"PMI_RANK=")]
                found[int(entry.name)] = ranks[0] if ranks else None
    return found


def pid_of(rank):
    [pid] = (pid for pid, its_rank in processes_here().items() if its_rank == rank)
    return pid


def eventually(holds):
    deadline = time.monotonic() + _PATIENCE
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.02)
    assert holds()


def read_until(process, start):
    """Return the process once it has printed a line with that start."""
    lines = []
    for line in process.stdout:
        if line.startswith(start):
            return process
        lines.append(line)
    raise AssertionError(f"it ended without printing {start!r}:\n{''.join(lines)}")


def last_words(process):
    """Wait for every process in this folder to end, and return what `process` printed other than progress."""
    process.wait(_PATIENCE)
    eventually(lambda: not processes_here())
    return [line for line in process.stdout.read().splitlines() if not line.startswith(("round", "Compil"))]


def errors(process):
    """As `last_words`, without what Hydra adds."""
    return [line.removeprefix("error: ") for line in last_words(process) if line.startswith("error: ")]
