"""A stream holds what reading the whole data gives, however it is cut, dealt and kept."""

import gzip
import tempfile
import tracemalloc
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.datasets import dump_svmlight_file

from kubesvm.data import frame, svmlight
from kubesvm.data.peers import ALONE
from kubesvm.data.scaling import fit_scaling, fit_scaling_in_batches
from kubesvm.data.schema import Reading
from kubesvm.data.stream import pieces, spool, windows
from kubesvm.data.stream.feed import Feed
from kubesvm.data.stream.medians import medians_of
from kubesvm.data.stream.opening import open_stream
from kubesvm.errors import InputError
from kubesvm.job.conference import conference
from tests.data.reading import dense, read, written
from tests.job.threads import on_threads


@pytest.fixture(autouse=True)
def _small_parts(monkeypatch):
    monkeypatch.setattr(svmlight, "BLOCK", 300)
    monkeypatch.setattr(frame, "FRAME_BYTES", 4000)
    monkeypatch.setattr(pieces, "PIECE_BYTES", 300)
    monkeypatch.setattr(windows, "WINDOW_BYTES", 6000)


def opened(location, schema=None, memory=2000, **reading):
    return open_stream(str(location), Reading(**reading), schema, np.ones(1), ALONE, 2, memory)


def table_of(data):
    weights = np.ones(len(data.labels)) if data.weights is None else data.weights
    return np.column_stack([data.labels, weights, dense(data.samples)])


def sorted_rows(tables):
    whole = np.concatenate(tables)
    return whole[np.lexsort(whole.T)]


def assert_as_whole(location, ranks, schema=None, **reading):
    """Return the fingerprint."""

    def work(comm):
        with conference(comm) as peers, ExitStack() as stack:
            means = np.full(ranks, 1 / ranks), peers, 2, 2000
            stream = stack.enter_context(open_stream(str(location), Reading(**reading), schema, *means))
            return stream, list(stream.scan(table_of, 2))

    whole, found = read(location, schema, **reading), on_threads(ranks, work)
    rows = sorted_rows([table for _, tables in found for table in tables])
    np.testing.assert_array_equal(rows, sorted_rows([table_of(whole.data)]))
    labels, weights = table_of(whole.data).T[:2]
    for stream, _ in found:
        assert (stream.schema, stream.census.rows) == (whole.schema, whole.total_rows)
        assert stream.census.labels.tolist() == list(dict.fromkeys(labels))
        assert stream.census.totals == pytest.approx(
            [weights[labels == x].sum() for x in stream.census.labels]
        )
    [mark] = {stream.fingerprint for stream, _ in found}
    return mark


@settings(max_examples=25)
@given(st.integers(0, 99), st.integers(1, 200), st.floats(0, 1), st.booleans(), st.integers(2, 3))
def test_text_is_streamed_as_it_is_read(seed, rows, density, zero_based, ranks):
    rng = np.random.default_rng(seed)
    samples = rng.normal(size=(rows, 6)).round(2) * (
        rng.random((rows, 6)) < density * rng.random((rows, 1)) * 2
    )
    samples[: rows - 1, [0, 5]] = 0  # so the first index and the width show last
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/data.txt"
        dump_svmlight_file(samples, rng.integers(3, size=rows) * 5 - 1, path, zero_based=zero_based)
        packed = written(Path(f"{path}.gz"), gzip.compress(Path(path).read_bytes()))
        assert assert_as_whole(path, 1) == assert_as_whole(path, ranks) == assert_as_whole(packed, ranks)


def people(rows=3000):
    rng = np.random.default_rng(0)
    age = np.where(rng.random(rows) < 0.2, np.nan, rng.normal(40, 30, rows).round(1))
    towns = np.sort(rng.choice(["Oslo", "Bern", "Rome", "Cork"], rows))[::-1]
    labels = np.sort(rng.choice(["yes", "no", "maybe"], rows))[::-1]
    return {"age": age, "town": towns, "w": rng.random(rows).round(2), "label": labels}


@pytest.mark.parametrize("impute", ["mean", "median"])
@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_table_is_streamed_as_it_is_read(tmp_path, kind, impute):
    path, columns = tmp_path / f"people.{kind}", people()
    if kind == "parquet":
        pq.write_table(pa.table(columns), path)
    else:
        written(
            path, "|".join(",".join(map(str, x)) for x in [columns, *zip(*columns.values(), strict=True)])
        )
    assert assert_as_whole(path, 1, weight="w", impute=impute) == assert_as_whole(
        path, 3, weight="w", impute=impute
    )
    schema = read(path, weight="w", impute=impute).schema
    assert_as_whole(written(tmp_path / "test.csv", "town,label,age|Kyiv,never,|Bern,no,3"), 3, schema)
    assert_as_whole(written(tmp_path / "test.txt", "7 1:3|2 2:1"), 2, schema)


def test_folders_arrays_and_examples_are_streamed_as_they_are_read(tmp_path):
    rng = np.random.default_rng(0)
    for part in range(3):
        np.savez(
            tmp_path / f"{part}.npz", X=rng.random((99, 4)), y=np.full(99, 9 - part), weights=rng.random(99)
        )
    for location in tmp_path, tmp_path / "[01].npz", "example://breast-cancer":
        assert assert_as_whole(location, 1) == assert_as_whole(location, 2)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "1 1:2|" * 900 + "1 2:x|" + "1 1:2|" * 90 + "nonsense|"),
        ("b.txt", "# nothing|"),
        ("c.txt.gz", gzip.compress(b"1 1:2\n" * 900)[:-9]),
        ("d.csv", "x,y|" + "1.5,1|" * 20_000 + "1..5,2|" + "1,1|" * 3000 + "1|"),
        ("e.csv", "x,y|" + "".join(f"id{number},1|" for number in range(50))),
    ],
    ids=lambda value: value[:8] if value[1:2] == "." else "",
)
def test_a_stream_has_the_faults_of_the_whole(tmp_path, name, content):
    path = written(tmp_path / name, content)
    with pytest.raises(InputError) as whole:
        read(path)
    with pytest.raises(InputError) as streamed, opened(path):
        pass
    assert str(streamed.value) == str(whole.value)


@settings(max_examples=15)
@given(
    arrays(float, st.tuples(st.integers(1, 9), st.sampled_from([1, 40])), elements=st.floats(-1e300, 1e300))
)
def test_medians_are_exact(values):
    values[1::3, 0] = np.nan
    found = medians_of(lambda: np.array_split(values, 2), values.shape[1], ALONE)
    np.testing.assert_array_equal(found, np.nanmedian(values, axis=0))


def sorted_text(path, rows=2000):
    return written(path, "".join(f"{row * 4 // rows} {1 + row % 7}:{row + 1}|" for row in range(rows)))


@pytest.mark.parametrize("method", ["minmax", "standard"])
def test_scaling_in_batches_is_that_of_the_whole(tmp_path, method):
    path = sorted_text(tmp_path / "data.txt")
    with opened(path) as stream:
        assert windows.window_count(stream.pieces) > 3
        found = fit_scaling_in_batches(lambda f: stream.scan(lambda x: f(x.samples), 2), method, True, ALONE)
    for ours, theirs in zip(
        vars(found).values(), vars(fit_scaling(read(path).data.samples, method, True)).values(), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, rtol=1e-12)


def taken(stream, rows, start=0):
    with closing(Feed(stream, lambda data: data, [7], start, 2)) as feed:
        return np.concatenate([table_of(data) for count in rows for data in feed.take(count)])


def test_each_pass_gives_every_row_once_and_mixes_sorted_labels(tmp_path):
    path = sorted_text(tmp_path / "data.txt")
    with opened(path) as stream:
        first, second = np.split(taken(stream, [700, 1, 3299]), 2)
        np.testing.assert_array_equal(taken(stream, [500], start=2777), second[777:1277])
    for one in first, second:
        np.testing.assert_array_equal(sorted_rows([one]), sorted_rows([table_of(read(path).data)]))
        assert all(len(set(run)) >= 3 for run in one[:, 0].reshape(-1, 50))
    assert (first != second).any()


@pytest.mark.parametrize("line", ["{} 1:{} 2:1|", "{} 9:{}|"])
def test_every_window_has_each_of_many_sorted_classes(tmp_path, line):
    path = written(tmp_path / "data.txt", "".join(line.format(row // 100, row + 1) for row in range(2000)))
    with opened(path) as stream:
        found = [table_of(stream.load(window, None)) for window in stream.mixed(np.random.default_rng(0))]
    assert len(found) > 5
    assert all(len(set(table[:, 0])) == 20 for table in found)
    np.testing.assert_array_equal(sorted_rows(found), sorted_rows([table_of(read(path).data)]))


def test_with_a_full_disk_text_is_parsed_again_and_must_not_change(tmp_path, monkeypatch):
    path = sorted_text(tmp_path / "data.txt")
    with opened(path) as stream:
        kept = taken(stream, [2000])
    monkeypatch.setattr(spool, "SPARE_DISK", 1.0)
    with opened(path) as stream:
        np.testing.assert_array_equal(sorted_rows([taken(stream, [2000])]), sorted_rows([kept]))
        Path(path).write_text(Path(path).read_text().replace(":1999", ":1998"))
        with pytest.raises(InputError, match="changed while it was read"):
            taken(stream, [2000])


def test_a_table_that_cannot_be_kept_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    monkeypatch.setenv("TMPDIR", tempfile.tempdir)
    path = written(tmp_path / "data.csv", "x,y|1,1|2,2")
    with pytest.raises(InputError, match=r"cannot keep a copy of .*set TMPDIR"), opened(path, memory=0):
        pass


def test_memory_does_not_follow_the_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(svmlight, "BLOCK", 2**15)
    monkeypatch.setattr(windows, "WINDOW_BYTES", 2**18)
    path = written(tmp_path / "data.txt", "1 1:1 2:2 3:3|2 1:3 2:2 3:1|" * 200_000)  # 13 MB as float64
    read(written(tmp_path / "first.txt", "1 1:1"))
    with opened(tmp_path / "first.txt"):
        tracemalloc.start()
    try:
        with opened(path) as stream, closing(Feed(stream, lambda data: data, [0], 0, 2)) as feed:
            assert sum(data.labels.sum() for data in feed.take(400_000)) == 600_000
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()
