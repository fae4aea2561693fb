"""Data in several files, and on several readers."""

import tracemalloc
from dataclasses import replace
from unittest.mock import Mock, patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from kubesvm.data import frame
from kubesvm.data.fingerprint import fingerprint
from kubesvm.data.peers import ALONE
from kubesvm.data.sources import open_source
from kubesvm.errors import InputError
from tests.data.reading import dense, read, read_shared, written


@pytest.mark.parametrize("pattern", ["", "/", "/part-*", "/**/*.csv"])
def test_parts_come_in_natural_order(tmp_path, pattern):
    files = {"part-10.csv": "y,B,a|3,6,5", "part-2.csv": "a,b,y|1,2,1|3,4,2", "part-1.csv": ""}
    for name, content in (files | {"_SUCCESS": "", ".part-2.csv.crc": "x", "part-2.crc": "x"}).items():
        written(tmp_path / name, content)
    data = read(f"{tmp_path}{pattern}").data
    assert (data.samples.tolist(), data.labels.tolist()) == ([[1, 2], [3, 4], [5, 6]], [1, 2, 3])


def test_a_literal_path_wins(tmp_path):
    written(tmp_path / "f1", "1 1:1")
    assert read(tmp_path / "f[1]").data.labels == 1
    assert read(written(tmp_path / "f[1]", "2 1:1")).data.labels == 2


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"_SUCCESS": ""}, "no data file is found"),
        ({"1.csv": "a,y|1,1", "README": ""}, "differ in format"),
        ({"1.csv": "a,y|1,1", "2.csv": "b,y|1,1"}, "2.csv has no column 'a'"),
        ({"1.csv": "a,y|1,1", "2.csv": "a,b,y|1,1,1"}, "2.csv has a column 'b'"),
        ({"1": "1 1:1|1 1:1", "2": "1 1:1|x"}, "/2:2: the label 'x'"),
    ],
)
def test_faults_of_parts_are_raised_by_all(tmp_path, files, cause):
    for name, content in files.items():
        written(tmp_path / name, content)
    assert all(cause in str(outcome) for outcome in read_shared(tmp_path, [1, 0, 2]))


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    """One table, sorted by label, in each format and in two parts."""
    folder, rng, rows = tmp_path_factory.mktemp("sets"), np.random.default_rng(3), 400
    numbers = {name: rng.integers(9, size=rows) / 4 for name in ("a", "b", "w")}
    table = pd.DataFrame(numbers | {"c": rng.choice(list("zyxwv"), rows), "g": rng.integers(30, size=rows)})
    table = table.assign(y=np.repeat(["yes", "no"], rows // 2), a=table.a.mask(rng.random(rows) < 0.2))
    for number, part in enumerate([table[:90], table[90:]]):
        part.to_csv(folder / f"{number}.csv.gz", index=False)
        part.to_parquet(folder / f"{number}.parquet", row_group_size=100)
        np.savez(folder / f"{number}.npz", X=part[["a", "b"]], y=list(part.y), weights=part.w, groups=part.g)
        lines = (f"{int(row.y == 'no')} qid:{row.g} 1:{row.b}" for row in part.itertuples())
        written(folder / f"{number}.txt", "|".join(lines))
    return folder


READINGS = {"csv.gz": {"weight": "w", "group": "g"}, "npz": {}, "txt": {"group": "qid"}}
READINGS["parquet"] = READINGS["csv.gz"]


@pytest.mark.parametrize("kind", READINGS)
@settings(max_examples=6)
@given(st.lists(st.integers(0, 3), min_size=2, max_size=4).filter(any), st.sampled_from(["mean", "median"]))
def test_readers_together_hold_what_one_would(sets, kind, weights, impute):
    location, reading = sets / f"*.{kind}", READINGS[kind] | {"impute": impute}
    with patch.object(frame, "FRAME_BYTES", 8):
        whole, outcomes = read(location, **reading), read_shared(location, weights, **reading)
    assert sorted(np.concatenate([part.rows for part, _ in outcomes])) == list(range(400))
    for (part, mark), weight in zip(outcomes, weights, strict=True):
        assert (part.schema, mark) == (whole.schema, fingerprint(whole, ALONE))
        assert type(part.data.samples) is type(whole.data.samples)
        assert_array_equal(dense(part.data.samples), dense(whole.data.samples)[part.rows])
        assert_array_equal(part.data.groups, whole.data.groups[part.rows])
        assert part.data.labels.sum() == pytest.approx(200 * weight / sum(weights), abs=10)


def test_csv_and_parquet_give_the_same_data(sets):
    one, other = (read(sets / f"*.{kind}", impute="median", weight="w") for kind in ("csv.gz", "parquet"))
    assert (one.schema, fingerprint(one, ALONE)) == (other.schema, fingerprint(other, ALONE))


def test_readers_must_see_the_same_table(tmp_path):
    one, other = written(tmp_path / "1.csv", "a,y|1,1"), written(tmp_path / "2.csv", "a,y|2,1")
    assert all("2.csv differs from what rank 0" in str(each) for each in read_shared([one, other], [1, 1]))


def test_a_reader_holds_its_share(tmp_path, monkeypatch):
    monkeypatch.setattr(frame, "FRAME_BYTES", 2**16)
    np.save(tmp_path / "f.npy", table := np.ones((50_000, 20)))
    with open_source(str(tmp_path / "f.npy")) as source:
        assert source.survey(ALONE).rows == 50_000
        tracemalloc.start()
        source.read(np.array([0.1, 0.9]), Mock(rank=0, gather=ALONE.gather))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 0.3 * table.nbytes


def test_groups_need_a_qid_on_every_line(tmp_path):
    with pytest.raises(InputError, match="f:2: the line has no qid"):
        read(written(tmp_path / "f", "1 qid:1 1:1|1 1:1"), group="qid")


def test_the_fingerprint_keeps_its_value_and_covers_weights_and_groups(tmp_path):
    part = read(written(tmp_path / "f", "1 1:2 3:-3|-1 2:0.1"))

    def of(**changes):
        return fingerprint(replace(part, data=replace(part.data, **changes)), ALONE)

    assert sparse.issparse(part.data.samples)
    assert of() == of(samples=np.array([[2, -0.0, -3], [0, 0.1, 0]])) == "d971628996097d10971874be0add39c3"
    changes = [{"weights": np.array(each, float)} for each in ([0, 0], [1, 2], [2, 1])]
    changes += [{"groups": np.array(each)} for each in ([0, 0], [0, 1])]
    assert len({of(), *(of(**change) for change in changes)}) == 6
