"""The groups of data that is scored."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubesvm.data import batches, svmlight
from kubesvm.data.batches import Batch, in_whole_groups, read_batches
from kubesvm.data.schema import Schema
from kubesvm.errors import InputError
from tests.data.reading import dense, read, read_shared, written

TABLES = {
    "a column called qid": ("qid,a,y|u,1,2|v,3,4|u,5,6", None, "qid"),
    "a named column": ("a,query,y|1,u,2|3,v,4|5,u,6", "query", "query"),
    "a numbered column": ("7,1,2|8,3,4|7,5,6", "1", "1"),
}


@pytest.mark.parametrize(("content", "group", "kept"), TABLES.values(), ids=TABLES)
def test_a_model_remembers_its_group_column(tmp_path, content, group, kept):
    path = written(tmp_path / "f.csv", content)
    part = read(path, group=group, label="3", grouped=True)
    assert (part.schema.group, part.schema.width) == (kept, 1)
    [batch] = read_batches(path, part.schema, grouped=True)
    for data in part.data, batch, read(path, part.schema, grouped=True).data:
        assert data.groups.tolist() == [0, 1, 0]
        assert dense(data.samples)[:, 0].tolist() == [1, 3, 5]
        assert data.labels.tolist() == [2, 4, 6]


def test_only_labelled_data_needs_the_group_column(tmp_path):
    schema = read(written(tmp_path / "f.csv", "qid,a,y|u,1,2"), grouped=True).schema
    assert next(read_batches(written(tmp_path / "g.csv", "a|1"), schema, grouped=True)).groups is None
    with pytest.raises(InputError, match="no column 'qid' for the groups"):
        next(read_batches(written(tmp_path / "g.csv", "a,y|1,2"), schema, grouped=True))


def test_text_has_a_qid_on_every_line_or_on_none(tmp_path):
    plain, mixed = written(tmp_path / "f", "1 1:1|2 1:1"), written(tmp_path / "g", "1 qid:3 1:1|2 1:1")
    assert read(plain, grouped=True).data.groups is None
    assert next(read_batches(plain, Schema(), grouped=True)).groups is None
    with pytest.raises(InputError, match="sample 2 has no qid"):
        next(read_batches(mixed, Schema(), grouped=True))
    assert all("sample 2 has no qid" in str(fault) for fault in read_shared(mixed, [1, 1], grouped=True))


def test_no_group_is_cut(tmp_path, monkeypatch):
    monkeypatch.setattr(svmlight, "BLOCK", 50)
    monkeypatch.setattr(batches, "TEXT_BYTES", 200)
    groups = np.repeat([9, 2, 5, 7, 1], [3, 70, 1, 20, 6])
    path = written(tmp_path / "f", "|".join(f"{k} qid:{q} {k + 1}:1" for k, q in enumerate(groups)))
    found = list(in_whole_groups(read_batches(path, Schema(), grouped=True), path))
    assert len(found) > 2
    assert sum(len(set(batch.groups)) for batch in found) == 5
    assert np.concatenate([batch.samples.indices for batch in found]).tolist() == list(range(100))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.integers(0, 12), min_size=1, max_size=4), min_size=1, max_size=4))
def test_groups_come_whole_and_in_order_or_are_refused(pieces):
    given_ = [Batch(np.array(piece)[:, None], None, groups=np.array(piece)) for piece in pieces]
    rows = np.concatenate(pieces)
    try:
        found = [batch.groups for batch in in_whole_groups(given_, "f")]
    except InputError:
        assert np.count_nonzero(np.diff(rows)) >= len(set(rows))
    else:
        assert np.concatenate(found).tolist() == rows.tolist()
        assert sum(len(set(each)) for each in found) == len(set(rows))
