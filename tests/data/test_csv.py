import csv
import gzip
import io
import random
import subprocess
import sys
from math import nan
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from kubesvm.data import delimited, frame, vocabulary
from kubesvm.data.labels import label_of, label_text
from kubesvm.data.records import COMMA, POINT, TEXT, find_records
from kubesvm.data.schema import Column, Schema
from kubesvm.data.spans import coded
from kubesvm.errors import InputError
from tests.data.reading import dense, read, written

FORMS = {
    "plain": "a,b,label|1.5,red,no|-2,blue,yes|",
    "Windows": "\ufeffa,b,label\r|1.5,red,no\r|-2,blue,yes",
    "joined files": "\ufeffa,b,label|\ufeff1.5,red,no|\ufeff-2,blue,yes|",
    "old Mac": "a,b,label\r1.5,red,no\r-2,blue,yes\r",
    "semicolons and decimal commas": "a;b;label|1,5;red;no|−2;blue;yes|",
    "tabs": "a\tb\tlabel|+1.5\tred\tno|-2e0\tblue\tyes|",
    "blank rows": "||a,b,label|,,|1.5,red,no|  |-2,blue,yes|,,||",
    "a title": "Flowers, 2024|a,b,label|1.5,red,no|-2,blue,yes|",
    "a padded title": "Flowers,,|,,|a,b,label|1.5,red,no|-2,blue,yes|",
    "spaces": 'a , b, label|1.5 , "red", no| -2, blue , yes |',
    "pandas' index": ",a,b,label|0,1.5,red,no|1,-2,blue,yes|",
    "pandas' index, saved again": "Unnamed: 0,a,b,label|0,1.5,red,no|1,-2,blue,yes|",
    "quotes": '"a","b","label"|"1.5","red","no"|"-2","blue","yes"|',
    "a last delimiter": "a,b,label,|1.5,red,no,|-2,blue,yes,|",
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_forms_of_one_file(tmp_path, content):
    part = read(written(tmp_path / "f.csv", content))
    assert dense(part.data.samples).tolist() == [[1.5, 0, 1], [-2, 1, 0]]
    assert part.data.labels.tolist() == [0, 1]
    assert part.schema == Schema(1, (Column("a"), Column("b", ("blue", "red"))), "label", ("no", "yes"), 3)


IDS = "id,y|" + "".join(f"u{row},1|" for row in range(12))
FAULTS = {
    "a typo": ("a,y|1,1||1.2.3,0|2,1", {}, "line 4, column 'a': '1.2.3' is not a number"),
    "a word among numbers": ("a,y|oops,1|2,0|3,1", {}, "line 2, column 'a': 'oops' is not a number"),
    "amounts": ("a,y|$1,1|$2,0", {}, r"line 2, column 'a': '\$1' is not a number"),
    "a gap": ("a,b,y|1,2,1|3,n/a,0|,1,1", {}, r"line 3, column 'b': the value is missing \('n/a'\).*impute"),
    "a gap among words": ("a,y|red,1|?,0", {}, "line 3, column 'a': the value is missing"),
    "after a field of two lines": ('a,b,y|"p|q",1,1|r,,0', {}, "line 4, column 'b'"),
    "infinity": ("a,y|1,1|-inf,0", {"impute": "mean"}, "line 3, column 'a': the value '-inf' is not finite"),
    "no value at all": ("a,b,y|1,,1|2,,0", {"impute": "median"}, "column 'b' has no value"),
    "no label": ("a,y|1,1|2,", {"impute": "mean"}, "line 3, column 'y': the label is missing"),
    "a typo in a label": ("a,y|1,1|2,0|3,l", {}, "line 4, column 'y': 'l' is not a number"),
    "two spellings": ("a,y|1,Yes|2,no|3,yes", {}, "column 'y' has both 'Yes' and 'yes'"),
    "words to regress on": ("a,y|1,no", {"labels": "numbers"}, "'no' is not a number; this task's labels"),
    "a negative weight": ("a,w,y|1,-1,1", {"weight": "w"}, "line 2, column 'w': the weight -1 is negative"),
    "no group": ("a,g,y|1,,1", {"group": "g"}, "line 2, column 'g': the group is missing"),
    "an id": (IDS, {}, "column 'id' has 12 different words in 12 rows.*ignore"),
    "no plain label": ("a,b|1,2", {}, "name the label column; its columns are 'a', 'b'"),
    "two plain labels": ("a,class,y|1,2,3", {}, "both 'class' and 'y'"),
    "an absent label": ("a,b|1,2", {"label": "c"}, "no column 'c' for the label; its columns are"),
    "nothing to ignore": ("a,y|1,2", {"ignore": ("c",)}, "no column 'c' to ignore"),
    "no feature": ("y|1|2", {}, "no column left"),
    "one name twice": ("a,a,y|1,2,3", {}, "two columns called 'a'"),
    "no name": ("a,,y|1,2,3", {}, "column 2 has values but no name"),
    "no header": ("1,2,3|4,5,6", {}, "has no header, so its columns go by number, from 1 to 3"),
    "pandas' numbers": ("0,1,2|4,5,6", {"label": "3"}, "may be a header or a sample"),
    "a short row": ("a,b,y|1,2,3|4,5|6,7,8", {}, "line 3: the table has 3 columns, but this row has 2"),
    "an open quote": ('a,y|1,2|"3,4|5,6', {}, "line 3: a quote is not closed"),
    "thousands": ('a,y|"1,234",1|5,0', {}, "line 2, column 'a': '1,234' may have a decimal comma or"),
    "two marks": ("a;b;y|1,5;1.234;1", {}, "column 'b': '1.234' has a point"),
    "Latin-1": (b"a,y\n1,caf\xe9\n", {}, "line 2: this is not UTF-8"),
    "only a header": ("a,y|", {}, "holds no samples"),
    "nothing": ("", {}, "holds no samples"),
    "LIBSVM text": ("1 1:2 2:3|", {"format": "csv"}, "set the format to libsvm"),
    "a table": ("a,y|1,2", {"format": "libsvm"}, "set the format to csv"),
    "a column of LIBSVM text": ("1 1:2|", {"weight": "w"}, "is not a table, so it has no column 'w'"),
}


@pytest.mark.parametrize(("content", "reading", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_fault_names_its_place_and_cause(tmp_path, content, reading, cause):
    with pytest.raises(InputError, match=rf"f\.csv.*{cause}"):
        read(written(tmp_path / "f.csv", content), **reading)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1,1|" * 500 + "x,1", "line 502, column 'a': 'x' is not"),
        ("word,1|" * 30 + "1,1|" * 500, "line 2, column 'a': 'word' is not"),
    ],
)
def test_a_column_is_judged_across_frames(tmp_path, monkeypatch, rows, cause):
    monkeypatch.setattr(frame, "FRAME_BYTES", 100)
    monkeypatch.setattr(delimited, "_FIRST_BYTES", 100)
    with pytest.raises(InputError, match=cause):
        read(written(tmp_path / "f.csv", f"a,y|{rows}"))


LATE_FAULTS = {
    "a word": ("x,p,1|", "line 604, column 'a': 'x' is not"),
    "a short row": ("1,p|", "line 604: the table has 3 columns"),
    "an open quote": ('1,"p,1|', "line 604: a quote is not closed"),
    "a NUL": ("1,\0,1|", "line 604: this is not UTF-8"),
}


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(("row", "cause"), LATE_FAULTS.values(), ids=LATE_FAULTS)
def test_threads_keep_the_order_of_rows_and_faults(tmp_path, monkeypatch, threads, ending, row, cause):
    monkeypatch.setattr(frame, "FRAME_BYTES", 400)
    monkeypatch.setattr(delimited, "_FIRST_BYTES", 100)
    rows = [f"{at},p,1|" for at in range(600)]
    rows[300] = '300,"p|",1||'
    text = "a,b,y|" + "".join(rows)
    part = read(written(tmp_path / "f.csv", text.replace("|", ending)), threads=threads)
    assert part.data.samples.tolist() == [[at, 1] for at in range(600)]
    with pytest.raises(InputError, match=cause):
        read(
            written(tmp_path / "f.csv", f"{text}{row}{'1,p,1|' * 99}{'1,p|' * 99}".replace("|", ending)),
            threads=threads,
        )


@pytest.mark.parametrize("longest", [3, 8, 12, 25])
def test_cells_are_read_as_python_reads_them_or_left_as_text(longest):
    rng = random.Random(0)

    def digits():
        return "".join(rng.choices("00123456789", k=rng.randint(0, longest)))

    def number(cell):
        try:
            return float(cell)
        except ValueError:
            return None

    marks, ends = [*"......:/é", "", "", ".."], [*[""] * 12, "e-12", "E+7", "x", "."]
    cells = [
        "".join([rng.choice("+--00"), digits(), rng.choice(marks), digits(), rng.choice(ends)])
        for _ in range(20_000)
    ]
    records = find_records(f"{','.join(cells)}\n".encode(), ",", width=len(cells))
    expected, sure = np.array(list(map(number, cells)), float), records.kinds != TEXT
    assert sure.sum() > 0.95 * np.isfinite(expected).sum()
    assert records.values[sure].tobytes() == expected[sure].tobytes()


def test_words_that_differ_anywhere_are_told_apart():
    words = [
        "a" * before + "b" * (length - before) for length in range(1, 35) for before in range(length + 1)
    ]
    records = find_records(f"{','.join(words * 2)}\n".encode(), ",")
    found, which = coded(records.text, records.bounds[:-1], records.bounds[1:])
    assert (found, which.tolist()) == (words, [*range(len(words))] * 2)


def test_gaps_truths_and_decimal_commas_need_no_text():
    records = find_records(b'1,5;True; "2" ;NA\n;FALSE;2.5;1e3\n', ";", width=4)
    assert records.kinds.tolist() == [COMMA, 0, POINT, 0]
    assert_array_equal(records.values, [1.5, 1, 2, nan, nan, 0, 2.5, 1000])


@pytest.mark.parametrize(("module", "limit"), [(frame, "MAX_COLUMNS"), (vocabulary, "MAX_WORDS")])
def test_limits(tmp_path, module, limit):
    with patch.object(module, limit, 2), pytest.raises(InputError, match=r"limit (is|of) 2"):
        read(written(tmp_path / "f.csv", "a,b,y|p,1,1|q,1,1|r,1,1"))


def test_libsvm_text_may_be_named_csv(tmp_path):
    path = written(tmp_path / "f.CSV.gz", gzip.compress(b"# a, b\n1\n-1 2:3\n"))
    assert dense(read(path).data.samples).tolist() == [[0, 0], [0, 3]]


@pytest.mark.parametrize(
    ("content", "words"), [("1,2,7|3,4,8", None), ("1,2,p|3,4,q", ("p", "q")), ("1,0;2;7|3,0;4;8", None)]
)
def test_a_file_with_no_header_keeps_its_first_row(tmp_path, content, words):
    part = read(written(tmp_path / "f.csv", content), label="3")
    assert part.data.samples.tolist() == [[1, 2], [3, 4]]
    assert part.schema == Schema(1, None, "3", words, 2)


def test_a_header_may_be_mostly_numbers(tmp_path):
    part = read(written(tmp_path / "f.csv", "400.5,401,Kind|1,2,p|3,4,q"), label="kind")
    assert [column.name for column in part.schema.columns] == ["400.5", "401"]


def test_roles(tmp_path):
    path = written(
        tmp_path / "f.tsv", "id\tSpam \tw\tg\ta|u\tTrue\t2\tx\t5|v\tfalse\t0\tz\t6|w\tTRUE\t1\tx\t7"
    )
    part = read(path, label="spam", weight="W", group="g", ignore=("id",))
    data = part.data
    assert (data.samples.tolist(), data.weights.tolist()) == ([[5], [6], [7]], [2, 0, 1])
    assert data.groups.tolist() == [0, 1, 0]
    assert [label_text(part.schema, label) for label in data.labels] == ["true", "false", "true"]


def test_an_accent_may_be_composed_or_not(tmp_path):
    assert read(written(tmp_path / "f.csv", "a,y|1,caf\xe9|2,cafe\u0301")).schema.words == ("caf\xe9",)


def test_optional_labels_are_all_one(tmp_path):
    data = read(written(tmp_path / "f.csv", "a,b|1,2|3,4"), labels="optional").data
    assert (data.samples.shape, data.labels.tolist()) == ((2, 2), [1, 1])


@pytest.mark.parametrize(("impute", "fill"), [("mean", 4), ("median", 2)])
def test_imputing(tmp_path, impute, fill):
    part = read(written(tmp_path / "f.csv", "a,b,c,y|1,q,1,0|2,,2,0|NA,p,3,1|9,q,4,1"), impute=impute)
    assert [column.fill for column in part.schema.columns] == [fill, "q", 2.5]
    assert dense(part.data.samples)[1:3].tolist() == [[2, 0, 1, 2], [fill, 1, 0, 3]]


def test_labels_as_users_write_them():
    words = Schema(words=("No", "Yes"))
    assert [label_of(words, text) for text in ("Yes", " no", "1")] == [1, 0, None]
    assert [label_of(Schema(), text) for text in ("+1", "2.5", "yes", "nan")] == [1, 2.5, None, None]
    assert [label_text(Schema(), label) for label in (-0.0, 2.5, 7.0)] == ["0", "2.5", "7"]


@given(st.lists(st.lists(st.text('a,"\n', min_size=1, max_size=4), min_size=1, max_size=3), max_size=5))
def test_rows_are_found_as_python_finds_them(rows):
    rows = [[f"a{cell}" for cell in row] for row in rows]
    csv.writer(text := io.StringIO()).writerows(rows)
    records = find_records(f"{text.getvalue()}\n".encode(), ",")
    assert records.rows() == rows
    assert records.fields.tolist() == list(map(len, rows))
    assert records.used_lines == text.getvalue().count("\n") + 1


def test_pyarrow_is_imported_only_for_a_table():
    script = (
        "import sys, kubesvm.data.batches as b; print(len(list(b.read_batches('/dev/stdin', b.Schema()))))"
    )
    command = [sys.executable, "-c", f"{script}; print('pyarrow' in sys.modules)"]
    assert subprocess.check_output(command, input=b"1:1\n").split() == [b"1", b"False"]
