"""Transduction, SVMlight's models and the ξα estimates, by the commands."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kubesvm.errors import InputError
from kubesvm.job import life
from kubesvm.job.failure import Failure
from kubesvm.parallel.communicator import Communicator


@pytest.fixture
def say(here, monkeypatch):
    """As `here`, for any command. Return all that it printed."""
    monkeypatch.setattr(life, "live", lambda work, _: work(Communicator()))
    return lambda *arguments: "".join(here(*arguments))


@pytest.fixture
def boxes(shared):
    folder = shared / "data/formats/svmlight_models"
    return folder / "boxes.train", folder / "boxes_linear.model", np.loadtxt(folder / "boxes.predictions")


def accuracy(printed):
    return tuple(map(int, re.search(r"Accuracy = .*\((\d+)/(\d+)\)", printed).groups()))


def report_of(say, spec):
    job = {"apiVersion": "kubesvm.io/v1alpha1", "kind": "SVMTrainingJob", "spec": spec | {"output": "out"}}
    Path("job.yaml").write_text(json.dumps(job))
    return say("run", "job.yaml"), json.loads(Path("out/report.json").read_text())


def test_transduction_gains_eight_points_on_example2(say, libsvm, shared):
    folder = shared / "data/sets/svmlight"
    train, test = folder / "example2/train_transduction.dat", folder / "example1/test.dat"
    alone = accuracy(say("train", "-t", 0, "--test", test, folder / "example2/train_induction.dat"))
    printed = say("train", "-s", "transductive", "-t", 0, "--test", test, train, "model")
    assert accuracy(printed)[0] >= alone[0] + 0.08 * 600
    assert "Labelled 300 of 600 unlabelled rows positive (50.00%)" in printed
    Path("test").write_text(re.sub("#.*\n", "", test.read_text()))
    assert accuracy(libsvm("svm-predict", "test", "model", "theirs")) == accuracy(printed)
    assert accuracy(say("predict", train, "model", "ours")) == (10, 10)
    assert len(np.loadtxt("ours")) == 610


def test_a_table_of_words_marks_rows_as_unlabelled(say):
    sides = np.arange(60) % 3 == 0
    labels = np.where(np.arange(60) < 6, np.where(sides, "yes", "no"), "unlabelled")
    places = 4 * sides + np.random.default_rng(0).random(60)
    Path("t.csv").write_text(
        "\n".join(["x,label", *(f"{x},{y}" for x, y in zip(places, labels, strict=True))])
    )
    spec = {"data": {"train": "t.csv", "test": "t.csv"}, "model": {"type": "transductive"}}
    printed, report = report_of(say, spec | {"reduce": {"maxLoss": 1}})
    assert "warning" not in printed
    assert [report["transduction"][x] for x in ("unlabelled", "positives", "positiveShare")] == [
        54,
        18,
        1 / 3,
    ]
    assert (report["type"], report["test"]["rows"], report["test"]["labels"]) == (
        "transductive",
        6,
        ["no", "yes"],
    )
    assert accuracy(say("predict", "t.csv", "out", "said")) == (6, 6)
    assert Path("said").read_text().split() == np.where(sides, "yes", "no").tolist()


SLIPS = {
    "labels of 0 and 1": ("1 0 0", [], r"only one class \(1\).*label 0 marks an unlabelled row"),
    "no label": ("0 0", [], "no labelled row"),
    "three classes": ("1 2 3 0", [], r"3 classes \(1, 2, 3\), and transduction takes two"),
    "probabilities": ("1 -1 0", ["-b", 1], "gives no probabilities"),
    "a percentage": ("1 -1 0", ["--positive-share", 30], "--positive-share: "),
    "another task": ("1 -1 0", ["-s", 0, "--positive-share", 0.3], "is for the type transductive"),
}


@pytest.mark.parametrize(("labels", "options", "message"), SLIPS.values(), ids=SLIPS)
def test_a_slip_is_named(say, labels, options, message):
    Path("data").write_text("".join(f"{label} 1:{at}\n" for at, label in enumerate(labels.split())))
    with pytest.raises((InputError, Failure), match=message):
        say("train", "-s", "transductive", *options, "data")


@pytest.mark.parametrize("mark", ["", "0"])
def test_a_table_that_marks_rows_otherwise_is_told_how_to(say, mark):
    Path("t.csv").write_text("x,label\n1,yes\n2,no\n" + f"3,{mark}\n" * 3)
    with pytest.raises(Failure, match="with 'unlabelled' if they are words"):
        say("train", "-s", "transductive", "t.csv")


def test_nothing_to_guess_and_nothing_to_score_are_warnings(say):
    Path("data").write_text("1 1:1\n-1 1:2\n")
    Path("test").write_text("0 1:1\n")
    printed = say("train", "-s", "transductive", "--test", "test", "data")
    assert "this is an ordinary c-svc" in printed
    assert "the model is not scored" in printed


def test_an_svmlight_model_gives_its_recorded_values(say, boxes):
    data, model, recorded = boxes
    right = (np.sign(recorded) == np.loadtxt(data, usecols=0)).sum()
    assert accuracy(say("predict", data, model, "values")) == (right, 200)
    assert_allclose(np.loadtxt("values"), recorded, atol=1e-6)
    assert accuracy(say("predict", "--type", "c-svc", data, model, "labels")) == (right, 200)
    assert_array_equal(np.loadtxt("labels"), np.sign(recorded))
    assert "Mean squared error" in say("predict", "--type", "epsilon-svr", data, model, "values")


@pytest.mark.parametrize(
    ("labels", "score"), [("1 0 -1", "(1/2)"), ("1 0.5", "Mean squared error"), ("0 0", None), ("1 0", None)]
)
def test_the_labels_choose_the_score_of_an_svmlight_model(say, boxes, labels, score):
    Path("data").write_text("".join(f"{label} 1:0.1\n" for label in labels.split()))
    printed = say("predict", "data", boxes[1], "values")
    assert score in printed if score else " = " not in printed


def test_a_ranker_is_scored_once_it_is_named(say, shared):
    data = shared / "data/sets/svmlight/example3/train.dat"
    model = shared / "data/formats/svmlight_models/svm_rank.model"
    assert "Mean squared error" not in say("predict", data, model, "values")
    assert "NDCG" in say("predict", "--type", "ranking", data, model, "scores")
    assert_array_equal(np.loadtxt("scores"), np.loadtxt("values"))
    assert np.loadtxt("scores")[0] == pytest.approx(1.3032618 + 2.9626346)


def test_a_reduced_svmlight_model_is_one_for_libsvm(say, libsvm, boxes):
    data, model, recorded = boxes
    with pytest.raises(InputError, match="give --type"):
        say("reduce", "--max-loss", 1, model, "small")
    for options, expected in ([], recorded), (["--type", "c-svc"], np.sign(recorded)):
        say("reduce", "--count", 1, *options, model, "small")
        libsvm("svm-predict", data, "small", "said")
        assert_allclose(np.loadtxt("said"), expected, atol=1e-5)
    with pytest.raises(InputError, match="of the type c-svc, not ranking"):
        say("predict", "--type", "ranking", data, "small", "said")


def test_the_estimates_are_reported(say, heart):
    printed, report = report_of(say, {"data": {"train": str(heart)}})
    assert report["xiAlpha"] == report["functions"][0]["xiAlpha"]
    assert 0.17 < report["xiAlpha"]["error"] < 0.5  # svm-train -v 270 misses 18%
    assert f"Leave-one-out estimates (xi-alpha): error {report['xiAlpha']['error']:.2%}, precision" in printed
