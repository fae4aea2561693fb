import gzip
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from kubesvm.data import frame
from kubesvm.data.schema import Schema
from kubesvm.errors import InputError
from tests.data.reading import dense, read, written

TABLE = np.random.default_rng(0).integers(9, size=(150, 4))


def parquet(folder, **columns):
    pq.write_table(pa.table(columns), folder / "f.parquet")
    return folder / "f.parquet"


def test_parquet_types(tmp_path):
    path = parquet(
        tmp_path,
        flag=[True, False],
        zip=pa.array(["20", "10"]).dictionary_encode(),
        price=[Decimal("0.30"), Decimal("1.15")],
        e=pa.array([[1, 2], None], pa.list_(pa.float32(), 2)),
        v=[[3, 4], [5, 6]],
        word=pa.array(["p", None], pa.large_string()),
        skipped=[[1.0], [2.0]],
        label=[True, False],
    )
    part = read(path, impute="mean", ignore=("skipped",))
    assert dense(part.data.samples).tolist() == [
        [1, 0, 1, 0.3, 1, 2, 3, 4, 1],
        [0, 1, 0, 1.15, 1, 2, 5, 6, 1],
    ]
    assert [column.name for column in part.schema.columns[3:5]] == ["e[0]", "e[1]"]
    assert (part.schema.words, part.data.labels.tolist()) == (("false", "true"), [1, 0])
    assert_array_equal(read(path, part.schema).data.labels, [1, 0])


def test_the_index_of_pandas_is_no_feature(tmp_path):
    pd.DataFrame({"a": [1, 2, 3], "y": ["p", "q", "p"]}, index=[7, 3, 4]).to_parquet(tmp_path / "f.pq")
    assert read(tmp_path / "f.pq").data.samples.tolist() == [[1], [2], [3]]


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (pa.array([1, 2], pa.date32()), "column 'a' has the type date32.*ignore"),
        ([[1], [2, 3]], "column 'a' has the type list"),
        ([1, None], r"row 2, column 'a': the value is missing \(null\)"),
        ([[1, 2], [3, None]], r"row 2, column 'a\[1\]': the value is missing"),
    ],
)
def test_parquet_faults(tmp_path, column, cause):
    with pytest.raises(InputError, match=cause):
        read(parquet(tmp_path, a=column, y=[0, 1]))


@pytest.mark.parametrize("name", ["f.parquet", "f.npy", "f.npz"])
@pytest.mark.parametrize("content", [b"", b"PK and more", b"a,y\n1,2\n"])
def test_other_content_is_refused(tmp_path, name, content):
    with pytest.raises(InputError, match=f"{name} (cannot be read as|is not a)"):
        read(written(tmp_path / name, content))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("kind", ["<f8", ">f4", "u1"])
def test_numpy_layouts(tmp_path, monkeypatch, order, kind):
    monkeypatch.setattr(frame, "FRAME_BYTES", 8)
    table = TABLE.astype(kind, order)
    np.save(tmp_path / "f.npy", table)
    written(tmp_path / "f.npy.gz", gzip.compress((tmp_path / "f.npy").read_bytes()))
    np.savez_compressed(tmp_path / "f.npz", X=table[:, :3], y=table[:, 3])
    for name, label in ("f.npy", "4"), ("f.npy.gz", "4"), ("f.npz", None):
        part = read(tmp_path / name)
        assert_array_equal(np.column_stack([part.data.samples, part.data.labels]), TABLE)
        assert part.schema == Schema(label=label, width=3)


def test_numpy_roles(tmp_path):
    np.save(tmp_path / "f.npy", TABLE)
    part = read(tmp_path / "f.npy", label="1", ignore=("3",))
    for data in part.data, read(tmp_path / "f.npy", part.schema).data:
        assert_array_equal(np.column_stack([data.labels, data.samples]), TABLE[:, [0, 1, 3]])
    np.savez(tmp_path / "f.npz", X=TABLE[:2], y=["q", "p"], weights=[1, 2], groups=[9, 4])
    part = read(tmp_path / "f.npz")
    assert (part.schema.words, part.data.labels.tolist()) == (("p", "q"), [1, 0])
    assert (part.data.weights.tolist(), part.data.groups.tolist()) == ([1, 2], [0, 1])


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"data": TABLE}, "has no array X, but data"),
        ({"X": TABLE}, "has no array y"),
        ({"X": TABLE[0], "y": [1]}, r"X in .* has the shape \(4,\)"),
        ({"X": TABLE, "y": [1]}, "but X has 150 rows"),
        ({"X": [[1]], "y": np.array(["p"], object)}, "y in .* holds the type object"),
        ({"X": [[1, 2], [3, np.nan]], "y": [0, 1]}, "row 2, column 2: the value is missing"),
    ],
)
def test_numpy_faults(tmp_path, arrays, cause):
    np.savez(tmp_path / "f.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "f.npz")
