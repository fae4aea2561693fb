import errno
import hashlib
import io
import json
import os
import signal
import struct
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from kubesvm.data.folder import LocalFolder
from kubesvm.job.checkpoint_file import Checkpoint, Damaged, read_checkpoint, write_checkpoint
from kubesvm.job.checkpoint_folder import clear
from kubesvm.job.checkpoints import Checkpoints, identity
from kubesvm.job.manifest import SolverSpec
from kubesvm.job.model_spec import ModelSpec
from kubesvm.job.plan import Plan
from kubesvm.model.kernel import Kernel
from kubesvm.solver.checkpointing import Snapshot
from kubesvm.telemetry.display import Display

IDENTITY = {"data": "ab", "c": 1.0}
ARRAYS = {"rows": [0, 1, 2], "beta": [1.0, -1.0, 0.0], "base": [0.5, -0.5, 0.0], "sums": [0.25, 2.0, -3.0]}


def version_1(header=None, tail=b"", **changes):
    """Build a file from the description in docs/formats.md. Every later release must open it."""
    arrays = ARRAYS | changes
    entries = [
        {"name": name, "type": "<i8" if name == "rows" else "<f8", "length": len(values)}
        for name, values in arrays.items()
    ]
    solve = {"rounds": 7, "precision": "float32"}
    fields = {"version": 1, "identity": IDENTITY, "solve": solve, "arrays": entries} | (header or {})
    body = b"kubesvm-checkpoint\n" + json.dumps(fields, separators=(",", ":")).encode() + b"\n"
    for name, values in arrays.items():
        body += struct.pack(f"<{len(values)}{'q' if name == 'rows' else 'd'}", *values)
    return body + tail + hashlib.sha256(body + tail).digest()


def snapshot(rounds=7):
    return Snapshot(*map(np.array, ARRAYS.values()), rounds, "float32")


def test_version_1_is_read_and_written_as_documented():
    found = read_checkpoint(version_1())
    write_checkpoint(Checkpoint(IDENTITY, snapshot()), stream := io.BytesIO())

    assert (found.identity, found.snapshot.rounds, found.snapshot.precision) == (IDENTITY, 7, "float32")
    assert {name: getattr(found.snapshot, name).tolist() for name in ARRAYS} == ARRAYS
    assert stream.getvalue() == version_1()


def test_every_cut_and_every_altered_byte_is_noticed():
    whole = version_1()
    for at in range(len(whole)):
        for content in whole[:at], whole[:at] + bytes([whole[at] ^ 2]) + whole[at + 1 :]:
            with pytest.raises(Damaged):
                read_checkpoint(content)


class Transcript(Display):
    def __init__(self):
        self.lines = []

    def note(self, text):
        self.lines.append(text)


@pytest.fixture
def display():
    return Transcript()


@pytest.fixture
def kept(tmp_path, display):
    return Checkpoints(LocalFolder(tmp_path), IDENTITY, 3, display)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


UNUSABLE = {
    "empty": (b"", "damaged (it does not start as"),
    "truncated": (version_1()[:-9], "damaged (it is cut short"),
    "short array": (version_1(base=[0.0]), "damaged (its arrays differ in length"),
    "NaN": (version_1(sums=[0, float("nan"), 0]), "damaged (a value is not finite"),
    "row too high": (version_1(rows=[0, 1, 3]), "damaged (a row is out of range"),
    "row negative": (version_1(rows=[-1, 1, 2]), "damaged (a row is out of range"),
    "rows unsorted": (version_1(rows=[1, 0, 2]), "damaged (its rows are out of order"),
    "row repeated": (version_1(rows=[0, 0, 2]), "damaged (its rows are not the data's"),
    "more rows": (version_1(sums=[0.0] * 4), "damaged (its rows are not the data's"),
    "spare bytes": (version_1(tail=b"12345678"), "damaged (its arrays do not fill it"),
    "no arrays": (version_1({"arrays": []}), "damaged (it has the wrong arrays"),
    "bad precision": (version_1({"solve": {"rounds": 1, "precision": "half"}}), "damaged (its header"),
    "newer": (version_1({"version": 2, "solve": None}), "format version 2; upgrade kubesvm"),
    "other data": (version_1({"identity": {"data": "cd", "c": 1.0}}), "other data or settings (data)"),
    "a further setting": (version_1({"identity": IDENTITY | {"nu": 1}}), "other data or settings (nu)"),
}


@pytest.mark.parametrize(("content", "cause"), UNUSABLE.values(), ids=UNUSABLE)
def test_an_unusable_file_is_reported_and_the_one_before_it_is_used(tmp_path, kept, display, content, cause):
    (tmp_path / "999999.ckpt").write_bytes(version_1())
    (tmp_path / "1000000.ckpt").write_bytes(content)

    assert kept.recover().rounds == 7
    warning, note = display.lines
    assert warning.startswith(f"warning: the checkpoint {tmp_path}/1000000.ckpt is not used")
    assert cause in warning
    assert note == f"Resuming at round 7 from {tmp_path}/999999.ckpt"
    assert (tmp_path / "1000000.ckpt").read_bytes() == content


def test_the_newest_two_are_kept_and_so_is_what_belongs_to_others(tmp_path, kept, display):
    for number, case in enumerate(["other data", "newer", "truncated"], 1):
        (tmp_path / f"00000{number}.ckpt").write_bytes(UNUSABLE[case][0])
    (tmp_path / "notes.ckpt").touch()
    assert kept.recover() is None
    for rounds in 10, 20, 30:
        kept.save(snapshot(rounds))

    assert names(tmp_path) == ["000001.ckpt", "000002.ckpt", "000005.ckpt", "000006.ckpt", "notes.ckpt"]
    assert Checkpoints(LocalFolder(tmp_path), IDENTITY, 3, display).recover().rounds == 30
    clear(LocalFolder(tmp_path))
    assert names(tmp_path) == ["notes.ckpt"]


def test_a_full_disk_is_a_warning_and_costs_no_checkpoint(tmp_path, kept, display, monkeypatch):
    def fsync(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    for rounds in 10, 20:
        kept.save(snapshot(rounds))
    monkeypatch.setattr(os, "fsync", fsync)
    kept.save(snapshot(30))

    assert display.lines == [f"warning: cannot write a checkpoint in {tmp_path}: No space left on device"]
    assert (kept.rounds, names(tmp_path)) == (20, ["000001.ckpt", "000002.ckpt"])


def test_the_identity_holds_what_steers_training_and_not_where_or_how_long_it_runs():
    plan = Plan("data", None, "none", ModelSpec(), SolverSpec(), Path("model"), None, 1, 0)

    def of(kernel="rbf", fingerprint="ab", solver=None, **changes):
        changed = replace(plan, solver=SolverSpec(**solver or {}), **changes)
        return json.dumps(identity(changed, Kernel(kernel), fingerprint))

    free = {"threads": 2, "cacheMB": 1, "shares": "equal", "maxRounds": 9, "timeLimitSeconds": 9}
    assert of(solver=free | {"checkpointSeconds": 1}, ranks=4, train="moved", test="test") == of()
    others = [
        *(of(), of(kernel="linear"), of(fingerprint="cd"), of(scale="minmax"), of(model=ModelSpec(c=2))),
        *(of(class_weights={1.0: 2.0}), of(solver={"tolerance": 0.1}), of(solver={"seed": 1})),
    ]
    assert len(set(others)) == len(others)


def test_the_wait_for_a_checkpoint_is_bounded():
    script = f"""
import os, time
from kubesvm.job.stopping import WISH, raise_on_signals
raise_on_signals()
WISH.defer(print, 0.1, insistent=True)
os.kill(os.getpid(), {signal.SIGTERM})
time.sleep(100)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "Stopped: stopped by SIGTERM; no checkpoint could be made within 0.1 s" in result.stderr
