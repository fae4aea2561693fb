"""Supervisors on loopback stand in for pods, around real Hydra and a tiny trainer."""

import json
import os
import signal
import socket
import subprocess
import sys

import pytest

from kubesvm.pod.contract import Exit

pytestmark = pytest.mark.alone

JOIN = """
import os, sys, time
from mpi4py import MPI
world = MPI.COMM_WORLD
def train_for_long():
    world.Barrier()
    if world.rank == 0:
        print("training", flush=True)
    time.sleep(100)
"""


class Pod(subprocess.Popen):
    def __init__(self, log, rank, options, script):
        self.log = log
        command = [sys.executable, "-m", "kubesvm.pod", "--leader=127.0.0.1", f"--termination-log={log}"]
        first = min(rank, 1)  # rank 0 is a pool of its own
        super().__init__(
            [*command, f"--first-rank={first}", *options, "--", sys.executable, "-c", script],
            env=os.environ | {"JOB_COMPLETION_INDEX": str(rank - first), "POD": f"pod{rank}"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def read_until(self, text):
        assert any(text in line for line in self.stdout), f"the pod ended without printing {text!r}"

    def outcome(self):
        self.output, _ = self.communicate(timeout=90)
        return self.returncode, json.loads(self.log.read_text())["error"] if self.log.exists() else None


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def start(tmp_path, port):
    pods = []

    def start(rank, ranks, script, start_timeout=90):
        options = [f"--ranks={ranks}", f"--port={port}", f"--start-timeout={start_timeout}"]
        pods.append(Pod(tmp_path / f"{rank}.json", rank, options, script))
        return pods[-1]

    yield start
    for pod in pods:
        with pod:
            pod.terminate()


def test_pods_form_one_world_in_which_each_rank_keeps_its_own_environment(start):
    script = JOIN + "pods = world.gather(os.environ['POD'])\nif pods: print(*pods)"
    early = start(2, 3, script)
    early.read_until("kernels")
    leader, late = start(0, 3, script), start(1, 3, script)

    assert [pod.outcome() for pod in (leader, late, early)] == [(Exit.OK, None)] * 3
    assert "pod0 pod1 pod2" in leader.output
    assert "HYDRA" not in leader.output


def test_a_stray_connection_does_not_disturb_the_start(start, port):
    leader = start(0, 2, JOIN)
    leader.read_until("waiting")
    for greeting in (b"", b"GET / HTTP/1.1\r\n\r\n", b"7\n", b"[]\n"):
        with socket.create_connection(("127.0.0.1", port)) as stray:
            stray.sendall(greeting)

    assert [pod.outcome() for pod in (start(1, 2, JOIN), leader)] == [(Exit.OK, None)] * 2


KILL = "import os; os.kill(os.getpid(), 9)"
ALONE = {
    "success": ("import os; assert 'PMI_RANK' not in os.environ", Exit.OK, None),
    "bad input": ("raise SystemExit(2)", Exit.BAD_INPUT, None),
    "a status that the supervisor also uses": ("raise SystemExit(3)", Exit.FAILED, None),
    "a kill": (KILL, Exit.FAILED, "the trainer of rank 0 was killed by signal 9"),
}


@pytest.mark.parametrize(("script", "status", "words"), ALONE.values(), ids=ALONE)
def test_a_lone_worker_runs_without_mpi(start, script, status, words):
    assert start(0, 1, script).outcome() == (status, words)


FAULTS = {
    "bad input": ("world.Abort(2)", Exit.BAD_INPUT, None),
    "a kill": (KILL, Exit.FAILED, "the trainer of rank 1 was killed by signal 9"),
}


@pytest.mark.parametrize(("fault", "status", "words"), FAULTS.values(), ids=FAULTS)
def test_a_failing_rank_ends_every_pod_and_rank_0_reports_it(start, fault, status, words):
    script = JOIN + f"if world.rank == 1: {fault}\ntime.sleep(100)"
    leader, follower = start(0, 2, script), start(1, 2, script)

    assert leader.outcome() == (status, words)
    assert follower.outcome() == (Exit.PEER_FAILED, "another rank failed; rank 0 has the log")


def test_a_rank_that_fails_alone_keeps_its_own_words(start, tmp_path):
    words = f"""print('{{"error": "disk full"}}', file=open({str(tmp_path / "1.json")!r}, "w"), flush=True)"""
    script = JOIN + f"if world.rank == 1: {words}; world.Abort(1)\ntime.sleep(100)"
    leader, follower = start(0, 2, script), start(1, 2, script)

    assert leader.outcome() == (Exit.FAILED, None)
    assert follower.outcome() == (Exit.FAILED, "disk full")


@pytest.mark.parametrize("victim", [0, 1])
def test_a_stopped_pod_ends_the_other_and_both_ranks_are_told(start, tmp_path, victim):
    handler = f"""
import signal
def note(*_):
    open({str(tmp_path)!r} + f"/told{{world.rank}}", "w").close()
    world.Barrier()
    sys.exit(1)
signal.signal(signal.SIGTERM, note)
"""
    pods = [start(rank, 2, JOIN + handler + "train_for_long()") for rank in range(2)]
    pods[0].read_until("training")
    pods[victim].terminate()

    assert pods[victim].outcome() == (Exit.STOPPED, f"the pod of rank {victim} was told to stop")
    assert pods[1 - victim].outcome() == (Exit.PEER_FAILED, f"lost contact with rank {victim}")
    assert sorted(path.name for path in tmp_path.glob("told*")) == ["told0", "told1"]


def test_a_pod_that_dies_without_a_word_ends_the_leader(start):
    leader, follower = (start(rank, 2, JOIN + "train_for_long()") for rank in range(2))
    leader.read_until("training")
    follower.send_signal(signal.SIGKILL)

    assert leader.outcome() == (Exit.PEER_FAILED, "lost contact with rank 1")


@pytest.mark.parametrize(("rank", "absent"), [(0, "rank 1 and 1 more"), (1, "rank 0")])
def test_the_wait_for_other_pods_is_bounded(start, rank, absent):
    pod = start(rank, 3, JOIN, start_timeout=0.5)

    assert pod.outcome() == (Exit.START_TIMED_OUT, f"{absent} did not start within 0.5 s")
