"""Chunking, the cascade and linear models, from the command line and a manifest."""

from pathlib import Path

import pytest
from sklearn.datasets import dump_svmlight_file

from kubesvm.model.files import load_model
from kubesvm.model.task import Task
from tests.cli.jobs import manifest, read_json
from tests.learners.training import data


def write(task, classes=2):
    dump_svmlight_file(*data(task, 600, classes), "data", zero_based=False)


@pytest.mark.parametrize(("task", "classes"), [("c-svc", 2), ("c-svc", 4), ("epsilon-svr", 2)])
def test_svm_predict_reads_a_model_of_weights(here, libsvm, task, classes):
    write(Task(task), classes)
    here("train", "--algorithm", "linear", "--loss", "squared-hinge", "-s", task, "data", "model")
    here("predict", "data", "model", "ours")
    libsvm("svm-predict", "data", "model", "theirs")
    ours, theirs = (list(map(float, Path(name).read_text().split())) for name in ("ours", "theirs"))
    assert load_model("model").vectors.shape[0] == classes * (classes - 1) // 2
    assert len(set(ours)) >= classes
    assert ours == pytest.approx(theirs, abs=1e-5)


def test_a_linear_job_reports_its_weights(here):
    write(Task(), 3)
    model = {"kernel": {"type": "linear"}, "multiclass": "rest", "probability": True}
    files = {"train": "data", "test": "data", "scale": "standard"}
    here("run", manifest(data=files, model=model, solver={"algorithm": "linear"}, output="o"))
    report = read_json("o/report.json")
    assert (report["algorithm"], report["converged"], report["approximate"]) == ("linear", True, False)
    assert (report["supportVectors"], report["ranks"][0]["kernelEvaluations"]) == (3, 0)
    assert report["test"]["accuracy"] > 0.6


@pytest.mark.parametrize("algorithm", ["chunking", "cascade"])
def test_only_a_single_pass_is_called_approximate(here, algorithm):
    write(Task())
    reports = []
    for solver in (
        {},
        *({"algorithm": algorithm, "chunks": {"size": 100, "singlePass": x}} for x in (False, True)),
    ):
        printed = here("run", manifest(data={"train": "data"}, solver=solver, output="o"))
        reports.append(read_json("o/report.json"))
    direct, exact, single = reports
    assert exact["objective"] == pytest.approx(direct["objective"], rel=1e-5)
    assert (exact["algorithm"], exact["converged"], exact["approximate"]) == (algorithm, True, False)
    assert (single["ending"], single["converged"], single["approximate"]) == ("single-pass", False, True)
    assert "The model is approximate" in printed.err
    assert "warning" not in printed.err


def test_the_flags_reach_the_chunks(here):
    write(Task())
    here(
        "train",
        "--algorithm",
        "cascade",
        "--chunk-size",
        100,
        "--single-pass",
        "--pass-at-most",
        10,
        "data",
        "m",
    )
    assert load_model("m").vectors.shape[0] <= 40


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--algorithm linear -t rbf", "needs the kernel type linear"),
        ("--algorithm linear -s nu-svc", "train c-svc and epsilon-svr"),
        ("--algorithm linear --loss logistic", "logistic and squared need sgd"),
        ("--loss squared-hinge", "needs the algorithm linear or sgd"),
        ("--pass-bounded 2", "--pass-bounded: should be less than or equal to 1"),
        ("--chunk-size 3", "--chunk-size: should be greater than or equal to 10"),
    ],
)
def test_what_a_method_cannot_do_is_refused(refusal, options, cause):
    write(Task())
    assert cause in refusal("train", *options.split(), "data")
