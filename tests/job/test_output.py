import errno
import os
from pathlib import Path

import pytest

from kubesvm.data.folder import LocalFolder
from kubesvm.job.failure import Failure
from kubesvm.job.manifest import SolverSpec
from kubesvm.job.model_spec import ModelSpec
from kubesvm.job.output import publish, reserve_output
from kubesvm.job.plan import Plan
from kubesvm.telemetry.display import Display


@pytest.fixture
def plan(tmp_path):
    return Plan(
        "data", None, "none", ModelSpec(), SolverSpec(), Path("model.npz"), LocalFolder(tmp_path), 1, 0
    )


def run(plan, content):
    with reserve_output(plan, Display()) as reserved:
        publish(reserved, content, content)


def contents(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return {str(path.relative_to(folder).with_suffix("")): path.read_text() for path in files}


@pytest.mark.parametrize("writes_that_succeed", range(7))
def test_a_full_disk_loses_no_model_and_mixes_no_pair(plan, tmp_path, monkeypatch, writes_that_succeed):
    run(plan, b"old")
    allowance = list(range(writes_that_succeed))

    def fsync(_):
        if not allowance:
            raise OSError(errno.ENOSPC, "No space left on device")
        allowance.pop()

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(Failure, match="No space left"):
        run(plan, b"new")
    files = contents(tmp_path)
    assert set(files) <= {"model", "report", "previous/model", "previous/report"}
    assert files.get("report", files["model"]) == files["model"]
    assert any(files.get(f"{at}model") == files.get(f"{at}report") == "old" for at in ("", "previous/"))


def test_one_live_job_has_an_output(plan, tmp_path):
    with reserve_output(plan, Display()), pytest.raises(Failure, match="another job is writing"):
        run(plan, b"second")
    assert contents(tmp_path) == {}
    run(plan, b"third")
