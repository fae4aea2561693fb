"""A rank that dies, freezes or is cut off ends the job and is named. One that is only busy does not."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from benchmarks.hosts import ADDRESSES
from kubesvm.errors import InputError
from kubesvm.job.failure import silence_limit
from kubesvm.pod.contract import Exit
from tests.cli.jobs import (
    BIN,
    endless_job,
    errors,
    eventually,
    free_port,
    last_words,
    pid_of,
    pod,
    processes_here,
    read_json,
    read_until,
)
from tests.cli.network import PartableHosts

pytestmark = pytest.mark.alone

QUICK = {"KUBESVM_SILENCE_SECONDS": 1.5}
SILENT = "frozen or cut off for 1.5 s"

# Stands in for training, and starts several times as fast.
TOY = """
import hashlib, time
import numpy as np
from kubesvm.cli.session import print_failure
from kubesvm.job.life import live

def work(comm):
    comm.stack(np.ones(1))
    if comm.rank == 0:
        print("round", flush=True)
    while True:
        {}
        comm.stack(np.ones(1))

live(work, print_failure)
"""


def toy(step="time.sleep(0.01)"):
    Path("toy.py").write_text(TOY.format(step))
    return [sys.executable, "toy.py"]


LAUNCHED = {
    "rank 2 is killed": (2, signal.SIGKILL, "rank 2 was killed by signal 9; it may have run out of memory"),
    "rank 1 freezes": (1, signal.SIGSTOP, f"lost contact with rank 1: {SILENT}"),
}


@pytest.mark.parametrize(("victim", "number", "message"), LAUNCHED.values(), ids=LAUNCHED)
def test_the_launcher_names_a_lost_rank(start, command, victim, number, message):
    ranks = max(2, victim + 1)
    process = read_until(start(command("run", endless_job(), "--ranks", ranks), **QUICK), "round")
    shared_memory = re.findall(r"/dev/shm/\w+", Path(f"/proc/{pid_of(0)}/maps").read_text())
    os.kill(pid_of(victim), number)

    assert last_words(process) == [f"error: {message}"]
    assert process.returncode == 1
    assert not Path("o/model.npz").exists()
    assert not any(map(os.path.exists, shared_memory))


def test_the_ranks_end_with_a_killed_launcher(start, command):
    process = read_until(start(command("run", endless_job(), "--ranks", 2)), "round")
    process.kill()
    assert last_words(process) == []


def test_under_mpiexec_one_rank_names_a_frozen_rank_0(start):
    process = read_until(start([BIN / "mpiexec", "-n", 3, *toy()], **QUICK), "round")
    os.kill(pid_of(0), signal.SIGSTOP)
    assert last_words(process) == [f"error: rank 1: lost contact with rank 0: {SILENT}"]
    assert process.returncode == 1


def test_ranks_do_not_wait_for_ever_for_one_that_never_starts(start):
    words = [BIN / "mpiexec", "-n", 1, *toy(), ":", "-n", 1, "sleep", 1000]
    assert errors(start(words, KUBESVM_SILENCE_SECONDS=0.1)) == ["not every rank started within 1 s"]


def test_a_busy_rank_and_a_suspended_job_are_not_lost_but_a_dead_rank_is(start):
    """Rank 0 waits in MPI while rank 1 spends longer than the limit in one compiled call."""
    busy = "comm.rank and hashlib.pbkdf2_hmac('sha256', b'', b'', 2**31 - 1)"
    process = read_until(start([BIN / "mpiexec", "-n", 2, *toy(busy)], **QUICK), "round")
    for number in signal.SIGSTOP, signal.SIGCONT:
        for pid in processes_here():
            os.kill(pid, number)
        time.sleep(2.5)
    os.kill(pid_of(1), signal.SIGKILL)

    assert errors(process) == ["rank 1 ended unexpectedly"]


def test_a_limit_that_is_no_number_is_refused(monkeypatch):
    monkeypatch.setenv("KUBESVM_SILENCE_SECONDS", "soon")
    with pytest.raises(InputError, match="KUBESVM_SILENCE_SECONDS is 'soon'"):
        silence_limit()


def test_a_pod_that_is_frozen_as_a_whole_ends_the_other(start):
    port, job = free_port(), toy()
    leader, follower = (start(pod(rank, 2, port, job), POD=rank, **QUICK) for rank in range(2))
    read_until(leader, "round")
    frozen = [pid for pid in processes_here() if b"\0POD=0\0" in Path(f"/proc/{pid}/environ").read_bytes()]
    for pid in frozen:
        os.kill(pid, signal.SIGSTOP)

    assert follower.wait(120) == Exit.PEER_FAILED
    assert read_json("1.json") == {"error": "lost contact with rank 0"}
    eventually(lambda: not any(processes_here().values()))


@pytest.fixture
def hosts(missing):
    with PartableHosts() as hosts:
        try:
            hosts.connect()
        except (OSError, subprocess.CalledProcessError) as error:
            missing(f"a partition needs user namespaces, iproute2 and nftables: {error}")
        yield hosts


OVER_TCP = QUICK | {"MPIR_CVAR_NOLOCAL": 1, "UCX_TLS": "tcp,self"}


def test_a_partition_ends_the_pods_on_both_sides(start, command, hosts):
    job = command("run", endless_job())
    pods = [start(hosts.on(rank, *pod(rank, 2, 29500, job, ADDRESSES[0])), **OVER_TCP) for rank in range(2)]
    read_until(pods[0], "round")
    hosts.cut()

    assert errors(pods[0]) == [f"lost contact with rank 1: {SILENT}"]
    assert [pod.wait() for pod in pods] == [Exit.CONTACT_LOST, Exit.PEER_FAILED]
    assert read_json("0.json") == {"error": f"lost contact with rank 1: {SILENT}"}
    assert read_json("1.json") == {"error": "lost contact with rank 0"}


def test_under_mpiexec_rank_0_is_named_when_it_is_cut_off(start, hosts):
    manual = ["-launcher", "manual", "-localhost", ADDRESSES[0], "-hosts", ",".join(ADDRESSES[::-1])]
    process = start(hosts.on(0, BIN / "mpiexec", *manual, "-ppn", 1, "-n", 2, *toy()), **OVER_TCP)
    for host in 1, 0:
        start(hosts.on(host, *process.stdout.readline().removeprefix("HYDRA_LAUNCH: ").split()))
    read_until(process, "round")
    hosts.cut()

    assert errors(process) == [f"rank 1: lost contact with rank 0: {SILENT}"]
    assert process.returncode == 1
