"""Reading data from a bucket, on one rank and several."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kubesvm.data import blocks, content, objects
from kubesvm.data.faults import Unavailable
from kubesvm.data.sources import open_source, read_whole
from kubesvm.data.stores import Endpoints, reading_from
from kubesvm.job.conference import conference
from tests.job.threads import on_threads

pytestmark = pytest.mark.alone


def table(rows, width):
    values = np.random.default_rng(0).integers(1, 99, (rows, width))
    lines = (
        f"{at % 2} " + " ".join(f"{i}:{v}" for i, v in enumerate(row, 1)) for at, row in enumerate(values)
    )
    return "\n".join(lines).encode()


def read_shared(location, endpoints, shares):
    def read(comm):
        with reading_from(endpoints), conference(comm) as peers, open_source(location) as source:
            return source.read(np.array(shares), peers)

    return on_threads(len(shares), read)


def assert_parts_of(parts, text):
    Path("data").write_bytes(text)
    whole = read_whole("data")
    assert sorted(np.concatenate([part.rows for part in parts])) == list(range(len(whole.labels)))
    for part in parts:
        assert np.array_equal(part.data.labels, whole.labels[part.rows])
        assert abs(part.data.samples - whole.samples[part.rows]).max() == 0


@pytest.fixture
def fetched(monkeypatch):
    """The size of each range that is downloaded."""
    sizes, fetch = [], objects.Blob.fetch
    monkeypatch.setattr(objects.Blob, "fetch", lambda *args: sizes.append(len(got := fetch(*args))) or got)
    monkeypatch.setattr(blocks, "BLOCKS_EACH", 64)
    return sizes


@pytest.mark.parametrize("place", ["s3", "gs"], indirect=True)
def test_ranks_download_their_own_ranges_and_little_more(place, fetched, monkeypatch):
    monkeypatch.setattr(content, "_LEAST_SLACK", 600)
    place.folder.jot("data", text := table(4000, 10))
    assert_parts_of(read_shared(f"{place.location}/data", place.endpoints, [0.2, 0.3, 0.5]), text)
    assert len(text) <= sum(fetched) < 1.1 * len(text)
    assert len(fetched) <= 3 * 8


@pytest.mark.usefixtures("fetched")
@pytest.mark.parametrize(("name", "encode"), [("data", bytes), ("data.gz", gzip.compress)])
def test_lines_that_are_longer_than_what_is_fetched_ahead(gcs, monkeypatch, name, encode):
    monkeypatch.setattr(content, "_LEAST_SLACK", 16)
    monkeypatch.setattr(objects, "PIECE", 2000)
    gcs.put(name, encode(text := table(12, 1500)))
    assert_parts_of(read_shared(f"gs://bucket/{name}", Endpoints(gcs=gcs.url), [0.5, 0.5]), text)


@pytest.mark.parametrize(("name", "encode"), [("data", bytes), ("data.gz", gzip.compress)])
def test_an_object_that_is_replaced_while_it_is_read_is_not_used(gcs, monkeypatch, name, encode):
    fetch = objects.Blob.fetch
    gcs.put(name, stored := encode(table(10, 2)))
    monkeypatch.setattr(objects.Blob, "fetch", lambda *args: gcs.put(name, stored) or fetch(*args))
    with reading_from(Endpoints(gcs=gcs.url)), pytest.raises(Unavailable, match="replaced while it was read"):
        read_whole(f"gs://bucket/{name}")


@pytest.mark.parametrize("place", ["s3", "gs"], indirect=True)
@pytest.mark.parametrize("pattern", ["set", "set/", "set/p*.parquet", "**/*.parquet"])
def test_a_table_in_parts(place, pattern):
    (place.folder / "set").jot("_SUCCESS", b"")
    for number in 10, 2:
        (place.folder / "set").jot(f"p{number}.parquet", pd.DataFrame({"a": [1], "y": [number]}).to_parquet())
    with reading_from(place.endpoints):
        assert read_whole(f"{place.location}/{pattern}").labels.tolist() == [2, 10]
