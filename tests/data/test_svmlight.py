import io
import math
from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from kubesvm.data import printing, svmlight
from kubesvm.data.schema import Schema
from kubesvm.data.sources import read_whole
from kubesvm.data.svmlight import Dataset, format_svmlight, read_svmlight
from kubesvm.errors import InputError


def read(text, first_index=None):
    return read_svmlight(io.StringIO(text), "f", first_index)


@pytest.mark.parametrize(
    "name",
    [
        "sets/heart_scale",
        "sets/a6a",
        "sets/svmguide3",
        "sets/svmlight/example1/test.dat",
        "formats/sklearn/svmlight_classification.txt",
        "formats/user_files/bom_crlf_real-sim_200.txt",
        "formats/user_files/crlf_qid_comments_example3.dat",
        "formats/user_files/crlf_svmguide1.txt",
        "formats/user_files/precomputed_heart.test",
        "formats/user_files/precomputed_heart.train",
        "formats/user_files/label_only_rows_w8a_200.txt",
        "formats/user_files/labels_0_1_2_trailing_space.txt",
        "formats/user_files/letor_qid_trailing_comments.txt",
        "formats/user_files/regression_float_labels.dat",
        "formats/user_files/zero_based_heart_scale.txt",
    ],
)
def test_real_files_read_as_in_scikit_learn(shared, name):
    path = shared / "data" / name
    samples, labels = load_svmlight_file(io.BytesIO(path.read_bytes().removeprefix(b"\xef\xbb\xbf")))
    data = read_whole(str(path))
    assert data.samples.shape == samples.shape
    assert (data.samples != samples).nnz == 0
    assert_array_equal(data.labels, labels)


FORMS = {
    "plain": b"1 1:0.5 3:-2\n-1 2:1000\n",
    "no last newline": b"1 1:0.5 3:-2\n-1 2:1000",
    "Windows": b"\xef\xbb\xbf1 1:0.5 3:-2\r\n-1 2:1000\r\n",
    "old Mac": b"# title\r1 1:0.5 3:-2\r-1 2:1000\r",
    "tabs and blanks": b"\n  1\t1:0.5  3:-2 \n \n-1 2:1000\n\n",
    "other spellings": b"+1.0 01:.5 2:0 3:-2.\n-1e0 2:+1E+3\n",
    "comments": b"# 1 1:1\n1 1:0.5 3:-2# caf\xe9 4:1\n-1 2:1000 #",
    "queries": b"1 qid:7 1:0.5 3:-2\n-1 qid:123456789012345678901 2:1000\n",
    "counted from zero": b"1 0:0.5 2:-2\n-1 1:1000\n",
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_forms_of_one_file(tmp_path, content):
    (tmp_path / "f").write_bytes(content)
    data = read_whole(str(tmp_path / "f"))
    assert_array_equal(data.samples.toarray(), [[0.5, 0, -2], [0, 1000, 0]])
    assert_array_equal(data.labels, [1, -1])


FAULTS = {
    "yes 1:1": "the label 'yes' is not a finite number",
    "nan 1:1": "the label 'nan'",
    "1e999 1:1": "the label '1e999'",
    "1,0.5,2": "the label '1,0.5,2'",
    "1:1 2:1": "has no label",
    "1 1:nan": "the value 'nan' of feature 1 is not a finite number",
    "1 1:-inf": "the value '-inf'",
    "1 1:1 2:1e400": "the value '1e400' of feature 2",
    "1 1:": "the value ''",
    "1 1:.": "the value '.'",
    "1 1:1e": "the value '1e'",
    "1 1:0,5": "the value '0,5'",
    "1 1:1.2.3": "the value '1.2.3'",
    "1 1:12:1": "the value '12:1'",
    "1 0.5 2": "expected index:value .* '0.5'",
    "1 -1:2": "expected index:value",
    "1 qid:x 1:1": "expected index:value",
    "1 qid": "expected index:value",
    "1 5:1 2:1": "feature 2 comes after feature 5",
    "1 2:1 2:1": "feature 2 comes after feature 2",
    "1 2147483647:1": "above the limit",
    "1 18446744073709551617:1": "above the limit",
    "1\0 \0001": "not UTF-8",
}


@pytest.mark.parametrize(("line", "cause"), FAULTS.items(), ids=map(repr, FAULTS))
def test_a_fault_names_its_line_and_cause(line, cause):
    with pytest.raises(InputError, match=f"^f:3: .*{cause}"):
        read(f"# comment\n1 1:1\n{line}\n-1 1:2\n")


def test_lines_are_counted_across_blocks():
    with pytest.raises(InputError, match=r"^f:200001: "):
        read("1 1:1\n\n" * 100_000 + "x\n")


def test_a_line_has_a_limit(monkeypatch):
    monkeypatch.setattr(svmlight, "MAX_LINE", 2**20)
    with pytest.raises(InputError, match=r"^f:2: the line is longer than the limit of 1 MiB"):
        read("1 1:1\n1" + " " * 2**21)


def test_a_file_of_comments_holds_no_samples(tmp_path):
    (tmp_path / "f").write_text("# nothing\n\n")
    with pytest.raises(InputError, match="holds no samples"):
        read_whole(str(tmp_path / "f"), schema=Schema())


def test_columns_follow_the_training_data_and_not_the_file():
    assert_array_equal(read("1 1:7", first_index=0).samples.toarray(), [[0, 7]])
    assert_array_equal(read("1 1:7", first_index=1).samples.toarray(), [[7]])
    with pytest.raises(InputError, match="f:2: feature 0 is used, but the training data counts from 1"):
        read("1 1:7\n1 0:7", first_index=1)


def test_numbers_are_correctly_rounded():
    rng = np.random.default_rng(0)
    doubles = np.concatenate([rng.integers(2**63 - 2**53, size=5000).view(float), rng.normal(size=5000)])
    words = [format(x, style) for x in doubles.tolist() for style in ("", ".6e", ".15e", ".17e", ".25e")]
    with localcontext(prec=1200):  # halfway between two doubles, and as near to it as 17 to 40 digits get
        ties = [(Decimal(x) + Decimal(math.nextafter(x, 0))) / 2 for x in doubles[::5].tolist()]
    words += [format(tie, style) for tie in ties for style in (".16e", ".17e", ".18e", ".39e", "f")]
    words += [str(2**53 + k) for k in range(9)] + [
        "1e23",
        "5e-324",
        "1e-999",
        "0e999",
        "-0",
        "1e-9999999999999",
    ]
    assert read("\n".join(words)).labels.tobytes() == np.array([float(word) for word in words]).tobytes()


finite = st.floats(allow_nan=False, allow_infinity=False)


@given(st.lists(st.lists(finite, min_size=4, max_size=4), min_size=1, max_size=5), st.sampled_from([0, 1]))
def test_what_is_written_reads_back(rows, first_index):
    table = np.array(rows)
    data = read("".join(format_svmlight(Dataset(table[:, 1:], table[:, 0], first_index))), first_index)
    data.samples.resize(len(rows), 3)
    assert_array_equal(sparse.hstack([data.labels[:, None], data.samples]).toarray(), table)


@given(
    st.lists(st.sampled_from(["1", "20", " ", " 3:", ":", "-", ".", "e", "\n", "#", " qid:"]), max_size=14)
)
def test_any_text_is_refused_or_read_as_python_reads_it(pieces):
    text = "1 1:" + "".join(pieces)
    try:
        data = read(text)
    except InputError:
        return
    lines = [words for line in text.split("\n") if (words := line.partition("#")[0].split())]
    values = [float(word.split(":")[1]) for words in lines for word in words[1:] if "qid" not in word]
    assert data.labels.tolist() == [float(words[0]) for words in lines]
    assert data.samples.data.tolist() == [value for value in values if value]


def test_large_data_is_written_in_pieces_that_scikit_learn_reads(monkeypatch):
    monkeypatch.setattr(printing, "PIECE", 50)
    rng = np.random.default_rng(4)
    table = rng.normal(size=(90, 6)) * 10.0 ** rng.integers(-300, 300, (90, 6)) * (rng.random((90, 6)) < 0.4)
    table[20:60] = 0
    text = "".join(format_svmlight(Dataset(table, np.arange(90.0), 1)))
    assert_array_equal(load_svmlight_file(io.BytesIO(text.encode()))[0].toarray(), table)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("invalid", "the label 'python'"), ("invalid_order", "comes after"), ("multilabel", "not one number")],
)
def test_what_scikit_learn_keeps_as_odd_files_is_refused(shared, name, cause):
    with pytest.raises(InputError, match=cause):
        read_whole(str(shared / f"data/formats/sklearn/svmlight_{name}.txt"))
