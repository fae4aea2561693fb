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
from types import SimpleNamespace

import numpy as np
import pytest

from kubesvm.data.folder import LocalFolder
from kubesvm.job.checkpoint_file import Checkpoint, Damaged, read_checkpoint, write_checkpoint
from kubesvm.job.checkpoint_folder import clear
from kubesvm.job.checkpoints import Checkpoints, extent, identity, note_choice
from kubesvm.job.data_spec import DataSpec
from kubesvm.job.model_spec import ModelSpec, TuneSpec
from kubesvm.job.solver_spec import SolverSpec
from kubesvm.model.kernel import Kernel
from kubesvm.solver.checkpointing import Snapshot
from kubesvm.solver.ledger import Ledger
from kubesvm.telemetry.display import Display
from tests.job.loads import plan_of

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


def ledger(rounds=7):
    return Ledger(begun={"fit/0": Snapshot(*map(np.array, ARRAYS.values()), rounds, "float32")})


def test_version_1_is_read():
    found = read_checkpoint(version_1())
    [(name, solve)] = found.ledger.begun.items()

    assert (found.identity, name, solve.rounds, solve.precision) == (IDENTITY, "fit/0", 7, "float32")
    assert {name: getattr(solve, name).tolist() for name in ARRAYS} == ARRAYS


def test_version_2_is_read_and_written_as_documented():
    done = {"tune/4": [1.0, float("inf")], "fit/1": [2.0]}
    written = Ledger({name: np.array(values) for name, values in done.items()}, ledger().begun)
    write_checkpoint(Checkpoint(IDENTITY, written), stream := io.BytesIO())
    _, line, payload = stream.getvalue()[:-32].split(b"\n", 2)
    _, first_line, first_payload = version_1()[:-32].split(b"\n", 2)
    first = json.loads(first_line)

    assert json.loads(line) == {
        **{"version": 2, "identity": IDENTITY, "begun": {"fit/0": first["solve"]}},
        "done": {"tune/4": 2, "fit/1": 1},
        "arrays": [*first["arrays"], {"name": "results", "type": "<f8", "length": 3}],
    }
    assert payload == first_payload + struct.pack("<3d", 1, float("inf"), 2)
    assert {name: x.tolist() for name, x in read_checkpoint(stream.getvalue()).ledger.done.items()} == done


def test_the_training_of_one_cell_is_not_resumed_for_another():
    kept = Ledger({"tune/0": np.ones(1), "fit/1": np.ones(1)}, ledger().begun)
    for _ in range(2):
        note_choice(kept, 3)
    assert (extent(kept), list(kept.begun)) == ("2 finished problems", ["fit/0"])
    note_choice(kept, 4)
    assert (extent(kept), kept.begun) == ("1 finished problem", {})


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
    "newer": (version_1({"version": 3, "solve": None}), "format version 3; upgrade kubesvm"),
    "other data": (version_1({"identity": {"data": "cd", "c": 1.0}}), "other data or settings (data)"),
    "a further setting": (version_1({"identity": IDENTITY | {"nu": 1}}), "other data or settings (nu)"),
}


@pytest.mark.parametrize(("content", "cause"), UNUSABLE.values(), ids=UNUSABLE)
def test_an_unusable_file_is_reported_and_the_one_before_it_is_used(tmp_path, kept, display, content, cause):
    (tmp_path / "999999.ckpt").write_bytes(version_1())
    (tmp_path / "1000000.ckpt").write_bytes(content)

    assert kept.recover().begun["fit/0"].rounds == 7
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
        kept.save(ledger(rounds))

    assert names(tmp_path) == ["000001.ckpt", "000002.ckpt", "000005.ckpt", "000006.ckpt", "notes.ckpt"]
    assert Checkpoints(LocalFolder(tmp_path), IDENTITY, 3, display).recover().begun["fit/0"].rounds == 30
    clear(LocalFolder(tmp_path))
    assert names(tmp_path) == ["notes.ckpt"]


def test_a_full_disk_is_a_warning_and_costs_no_checkpoint(tmp_path, kept, display, monkeypatch):
    def fsync(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    for rounds in 10, 20:
        kept.save(ledger(rounds))
    monkeypatch.setattr(os, "fsync", fsync)
    kept.save(ledger(30))

    assert display.lines == [f"warning: cannot write a checkpoint in {tmp_path}: No space left on device"]
    assert (kept.extent, names(tmp_path)) == ("round 20", ["000001.ckpt", "000002.ckpt"])


def test_the_identity_holds_what_steers_training_and_not_where_or_how_long_it_runs():
    def of(kernel="rbf", fingerprint="ab", weights=None, solver=None, **changes):
        plan = replace(plan_of("data"), solver=SolverSpec(**solver or {}), **changes)
        problem = SimpleNamespace(kernel=Kernel(kernel), fingerprint=fingerprint, class_weights=weights or {})
        return json.dumps(identity(plan, problem))

    free = {"threads": 2, "cacheMB": 1, "shares": "equal", "maxRounds": 9, "timeLimitSeconds": 9}
    assert of(solver=free | {"checkpointSeconds": 1}, ranks=4, data=DataSpec(train="b", test="c")) == of()
    others = [
        *(of(), of(kernel="linear"), of(fingerprint="cd"), of(data=DataSpec(train="a", scale="minmax"))),
        *(of(weights={1.0: 2.0}), of(solver={"tolerance": 0.1}), of(solver={"seed": 1})),
        *(
            of(model=ModelSpec(**x))
            for x in ({"c": 2}, {"nu": 0.1}, {"balanced": True}, {"multiclass": "rest"})
        ),
        *(of(tune=TuneSpec(**x)) for x in ({}, {"folds": 3}, {"c": [1]})),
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
