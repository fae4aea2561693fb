import csv
import os
import pty
import signal
import tracemalloc
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pyarrow import parquet
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from kubesvm.data import batches
from kubesvm.data.schema import Column, Schema
from kubesvm.errors import InputError
from kubesvm.job.scoring import Scoring, score
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import Task
from kubesvm.telemetry.display import Display
from tests.cli.jobs import eventually
from tests.model.training import save, train

PLACES = np.arange(90) % 3
POINTS = np.random.default_rng(0).normal(size=(90, 2)) + 3 * np.eye(3)[PLACES, :2]
KERNEL = Kernel("rbf", 0.3)
NAMED = Schema(1, (Column("a"), Column("b")), "kind", ("cat", "big dog", "ant"), 2)
TABLE = "b,ref,a\n0,007,3\n3,1e3,0\n0,0.50,-1\n"
LINES = "1 1:3\n-1 2:3\n"


class Warnings(Display, list):
    note = list.append

    def compiling(self):
        """Whether it happens depends on the tests before."""


def predict(data, model, output, display=None, **options):
    return score(Scoring(data, model, Path(output), **options), Display() if display is None else display)


def rows_of(name, delimiter=","):
    with Path(name).open(newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


@pytest.fixture
def animals():
    Path("new.csv").write_text(TABLE)
    return save(train(POINTS, PLACES, Task(probability=True), KERNEL), "animals.npz", schema=NAMED)


@pytest.fixture
def signs():
    Path("lines").write_text(LINES)
    return save(train(POINTS, np.where(PLACES, -1, 1), Task(), KERNEL), "signs.npz", schema=Schema(width=2))


def test_a_table_on_a_claim_is_scored_by_a_job_s_folder(kubesvm, animals):
    Path("job").mkdir()
    Path(animals).rename("job/model.npz")
    Path("new.csv").rename("new.txt")
    flags = "-b", 1, "--id", "ref", "--decision-values", "--format", "csv", "--volume", "c=."
    result = kubesvm("predict", *flags, "pvc://c/new.txt", "pvc://c/job", "pvc://c/scores/out.csv")
    assert result.stdout == ""
    header, *rows = Path("scores/out.csv").read_text().splitlines()
    assert header == (
        "ref,prediction,probability_ant,probability_big dog,probability_cat,"
        "decision_ant_vs_big dog,decision_ant_vs_cat,decision_big dog_vs_cat"
    )
    cells = np.array([row.split(",") for row in rows])
    assert cells[:, :2].tolist() == [["007", "cat"], ["1e3", "big dog"], ["0.50", "ant"]]
    chances = cells[:, 2:5].astype(float)
    assert chances.argmax(axis=1).tolist() == [2, 1, 0]
    assert_allclose(chances.sum(axis=1), 1)


@pytest.mark.parametrize(
    ("labels", "multiclass", "names"),
    [
        ([7, -3, 100], "pairs", ["-3_vs_7", "-3_vs_100", "7_vs_100"]),
        ([100, 7, -3], "pairs", ["-3_vs_7", "-3_vs_100", "7_vs_100"]),
        ([100, 7, -3], "rest", ["-3", "7", "100"]),
        ([0, 1, 1], "pairs", ["1_vs_0"]),
        ([1.5, 0, 0], "pairs", ["1.5_vs_0"]),
    ],
)
def test_decision_values_are_scikit_learn_s_in_any_order_of_classes(labels, multiclass, names):
    targets = np.array(labels)[PLACES]
    save(train(POINTS, targets, Task(multiclass=multiclass), KERNEL), "m.npz", schema=Schema(width=2))
    np.save("x.npy", POINTS)
    assert predict("x.npy", "m.npz", "out.parquet", decision_values=True) == []
    table = parquet.read_table("out.parquet").to_pandas()
    assert list(table) == ["prediction", *(f"decision_{name}" for name in names)]
    peer = SVC(gamma=KERNEL.gamma, decision_function_shape="ovo")
    peer = (OneVsRestClassifier(peer) if multiclass == "rest" else peer).fit(
        POINTS, (2 * targets).astype(int)
    )
    assert table["prediction"].dtype == targets.dtype
    assert table["prediction"].tolist() == (peer.predict(POINTS) / 2).tolist()
    assert_allclose(table.iloc[:, 1:].squeeze(), peer.decision_function(POINTS), atol=5e-3)


def test_only_something_new_puts_a_header_in_a_csv_file(signs):
    Path("lines.csv").write_text(LINES)
    for data in "lines", "lines.csv":
        assert predict(data, signs, "out.csv") == ["Accuracy = 100% (2/2) (classification)"]
        assert Path("out.csv").read_text() == "1\n-1\n"
    Path("table.csv").write_text("3,0\n0,3\n")
    for output, text in ("out.csv", "prediction\n1\n-1\n"), ("out", "1\n-1\n"):
        assert predict("table.csv", signs, output) == []
        assert Path(output).read_text() == text


def test_lines_without_labels_get_no_summary(signs):
    Path("bare").write_text("1:3\n2:3\n")
    assert predict("bare", signs, "out") == []
    assert Path("out").read_text() == "1\n-1\n"


def test_a_plain_output_has_words_and_tabs_where_spaces_would_not_do(animals):
    predict("new.csv", animals, "out")
    assert Path("out").read_text() == "cat\nbig dog\nant\n"
    predict("new.csv", animals, "out", probability=True)
    header, *rows = rows_of("out", "\t")
    assert (header, rows[1][0], len(rows[1])) == (["labels", *NAMED.words], "big dog", 4)
    predict("new.csv", animals, "out", id_column="ref")
    assert Path("out").read_text() == "ref\tprediction\n007\tcat\n1e3\tbig dog\n0.50\tant\n"


def test_labels_in_a_table_are_marked_and_a_new_one_is_told_of_once(animals):
    Path("parts").mkdir()
    for number in 1, 2:
        Path(f"parts/{number}.csv").write_text("kind,a,b\ncat,3,0\nbee,0,3\n")
    lines = predict("parts", animals, "out", warnings := Warnings())
    assert lines[1:] == ["Accuracy = 50% (2/4) (classification)"]
    assert ["the label bee" in warning for warning in warnings] == [True]
    with pytest.raises(InputError, match="is also an input"):
        predict("parts", animals, "parts/2.csv")


@pytest.mark.parametrize(
    ("task", "names"),
    [("one-class", ["probability_normal", "probability_outlier"]), ("nu-svr", [])],
)
def test_tasks_without_classes(task, names):
    model = train(POINTS, POINTS[:, 0], Task(task, probability=True), KERNEL)
    save(model, "m.npz", schema=Schema(1, NAMED.columns, width=2))
    Path("new.csv").write_text(TABLE)
    predict("new.csv", "m.npz", "out.tsv", probability=True, decision_values=True)
    header, *rows = rows_of("out.tsv", "\t")
    assert header == ["prediction", *names, "decision_value"]
    said, *_, values = np.array(rows, float).T
    assert_allclose(said, np.sign(values) if names else values)


def test_ids_keep_their_type_and_their_text(animals):
    texts = ['a,"b"\nc', " é ", "-5", "-x_1", "@ann", "=1+1", "-2+f(1)"]
    features = {"a": [3.0] * 7, "b": [0.0] * 7}
    parquet.write_table(pa.table({"text": texts, "n": [2**62 + 1, None] + [0] * 5} | features), "in.parquet")
    for name in "text", "n":
        predict("in.parquet", animals, "out.parquet", id_column=name)
        assert parquet.read_table("out.parquet")[name] == parquet.read_table("in.parquet")[name]
    predict("in.parquet", animals, "out.csv", warnings := Warnings(), id_column="text")
    assert [row[0] for row in rows_of("out.csv")[1:]] == [*texts[:5], "'=1+1", "'-2+f(1)"]
    assert len(warnings) == 1


def test_an_id_cannot_drive_the_terminal(animals):
    Path("new.csv").write_text(TABLE.replace("007", "\x1b[2J"))
    screen, terminal = pty.openpty()
    predict("new.csv", animals, f"/dev/fd/{terminal}", id_column="ref")
    os.close(terminal)
    with os.fdopen(screen, "rb") as stream:
        assert b"?[2J\tcat" in stream.read1()


@pytest.mark.parametrize("output", ["out", "out.csv"])
def test_memory_does_not_follow_the_input(signs, monkeypatch, output):
    monkeypatch.setattr(batches, "TEXT_BYTES", 1)
    monkeypatch.setenv("KUBESVM_CPUS", "1")  # threads read a few blocks ahead, which is most of this data
    peaks = []
    for pairs in 40_000, 40_000, 400_000:
        Path("lines").write_text(LINES * pairs)
        tracemalloc.start()
        [line] = predict("lines", signs, output, decision_values=output != "out")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert f"({2 * pairs}/{2 * pairs})" in line
    assert peaks[2] < 1.2 * peaks[1]
    assert Path(output).read_bytes().count(b"\n") == 2 * pairs + (output != "out")


@pytest.mark.parametrize("output", ["out", "out.csv", "out.parquet"])
def test_a_failure_half_way_keeps_the_earlier_output(signs, monkeypatch, output):
    monkeypatch.setattr(batches, "TEXT_BYTES", 1)
    Path("lines").write_text(LINES * 30_000 + "1 oops\n")
    Path(output).write_text("earlier")
    with pytest.raises(InputError, match="lines:60001: "):
        predict("lines", signs, output, decision_values=output != "out")
    assert {path.name for path in Path().iterdir()} == {"lines", signs, output}
    assert Path(output).read_text() == "earlier"


def test_a_stop_signal_leaves_nothing_behind(signs, start, command):
    os.mkfifo("pipe")
    process = start(command("predict", "pipe", signs, "out"))
    with Path("pipe").open("w"):
        eventually(lambda: list(Path().glob(".kubesvm-*")))
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 1
    assert {path.name for path in Path().iterdir()} == {"lines", "pipe", signs}


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        ("lines signs.npz out", {"probability": True}, "does not support probability estimates"),
        ("lines signs.npz out", {"id_column": "ref"}, "not a table, so it has no column 'ref'"),
        ("lines signs.npz lines", {}, "is also an input"),
        ("lines signs.npz signs.npz", {}, "is also an input"),
        ("lines . out", {}, "model.npz: no such file"),
        ("absent absent no/out", {}, "cannot write no/out"),
    ],
)
def test_refusals_change_nothing(signs, arguments, options, cause):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(InputError, match=cause):
        predict(*arguments.split(), **options)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
