"""`train` and `tune`, mostly in this process."""

import csv
import os
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_iris

from kubesvm.errors import InputError
from kubesvm.job import tune_plot
from kubesvm.job.failure import Failure
from kubesvm.model.files import load_model
from tests.cli.jobs import manifest, read_json

EXAMPLE = Path(__file__).parents[2] / "examples/tune.yaml"
PARSED = re.compile(
    r"^(?:optimization fin|nu =|C =|epsilon =|obj =|nSV =|Total nSV|Prob\. model|z: ).*", re.M
)
NUMBER = r"-?\d[\d.]*(?:e-\d+)?"


def files(folder="."):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file())


def table(path):
    with Path(path).open() as file:
        return list(csv.DictReader(file))


def write_iris(path, rows=slice(None)):
    samples, labels = load_iris(return_X_y=True)
    lines = [
        f"{n},{n % 10},{','.join(map(str, x))},{'abc'[y]}\n"
        for n, (x, y) in enumerate(zip(samples, labels, strict=True))
    ]
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("".join(["id,farm,sl,sw,pl,pw,kind\n", *lines[rows]]))


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("heart_scale", "-s 0 -n 7 -p -1 -d -1"),
        ("heart_scale", "-s 0 -w1 2 -w1 1.5"),
        ("heart_scale", "-s 1 -n 0.4 -c -1 -w1 2"),
        ("heart_scale", "-s 2 -n 0.2 -c 0"),
        ("heart_scale", "-s 3 -p 0.2 -t 0 -g -1"),
        ("heart_scale", "-s 4 -c 2 -n 0.3"),
        ("svmguide2", "-c 50 -g 5 -w3 2"),
    ],
)
def test_the_lines_that_scripts_parse_are_svm_train_s(here, libsvm, shared, name, flags):
    words = *flags.split(), "-e", 1e-6, shared / "data/sets" / name, "model"
    ours, theirs = PARSED.findall(here("train", *words).out), PARSED.findall(libsvm("svm-train", *words))

    assert [re.sub(NUMBER, "", x) for x in ours] == [re.sub(NUMBER, "", x) for x in theirs]
    for own, other in zip(ours, theirs, strict=True):
        if "#iter" not in own:
            found, expected = (np.array(re.findall(NUMBER, x), float) for x in (own, other))
            assert found == pytest.approx(expected, rel=1e-4, abs=1e-4), own


def test_a_regression_with_probabilities_has_the_laplace_note(here, libsvm, heart):
    printed = here("train", "-s", 3, "-b", 1, "-w1", 2, heart, "model")
    ours, theirs = (
        re.search(r"(Prob\. model.*\n.*sigma= )(\S+)", x)
        for x in (printed.out, libsvm("svm-train", "-s", 3, "-b", 1, heart, "theirs"))
    )
    assert (ours[1], float(ours[2])) == (theirs[1], pytest.approx(float(theirs[2]), rel=0.1))
    assert "warning: class weights have no effect on epsilon-svr" in printed.err


@pytest.mark.parametrize("task", [0, 2, 3])
def test_leaving_each_sample_out_prints_what_svm_train_does_and_writes_nothing(here, libsvm, heart, task):
    """No other folds are the same in both programs."""
    Path("data").write_text("".join(heart.read_text().splitlines(keepends=True)[:40]))
    words = "-s", task, "-v", 50, "-e", 1e-7, "data"
    printed, theirs = here("train", *words), libsvm("svm-train", "-q", *words)

    assert re.sub(NUMBER, "", printed.out) == re.sub(NUMBER, "", theirs)
    found, expected = (np.array(re.findall(NUMBER, x), float) for x in (printed.out, theirs))
    assert found == pytest.approx(expected, rel=1e-4)
    assert "Cross" not in printed.err
    assert files() == ["data"]


def test_svm_grid_drives_it_on_two_ranks_and_agrees_with_tune(here, libsvm, heart):
    Path("trainer").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m kubesvm train "$@"\n')
    Path("trainer").chmod(0o755)
    grid = "-log2c", "-5,1,6", "-log2g", "null", "-v", 3
    ours = "-svmtrain", "./trainer", "-gnuplot", "null", "-out", "null", "-q", "--ranks", 2
    c, rate = map(float, libsvm("svm-grid", *grid, *ours, heart).splitlines()[-1].split())
    assert files() == ["trainer"]

    here("tune", *grid, heart, "model")
    cells = table("model.tune.csv")
    [best] = (cell for cell in cells if cell["place"] == "1")
    assert [cell["c"] for cell in cells] == ["0.03125", "2.0"]
    assert (c, rate) == pytest.approx((float(best["c"]), 100 * float(best["accuracy"])), abs=1e-3)


def test_tuning_reaches_the_guide_s_accuracy(here, shared):
    data = shared / "data/sets/svmguide1"
    printed = here("tune", "--scale", "minmax", "--test", f"{data}.t", data).out

    assert float(re.search(r"Accuracy = ([\d.]+)%", printed)[1]) == pytest.approx(96.9, abs=0.2)
    assert files() == ["svmguide1.npz", "svmguide1.npz.tune.csv", "svmguide1.npz.tune.png"]
    [best] = (cell for cell in table("svmguide1.npz.tune.csv") if cell["place"] == "1")
    assert load_model("svmguide1.npz").kernel.gamma == float(best["gamma"])
    assert "Best of 110 settings" in printed


GRIDS = {
    "-c 4,1 -g 0.5": {"c": 2},
    "-c 2": {"gamma": 10},
    "-c 2 -g 1": {"c": 1},
    "-s 1 -t 0": {"nu": 7},
    "--log2g 1,-3,-2": {"c": 11, "gamma": 3},
    "-s 3 -t 1 -c 1,2 -p 0,1 -d 1,2,3 --metric r2": {"c": 2, "epsilon": 2, "degree": 3},
}


@pytest.mark.parametrize(("options", "sizes"), GRIDS.items(), ids=GRIDS)
def test_the_grid_that_options_make(here, options, sizes):
    Path("data").write_text("1 1:1\n-1 1:-1\n1 1:2\n-1 1:-2\n" * 2)
    here("tune", "-v", 2, *options.split(), "data", "m")
    cells = table("m.tune.csv")
    assert {name: len({cell[name] for cell in cells}) for name in list(cells[0])[:-4]} == sizes
    assert Path("m.tune.png").read_bytes().startswith(b"\x89PNG")


def test_a_failure_to_draw_costs_only_the_picture(here, heart, monkeypatch):
    Path("m.tune.png").write_text("of an earlier search")
    monkeypatch.setattr(tune_plot, "draw_search", lambda _: 1 / 0)
    printed = here("tune", "-c", "1,2", heart, "m")
    assert "warning: cannot draw the search" in printed.err
    assert "Wrote m and m.tune.csv\n" in printed.out
    assert files() == ["m", "m.tune.csv"]


def test_tables_in_parts_get_a_model_that_is_named_after_their_folder(here):
    write_iris("iris/0.csv", slice(0, None, 2))
    write_iris("iris/1.csv", slice(1, None, 2))
    options = "--label", "kind", "--ignore", "id", "--group", "farm", "-wb", 2, "--test", "iris/1.csv"
    printed = here("tune", *options, "-c", "1,10", "--multiclass", "rest", "--balanced", "iris/*.csv").out

    model = load_model("iris.npz")
    assert [column.name for column in model.schema.columns] == ["sl", "sw", "pl", "pw"]
    assert model.multiclass == "rest"
    assert float(re.search(r"F1 ([\d.]+)", printed)[1]) > 0.9
    with pytest.raises(Failure, match="is also an input"):
        here("train", "iris", "iris/1.csv")


@pytest.mark.parametrize("train", ["pvc://sets/iris", "pvc://sets/iris/*.csv"])
def test_a_claim_holds_a_folder_or_a_pattern(here, train):
    write_iris("iris/0.csv", slice(75))
    write_iris("iris/1.csv", slice(75, None))
    here("run", manifest(data={"train": train, "label": "kind"}, output="o"), "--volume", "sets=.")
    assert read_json("o/report.json")["rows"] == 150


REFUSALS = {
    "train -c 1,2": "-c/--cost: should be a number, not '1,2'; a list is for kubesvm tune",
    "train -s 1 -n 2": "-n/--nu: should be less than or equal to 1",
    "train -s 3 -p -1": "-p/--epsilon: should be greater than or equal to 0",
    "train -v 1": "-v/--folds: should be greater than or equal to 2",
    "train -v 2 --test data": "no model to score",
    "train -t 4 --scale minmax": "cannot be scaled",
    "train --label y": "has no column 'y'",
    "tune -c 0,1": "-c/--cost: should be greater than 0",
    "tune -c 1,000": "write 1000",
    "tune -t 0 -g 1,2": "gamma can be tuned only where the kernel is",
    "tune --metric mse": "are for regression",
    "tune --log2c 1,5,0": "should be FIRST,LAST,STEP",
    "tune --log2c 1,5,-1": "should be FIRST,LAST,STEP",
    "tune --log2c 1,5,1 -c 2": "leave one of them out",
    "tune --log2c 0,200,1 --log2g 0,200,1": "at most 10,000 cells",
}


@pytest.mark.parametrize(("words", "message"), REFUSALS.items(), ids=REFUSALS)
def test_bad_options_are_named(here, words, message):
    Path("data").write_text("1 1:1\n-1 1:-1\n")
    with pytest.raises((Failure, InputError), match=re.escape(message)):
        here(*words.split(), "data")
    assert files() == ["data"]


def test_a_search_s_files_go_with_its_model_even_with_no_home(kubesvm, here, heart):
    homeless = {"HOME": "/dev/null", "XDG_CONFIG_HOME": "", "XDG_CACHE_HOME": "", "MPLCONFIGDIR": ""}
    assert kubesvm("run", EXAMPLE, "-q", "-o", "o", env=os.environ | homeless).stderr == ""
    tuned = {name: Path("o", name).read_bytes() for name in files("o")}
    assert list(tuned) == ["model.npz", "report.json", "tune.csv", "tune.png"]
    assert read_json("o/report.json")["test"]["f1"] > 0.9

    job = manifest(data={"train": str(heart)}, output="o")
    here("run", job)
    assert {name: Path("o/previous", name).read_bytes() for name in tuned} == tuned
    assert not list(Path("o").glob("tune.*"))
    Path("o/tune.csv").write_text("the user's own")
    here("run", job)
    assert files("o") == [
        "model.npz",
        "previous/model.npz",
        "previous/report.json",
        "report.json",
        "tune.csv",
    ]
    with pytest.raises(Failure, match="is also an input"):
        here("run", manifest(data={"train": "o/tune.csv"}, tune={}, output="o"))


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("svmguide1", "", "feature 2 has a spread of"),
        ("example://breast-cancer", "", "too far apart"),
        ("example://breast-cancer", "-g 1e-6", "times the spread of a typical feature"),
        ("svmguide1", "--scale standard", None),
        ("svmguide1", "-g 1e-4", None),
        ("heart_scale", "-g 100", None),
        ("a1a", "", None),
        ("svmguide3", "", None),
    ],
)
def test_unscaled_features_draw_one_line_of_advice(here, shared, name, options, words):
    printed = here("train", *options.split(), name if "://" in name else shared / "data/sets" / name).out
    assert [words in line for line in printed.splitlines() if "--scale" in line] == [True] * bool(words)
