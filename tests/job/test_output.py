import errno
import os

import pytest

from kubesvm.job.failure import Failure
from kubesvm.job.manifest import ModelSpec, SolverSpec
from kubesvm.job.output import publish, reserve_output
from kubesvm.job.plan import Plan


@pytest.fixture
def plan(tmp_path):
    return Plan(
        "data", None, "none", ModelSpec(), SolverSpec(), tmp_path / "model", tmp_path / "report", 1, 0
    )


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_a_rerun_keeps_the_pair_that_it_replaces(plan, tmp_path):
    for run in b"1", b"2", b"3":
        publish(plan, run, run)
    assert contents(tmp_path) == {"model": "3", "report": "3", "previous/model": "2", "previous/report": "2"}


@pytest.mark.parametrize("writes_that_succeed", range(4))
def test_a_full_disk_loses_no_model_and_mixes_no_pair(plan, tmp_path, monkeypatch, writes_that_succeed):
    publish(plan, b"old", b"old")
    allowance = list(range(writes_that_succeed))

    def fsync(_):
        if not allowance:
            raise OSError(errno.ENOSPC, "No space left on device")
        allowance.pop()

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(Failure, match="No space left"):
        publish(plan, b"new", b"new")
    files = contents(tmp_path)
    assert set(files) <= {"model", "report", "previous/model", "previous/report"}
    assert files.get("report", files["model"]) == files["model"]
    assert any(files.get(f"{at}model") == files.get(f"{at}report") == "old" for at in ("", "previous/"))


def test_one_live_job_has_an_output(plan, tmp_path):
    with reserve_output(plan), pytest.raises(Failure, match="another job is writing"), reserve_output(plan):
        pass
    with reserve_output(plan):
        assert contents(tmp_path) == {}
