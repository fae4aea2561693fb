"""The real program, with its data and its output in a bucket."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.jobs import endless_job, errors, manifest, read_json, read_until, write_noise
from tests.cli.test_checkpoints import fault, number_after, when_held
from tests.storage.test_guards import PAIR, published

pytestmark = pytest.mark.alone


def job_in(place):
    write_noise(300)
    place.folder.jot("data", Path("data").read_bytes())
    data = {"train": f"{place.location}/data", "test": f"{place.location}/data"}
    solver = {"workingSet": 8, "shares": "equal", "checkpointSeconds": 0}
    return manifest(data=data, solver=solver, storage=place.storage, output=place.location)


@pytest.mark.parametrize("place", ["s3"], indirect=True)
def test_a_job_is_stopped_and_killed_and_resumes_on_two_ranks(place, start, command, kubesvm, monkeypatch):
    job = job_in(place)
    process = when_held(start(command("run", job), **fault("hold", 5)))
    process.terminate()
    [message] = errors(process)
    assert (process.returncode, place.files()) == (1, ["checkpoints/000001.ckpt", "data"])
    assert f"{place.location}/checkpoints holds a checkpoint" in message

    process = when_held(start(command("run", job), **fault("hang", 1)))
    process.kill()
    process.wait()
    # One rank outwaits the killed job, since so short a limit would lose ranks on a busy machine.
    process = start(
        command("run", job), KUBESVM_SILENCE_SECONDS=0.5, KUBESVM_ATTEMPT="uid/1", **fault("hang", 1)
    )
    when_held(read_until(process, "Another job has claimed")).kill()
    process.wait()

    monkeypatch.setenv("KUBESVM_ATTEMPT", "uid/2")
    assert f"Wrote {place.location}/model.npz" in kubesvm("run", job, "--ranks", 2).stdout
    report = json.loads(published(place)[1])
    assert (report["resumedAtRound"], report["converged"]) == (number_after("round", message), True)
    assert (len(report["ranks"]), place.files()) == (2, ["data", *PAIR])


@pytest.mark.parametrize("place", ["gs"], indirect=True)
def test_a_bucket_gets_the_model_that_a_folder_gets(place, kubesvm):
    job = job_in(place)
    result = kubesvm("run", job, "-o", f"{place.location}/to/", "-q")
    assert result.stdout + result.stderr == ""
    kubesvm("run", manifest(**read_json(job)["spec"] | {"data": {"train": "data"}, "output": "o"}))
    assert published(place, "to")[0] == Path("o/model.npz").read_bytes()


def test_an_attempt_that_is_superseded_stops_training(start, command, kubesvm, monkeypatch):
    words = command("run", endless_job(checkpointSeconds=0))
    earlier = read_until(start(words, KUBESVM_ATTEMPT="uid/1", KUBESVM_SILENCE_SECONDS=1), "round")
    earlier.send_signal(signal.SIGSTOP)
    monkeypatch.setenv("KUBESVM_ATTEMPT", "uid/2")
    assert "claimed" not in kubesvm("run", endless_job(maxRounds=1)).stderr
    earlier.send_signal(signal.SIGCONT)

    assert errors(earlier) == ["a later attempt of this job, or another job, has taken over o"]
    assert (earlier.returncode, sorted(path.name for path in Path("o").iterdir())) == (1, PAIR)


def test_a_local_job_loads_no_store_s_library():
    script = "import sys, kubesvm.cli.session, kubesvm.data.sources; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"aiohttp", "botocore", "fsspec", "gcsfs", "s3fs"} & set(loaded)
