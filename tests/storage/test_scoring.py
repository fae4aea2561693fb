"""Predicting from a bucket into a bucket."""

from pathlib import Path

import numpy as np
import pytest

from kubesvm.data import destination
from kubesvm.errors import InputError
from kubesvm.job.scoring import Scoring, score
from kubesvm.telemetry.display import Display

STORED = Path(__file__).parents[1] / "model/version1"
pytestmark = pytest.mark.parametrize("place", ["s3", "gs"], indirect=True)


def test_data_model_and_output_are_in_a_bucket(place, kubesvm):
    (place.folder / "job").jot("model.npz", STORED.with_suffix(".npz").read_bytes())
    (place.folder / "data").jot("part-1", text := STORED.with_suffix(".txt").read_bytes())
    [(store, settings)] = place.storage.items()
    flags = [f"--{store}-{name}={value}" for name, value in settings.items()]
    data, model, output = (f"{place.location}/{name}" for name in ("data", "job", "labels"))
    assert "Accuracy = 100% (12/12)" in kubesvm("predict", *flags, data, model, output).stdout
    labels = [line.split()[0] for line in text.splitlines()[1:]]
    assert place.folder.read("labels").split() == labels

    (place.folder / "data").jot("part-2", b"oops\n")
    refusals = {
        output: "part-2:1: ",
        f"{data}/part-1": "is also an input",
        f"{output}/": "not a folder",
        output.replace("://", "://no-"): "cannot write .*no such bucket",
    }
    for name, cause in refusals.items():
        with pytest.raises(InputError, match=cause):
            score(Scoring(data, model, name, endpoints=place.endpoints), Display())
    assert place.files() == ["data/part-1", "data/part-2", "job/model.npz", "labels"]
    assert place.folder.read("labels").split() == labels


def test_a_large_output_goes_up_in_parts(place, monkeypatch, request):
    monkeypatch.setattr(destination, "PART_BYTES", 5 * 2**20)
    content = np.random.default_rng(0).bytes(11 * 2**20)
    with destination.open_destination(f"{place.location}/large", place.endpoints) as stream:
        stream.write(content)
        assert place.files() == []
    assert place.folder.read("large") == content
    if "s3" in place.storage:
        assert request.getfixturevalue("s3").files.info(f"{place.location}/large")["ETag"].endswith('-3"')
    else:
        assert [len(pieces) for _, pieces in request.getfixturevalue("gcs").uploads.values()] == [3]
