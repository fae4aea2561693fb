"""Later data is read by the schema that training settled."""

import numpy as np
import pytest
from scipy import sparse

from kubesvm.data import batches, svmlight
from kubesvm.data.batches import read_batches
from kubesvm.data.labels import label_text
from kubesvm.data.schema import Column, Schema
from kubesvm.errors import InputError
from tests.data.reading import dense, read, written

NAMED = Schema(1, (Column("a", fill=7.0), Column("b", ("p", "q"))), "kind", ("no", "yes"), 3)
NAMELESS = Schema(width=2)

CASES = {
    "reordered and extra": (NAMED, "f.csv", "Kind,z,B,a|yes,x,q,1", [[1, 0, 1]], ["yes"]),
    "a gap and new words": (NAMED, "f.csv", "a,b,kind|,r,maybe", [[7, 0, 0]], ["maybe"]),
    "no labels": (NAMED, "f.csv", "a,b|1,p", [[1, 1, 0]], None),
    "a model with no labels": (Schema(columns=(Column("a"),)), "f.csv", "a,class|1,odd", [[1]], None),
    "no header": (NAMED, "f.csv", "1,p", [[1, 1, 0]], None),
    "a number is no word's place": (NAMED, "f", "1 1:1 3:1", [[1, 0, 1]], ["1"]),
    "a table by position": (NAMELESS, "f.csv", "u,label,v|1,-1,2", [[1, 2]], ["-1"]),
    "the layout of training": (Schema(label="1", width=2), "f.csv", "5,1,2", [[1, 2]], ["5"]),
    "text with no labels": (NAMELESS, "f", "# 1|1:0.5 2:1|qid:1 2:3", [[0.5, 1], [0, 3]], None),
}


@pytest.mark.parametrize(("schema", "name", "content", "samples", "labels"), CASES.values(), ids=CASES)
def test_scoring(tmp_path, schema, name, content, samples, labels):
    [batch] = read_batches(written(tmp_path / name, content), schema)
    assert dense(batch.samples).tolist() == samples
    assert labels == (None if batch.labels is None else [label_text(batch.schema, y) for y in batch.labels])


FAULTS = {
    "an absent column": (NAMED, "f.csv", "a,c|1,p", "has no column 'b' for the model"),
    "a gap": (NAMED, "f.csv", "a,b|1,", "line 2, column 'b': the value is missing"),
    "a word for a number": (NAMED, "f.csv", "a,b|x,p", "'x' is not a number"),
    "a column too many": (NAMELESS, "f.csv", "u,v,w|1,2,3", "has 3 columns for the model's 2"),
    "a label first or last": (NAMELESS, "f.csv", "1,2,3", "has 3 columns for the model's 2"),
    "no width": (Schema(), "f.csv", "u,v|1,2", "records neither"),
    "a label that stops": (NAMELESS, "f", "1 1:1|1:1", "f:2: .*has no label"),
    "nothing": (NAMELESS, "f", "# 1", "holds no samples"),
}


@pytest.mark.parametrize(("schema", "name", "content", "cause"), FAULTS.values(), ids=FAULTS)
def test_scoring_faults(tmp_path, schema, name, content, cause):
    with pytest.raises(InputError, match=cause):
        list(read_batches(written(tmp_path / name, content), schema))


def test_ids_pass_through_as_they_are_written(tmp_path):
    [batch] = read_batches(written(tmp_path / "f.csv", "u,Id,v|1,007,2"), NAMELESS, id_column="id")
    assert (batch.ids.to_pylist(), batch.samples.tolist()) == (["007"], [[1, 2]])


@pytest.mark.parametrize(("row", "labels"), [([1, 0, 1], None), ([1, 0, 1, 5], [2])])
def test_numpy_for_a_model_of_a_table(tmp_path, row, labels):
    np.save(tmp_path / "f.npy", [row])
    [batch] = read_batches(str(tmp_path / "f.npy"), NAMED)
    assert (batch.samples.tolist(), batch.labels and batch.labels.tolist()) == ([[1, 0, 1]], labels)


def test_test_data_adds_its_words_and_needs_labels(tmp_path):
    part = read(written(tmp_path / "f.csv", "a,b,w,kind|1,p,?,maybe|2,q,?,no"), NAMED, weight="w")
    assert (part.schema.words, part.data.labels.tolist()) == (("no", "yes", "maybe"), [2, 0])
    with pytest.raises(InputError, match="has no label column 'kind'"):
        read(written(tmp_path / "f.csv", "a,b|1,p"), NAMED)


def test_many_words_give_sparse_samples(tmp_path):
    samples = read(written(tmp_path / "f.csv", "a,y|" + "p,1|q,0|r,1|" * 2)).data.samples
    assert sparse.issparse(samples)
    assert samples.toarray().tolist() == 2 * np.eye(3).tolist()


def test_text_comes_in_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(svmlight, "BLOCK", 50)
    monkeypatch.setattr(batches, "TEXT_BYTES", 200)
    found = list(read_batches(written(tmp_path / "f", "|".join(f"{y} 1:1" for y in range(300))), NAMELESS))
    assert max(len(batch.labels) for batch in found) < 50
    assert np.concatenate([batch.labels for batch in found]).tolist() == list(range(300))


def test_an_example_gives_its_held_out_part():
    [batch] = read_batches("example://digits", Schema())
    assert batch.samples.shape == (449, 64)
