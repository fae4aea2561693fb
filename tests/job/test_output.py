import errno
import os
from dataclasses import replace
from pathlib import Path

import pytest

from kubesvm.data.folder import LocalFolder
from kubesvm.job.failure import Failure
from kubesvm.job.output import publish, reserve_output
from kubesvm.telemetry.display import Display
from tests.job.loads import plan_of


@pytest.fixture
def plan(tmp_path):
    return replace(plan_of("data"), output=LocalFolder(tmp_path))


def run(plan, content, *extras):
    with reserve_output(plan, Display()) as reserved:
        publish(reserved, dict.fromkeys(("model.npz", "report.json", *extras), content))


def contents(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return {str(path.relative_to(folder).with_suffix("")): path.read_text() for path in files}


@pytest.mark.parametrize("writes_that_succeed", range(10))
def test_a_full_disk_loses_no_model_and_mixes_no_pair(plan, tmp_path, monkeypatch, writes_that_succeed):
    old = '"tune": old'
    run(plan, old.encode(), "tune.csv")
    allowance = list(range(writes_that_succeed))

    def fsync(_):
        if not allowance:
            raise OSError(errno.ENOSPC, "No space left on device")
        allowance.pop()

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(Failure, match="No space left"):
        run(plan, b"new", "tune.csv")
    files = contents(tmp_path)
    assert set(files) <= {f"{at}{name}" for at in ("", "previous/") for name in ("model", "report", "tune")}
    assert files.get("report", files["model"]) == files.get("tune", files["model"]) == files["model"]
    assert any(all(files.get(at + x) == old for x in ("model", "report", "tune")) for at in ("", "previous/"))


def test_one_live_job_has_an_output(plan, tmp_path):
    with reserve_output(plan, Display()), pytest.raises(Failure, match="another job is writing"):
        run(plan, b"second")
    assert contents(tmp_path) == {}
    run(plan, b"third")
