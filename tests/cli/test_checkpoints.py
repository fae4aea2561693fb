"""Real jobs are killed and stopped, and resume."""

import os
import random
import re
import signal
from pathlib import Path

import numpy as np
import pytest

from kubesvm.pod.contract import Exit
from kubesvm.solver.bench import Bench
from tests.cli.jobs import (
    endless_job,
    errors,
    eventually,
    free_port,
    last_words,
    manifest,
    pid_of,
    pod,
    read_json,
    read_until,
    write_noise,
)
from tests.job.test_checkpoints import version_1

FAULTS = Path(__file__).with_name("faults")
FOLDER = Path("o/checkpoints")


def fault(kind, at_round):
    path = os.pathsep.join(filter(None, (str(FAULTS), os.environ.get("PYTHONPATH"))))
    return {"PYTHONPATH": path, "FAULT": kind, "FAULT_ROUND": at_round}


def when_held(process):
    eventually(lambda: Path("held").exists() or process.poll() is not None)
    assert process.poll() is None, process.stdout.read()
    Path("held").unlink()
    return process


def number_after(words, text):
    return int(re.search(rf"{words} ([\d,]+)", text)[1].replace(",", ""))


def stopped_at(message, name="SIGTERM", folder=FOLDER):
    """Check the message of a job that was stopped, and return the round of its checkpoint."""
    start, end = f"stopped by {name}; {folder} holds a checkpoint of round", "Run the job again to resume."
    assert re.fullmatch(rf"{start} [\d,]+\. {end}", message)
    assert list(folder.glob("*.ckpt"))
    return number_after("round", message)


def test_a_job_that_is_cut_down_again_and_again_reaches_the_same_optimum(start, command, kubesvm):
    write_noise(1500)

    def job(**solver):
        return manifest(
            data={"train": "data"},
            model={"c": 10, "kernel": {"gamma": 30}},
            solver={"workingSet": 16, "shares": "equal", "tolerance": 1e-4} | solver,
            output="o",
        )

    def attempt(ranks, kind, at_round, **solver):
        return start(command("run", job(**solver), "--ranks", ranks), **fault(kind, at_round))

    kubesvm("run", job(), "--output", "unbroken")
    unbroken = read_json("unbroken/report.json")
    assert "resumedAtRound" not in unbroken
    rng, eighth = random.Random(5), unbroken["rounds"] // 8
    first, second, third = (step * eighth + rng.randrange(eighth // 2) for step in (1, 2, 3))
    every_round = {"checkpointSeconds": 1e-9}

    process = when_held(attempt(2, "hang", first, **every_round))
    os.kill(pid_of(1), signal.SIGKILL)
    assert errors(process)[0].startswith("rank 1 was killed")
    assert len(list(FOLDER.iterdir())) == 2

    said = "\n".join(last_words(attempt(3, "die in mid-write", second, threads=1, **every_round)))
    assert first - 2 <= number_after("Resuming at round", said) <= first + 1
    assert "rank 0 was killed" in said
    [draft] = FOLDER.glob(".*")
    assert draft.stat().st_size > 0
    newest = max(FOLDER.glob("*.ckpt"))
    newest.write_bytes(newest.read_bytes()[:-1000])

    process = when_held(attempt(2, "hold", third, checkpointSeconds=0, cacheMB=1))
    process.terminate()
    said = "\n".join(last_words(process))
    assert f"warning: the checkpoint {newest} is not used: it is damaged" in said
    assert second - 4 <= number_after("Resuming at round", said) < second
    assert not draft.exists()
    assert not Path("o/model.npz").exists()
    stop = stopped_at(said.rpartition("error: ")[2])
    assert stop >= third

    said = kubesvm("run", job()).stderr
    assert float(re.search(r"round .*objective (\S+)", said)[1]) < 0.9 * unbroken["objective"]
    report = read_json("o/report.json")
    assert (report["resumedAtRound"], report["converged"]) == (stop, True)
    assert report["objective"] == pytest.approx(unbroken["objective"], rel=1e-6)
    assert sorted(path.name for path in Path("o").iterdir()) == ["model.npz", "report.json"]


MANY = {
    "eight classes": (8, {}, 28),
    "a search": (2, {"tune": {"folds": 3, "c": [1, 4], "gamma": [1, 2, 4, 8, 16, 32]}}, 37),
}


@pytest.mark.parametrize(("classes", "spec", "solves"), MANY.values(), ids=MANY)
def test_finished_problems_are_not_solved_again_on_other_ranks(
    start, command, here, monkeypatch, classes, spec, solves
):
    """A problem of a search is one cell on one fold."""
    points = np.random.default_rng(0).random((125 * classes, 2))  # too many for pairs to be bundled
    Path("data").write_text("".join(f"{int(classes * a)} 1:{a} 2:{b}\n" for a, b in points))
    solver = {"workingSet": 16, "tolerance": 1e-5, "threads": 1}
    job = manifest(data={"train": "data"}, model={"kernel": {"gamma": 8}}, solver=solver, output="o", **spec)
    here("run", job, "-o", "unbroken")
    process = when_held(start(command("run", job, "--ranks", 2), **fault("hold midway", 0)))
    process.terminate()
    finished = number_after("a checkpoint of", *errors(process))

    calls, solve = [], Bench.solve
    monkeypatch.setattr(Bench, "solve", lambda *a, **k: calls.append(1) or solve(*a, **k))
    assert f"Resuming at {finished} finished problem" in here("run", job).err
    assert 0 < len(calls) == solves - finished < solves
    report, unbroken = read_json("o/report.json"), read_json("unbroken/report.json")
    assert (report["resumedProblems"], report.get("tune")) == (finished, unbroken.get("tune"))
    assert report["objective"] == pytest.approx(unbroken["objective"], rel=1e-6)


def test_a_checkpoint_of_version_1_still_resumes(here):
    """The identity is what the code of that version gave for this job."""
    Path("data").write_text("1 1:1\n-1 1:-1\n1 1:2\n-1 2:-2\n")
    identity = {
        "data": "19073b56453af1e6e4ddf9e6b4f497fc",
        "scale": "none",
        "type": "c-svc",
        "c": 1.0,
        "weights": [],
        "kernel": {"type": "rbf", "gamma": 0.5, "degree": 3, "coef0": 0.0},
        "algorithm": "auto",
        "projection": "dai-fletcher",
        "tolerance": 0.001,
        "workingSet": None,
        "entering": None,
        "shrinking": True,
        "seed": 0,
    }
    zeros = [0.0] * 4
    content = version_1({"identity": identity}, rows=range(4), beta=[0.5, -0.5, 0, 0], base=zeros, sums=zeros)
    FOLDER.mkdir(parents=True)
    (FOLDER / "000001.ckpt").write_bytes(content)
    for output in "o", "fresh":
        here("run", manifest(data={"train": "data"}, output=output))

    report = read_json("o/report.json")
    assert (report["resumedAtRound"], report["converged"]) == (7, True)
    assert report["objective"] == pytest.approx(read_json("fresh/report.json")["objective"], rel=1e-4)


STOPS = {
    "Ctrl-C, alone": (["--ranks", 1], None, None, signal.SIGINT),
    "SIGHUP to the launcher": (["--ranks", 2], None, None, signal.SIGHUP),
    "SIGTERM to one rank": (["--ranks", 3], None, 2, signal.SIGTERM),
    "SIGTERM to mpiexec": ([], 2, None, signal.SIGTERM),
}


@pytest.mark.parametrize(("options", "mpiexec", "rank", "number"), STOPS.values(), ids=STOPS)
def test_a_signal_leaves_a_checkpoint_one_error_and_no_model(start, command, options, mpiexec, rank, number):
    words = command(
        "run", endless_job(checkpointSeconds=0), "--summary", "summary", *options, mpiexec=mpiexec
    )
    process = read_until(start(words), "round")
    os.kill(process.pid if rank is None else pid_of(rank), number)

    [message] = errors(process)
    stopped_at(message, number.name)
    assert process.returncode == 1
    assert read_json("summary") == {"error": message}
    assert list(Path("o").iterdir()) == [FOLDER]


@pytest.mark.parametrize("victim", [0, 1])
def test_sigterm_to_one_pod_becomes_a_checkpoint(start, command, victim):
    port, job = free_port(), command("run", endless_job(checkpointSeconds=0))
    pods = [start(pod(rank, 2, port, job)) for rank in range(2)]
    read_until(pods[0], "round")
    pods[victim].terminate()

    [message] = errors(pods[0])
    stopped_at(message)
    assert (pods[victim].wait(), pods[1 - victim].wait()) == (Exit.STOPPED, Exit.PEER_FAILED)


def test_train_keeps_checkpoints_beside_its_model_and_uses_none_of_other_settings(start, command, kubesvm):
    write_noise(500)
    options, folder = ["train", "--working-set", 8, "data", "m"], Path("m.checkpoints")
    process = when_held(start(command(*options), **fault("hold", 5)))
    process.terminate()
    stopped_at(*errors(process), folder=folder)

    said = kubesvm(*options, "-c", 2).stderr
    assert "m.checkpoints/000001.ckpt is not used: it is from other data or settings (c)" in said
    assert "Resuming" not in said
    assert not folder.exists()


def test_a_second_ctrl_c_does_not_wait(start, command):
    process = when_held(start(command("run", endless_job(), "--ranks", 2), **fault("hang", 1)))
    process.send_signal(signal.SIGINT)
    read_until(process, "Stopping once a checkpoint is written")
    eventually(lambda: process.send_signal(signal.SIGINT) or process.poll() is not None)

    assert last_words(process) == ["error: stopped by SIGINT, without waiting for a checkpoint"]
    assert {path.suffix for path in Path("o").iterdir()} <= {".claim", ".pulse"}  # its ranks were killed


def test_a_signal_ends_at_once_a_job_whose_model_is_a_stream(start, command):
    write_noise(500)
    words = command("train", "--working-set", 8, "data", "/dev/stdout")
    process = when_held(start(words, **fault("hang", 1)))
    process.terminate()
    assert errors(process) == ["stopped by SIGTERM"]


def test_a_signal_ends_at_once_a_job_that_is_still_loading(start, command):
    os.mkfifo("data")
    process = start(command("run", manifest(data={"train": "data"}, output="o")))
    eventually(Path("o").exists)
    process.terminate()
    assert errors(process) == ["stopped by SIGTERM"]
