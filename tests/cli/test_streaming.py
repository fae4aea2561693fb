"""The algorithm sgd as a job: from files and pipes, on one rank and on several."""

import gzip
import os
import signal
import threading
import urllib.request
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import confusion_matrix, roc_auc_score
from sklearn.preprocessing import StandardScaler

from kubesvm.data import svmlight
from kubesvm.data.stream import windows
from kubesvm.errors import InputError
from kubesvm.job import descending, flow, pacing
from kubesvm.job.failure import Failure
from kubesvm.job.stopping import WISH
from kubesvm.model.files import load_model
from kubesvm.model.linear import weights_of
from kubesvm.studies.reports import closing_lines, read_report
from kubesvm.studies.run_plot import draw_run
from kubesvm_operator.status import Phase, Progress, State, Status, record
from tests.cli.jobs import errors, free_port, manifest, read_json, read_until
from tests.data.reading import dense

SGD = "--algorithm", "sgd", "-t", "linear"
LINEAR = {"kernel": {"type": "linear"}}


@pytest.fixture(autouse=True)
def _as_if_large(monkeypatch):
    """In this process, a few thousand rows spill, and make many windows and rounds."""
    monkeypatch.setattr(svmlight, "BLOCK", 2000)
    monkeypatch.setattr(windows, "WINDOW_BYTES", 50_000)
    monkeypatch.setattr(flow, "KEPT_BYTES", 20_000)
    monkeypatch.setattr(pacing, "ROUND_ROWS", 1000)


def blobs(name="data", counts=(3000, 3000), seed=0, apart=1.5):
    """Write classes that are sorted by label, each with a feature that is larger in it."""
    y = np.repeat(np.arange(len(counts)), counts)
    X = (np.random.default_rng(seed).normal(size=(len(y), 3)) + apart * np.eye(3)[y]).round(3)
    dump_svmlight_file(X, y, name, zero_based=False)
    return X, y


def job(model=LINEAR, data=None, workers=1, **solver):
    data = {"train": "data"} | (data or {})
    pools = [{"replicas": workers}]
    return manifest(data=data, model=model, solver={"algorithm": "sgd"} | solver, workers=pools, output="o")


def test_a_job_on_sorted_rows_gives_a_model_and_a_report_that_agree(here):
    blobs()
    X, y = blobs("test", (400, 600), seed=1)
    printed = here("run", job(data={"test": "test"}))
    report, model = read_json("o/report.json"), load_model("o/model.npz")
    assert (report["approximate"], report["converged"], report["algorithm"]) == (True, True, "sgd")
    assert report["rowsSeen"] == 6000 * report["epochs"] == 1000 * report["rounds"]
    assert report["history"][-1]["objective"] == report["cost"] < report["history"][0]["objective"]
    values = -(X @ dense(weights_of(model)).T + model.intercepts)[:, 0]
    assert report["test"]["accuracy"] == np.mean((values > 0) == y) > 0.83
    assert report["test"]["confusion"] == confusion_matrix(y, values > 0).tolist()
    assert report["test"]["auc"] == pytest.approx(roc_auc_score(y, values))
    assert "The model is approximate" in printed.out
    now = datetime.now(UTC)
    status = Status(phase=Phase.RUNNING, reason="", message="", conditions=[], start_time=now)
    ended = State(Phase.SUCCEEDED, "Trained", "", report | {"ending": "epochs"})
    assert record(status, ended, now).conditions[-1].reason == "EpochsDone"
    assert Progress.model_validate(report).cost == report["cost"]
    again = read_report("o/report.json")
    assert "\n".join(closing_lines(again)) in printed.out
    assert (
        "Running cost"
        in draw_run(again, "o").axes[0].get_title("left") + draw_run(again, "o").axes[0].get_title()
    )


def test_a_table_with_weights_and_scaling_reaches_the_optimum_of_scikit_learn(here):
    X, y = blobs(counts=(4000, 1000))
    X, weights = X * [1, 1000, 0.01] + [0, 5000, 0], np.random.default_rng(0).integers(1, 4, len(y))
    rows = (f"{a},{b},{c},{w},{['yes', 'no'][k]}\n" for (a, b, c), w, k in zip(X, weights, y, strict=True))
    Path("data.csv").write_text("a,b,c,w,label\n" + "".join(rows))
    options = (
        "--loss",
        "logistic",
        "-b",
        "1",
        "--balanced",
        "-wno",
        "2",
        "--weight-column",
        "w",
        "-c",
        "0.001",
    )
    here("train", *SGD, *options, "--scale", "standard", "--epochs", "30", "data.csv")
    weights = weights * (weights.sum() / 2 / np.bincount(y, weights) * [1, 2])[y]
    peer = LogisticRegression(C=0.001, tol=1e-8).fit(StandardScaler().fit_transform(X), y == 0, weights)
    model = load_model("data.csv.npz")
    assert (model.schema.words, model.labels.tolist()) == (("no", "yes"), [1, 0])
    np.testing.assert_allclose(dense(weights_of(model)), peer.coef_, atol=0.02)
    np.testing.assert_allclose(model.intercepts, peer.intercept_, atol=0.02)


def test_a_regression_with_sorted_targets_comes_near_ridge(here):
    X = np.random.default_rng(0).normal(size=(5000, 3)).round(3)
    X = X[np.argsort(X @ [1, -2, 3])]
    dump_svmlight_file(X, y := X @ [10, -20, 30] + 500, "data", zero_based=False)
    printed = here("train", *SGD, "-s", "3", "--loss", "squared", "--test", "data", "data")
    np.testing.assert_allclose(
        dense(weights_of(load_model("data.npz")))[0], Ridge().fit(X, y).coef_, rtol=0.01
    )
    assert "Mean squared error" in printed.out


def test_a_pipe_gives_the_bytes_that_a_file_gives_though_much_shows_late(here):
    blobs(counts=(2000, 2000, 300))
    text = Path("data").read_text() + "7 0:1 9:1\n"
    Path("data").write_text(text)
    os.mkfifo("pipe.gz")
    writer = threading.Thread(target=Path("pipe.gz").write_bytes, args=[gzip.compress(text.encode())])
    writer.start()
    here("train", "--algorithm", "sgd", "--landmarks", "30", "--threads", "2", "pipe.gz")
    writer.join()
    here("train", "--algorithm", "sgd", "--landmarks", "30", "--threads", "2", "data")
    assert Path("pipe.gz.npz").read_bytes() == Path("data.npz").read_bytes()
    model = load_model("data.npz")
    assert (model.labels.tolist(), model.multiclass) == ([0, 1, 2, 7], "rest")
    assert (model.schema.first_index, model.vectors.shape) == (0, (30, 10))


def test_svm_predict_reads_a_model_of_two_classes(here, libsvm, heart):
    printed = here("train", "--algorithm", "sgd", "--landmarks", "50", "--test", heart, heart, "model")
    assert libsvm("svm-predict", heart, "model", "out") in printed.out
    assert np.mean(np.loadtxt("out") == load_svmlight_file(heart)[1]) > 0.83


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("-v", "3"), "cannot tune or cross-validate"),
        (("-b", "1"), "need the loss logistic"),
        (("-t", "4"), "a kernel with a formula"),
        (("--device", "cuda"), "runs on CPUs"),
        (("-w5", "2"), "the label 5 has a weight, but is not in data"),
        (("three.model",), "cannot hold one class against the rest"),
    ],
)
def test_what_cannot_be_done_is_refused_before_training(here, options, words):
    blobs(counts=(5, 5, 5))
    with pytest.raises((InputError, Failure), match=words):
        here("train", "--algorithm", "sgd", "data", *options)


@pytest.mark.parametrize(
    ("solver", "ending", "rounds"),
    [({"maxRounds": 8}, "round-limit", 8), ({"timeLimitSeconds": 1e-9}, "time-limit", 1)],
)
def test_a_limit_leaves_a_model_that_is_marked_as_not_converged(here, solver, ending, rounds):
    blobs()
    assert f"not converged ({ending})" in here("run", job(**solver)).err
    assert (read_json("o/report.json")["rounds"], load_model("o/model.npz").converged) == (rounds, False)


def test_a_stopped_job_goes_on_as_if_it_had_not_stopped(here, monkeypatch):
    blobs()
    here("run", job(sgd={"epochs": 3}), "-o", "whole")
    progress = descending.Descent.progress

    def stopping(descent):
        monkeypatch.setattr(WISH, "signal", signal.SIGTERM * (descent.place.rounds == 7))
        return progress(descent)

    monkeypatch.setattr(descending.Descent, "progress", stopping)
    with pytest.raises(Failure, match="holds a checkpoint of round 8"):
        here("run", "job.json")
    assert "Resuming at round 8" in here("run", "job.json").err
    whole, resumed = read_json("whole/report.json"), read_json("o/report.json")
    assert (resumed["resumedAtRound"], resumed["rowsSeen"], resumed["ending"]) == (8, 18_000, "epochs")
    assert resumed["cost"] == pytest.approx(whole["cost"], rel=1e-5)
    assert not Path("o/checkpoints").exists()


def test_ranks_serve_their_cost_and_leave_a_checkpoint_for_fewer(command, start, here):
    blobs()
    port, solver = free_port(), {"sgd": {"epochs": 10**6}}
    process = read_until(start(command("run", job(workers=2, **solver)), KUBESVM_METRICS_PORT=port), "round")
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics", timeout=60) as page:
        served = {x.name: x.samples for x in text_string_to_metric_families(page.read().decode())}
    assert 0.2 < served["kubesvm_solver_running_cost"][0].value < 1
    process.send_signal(signal.SIGTERM)
    [error] = errors(process)
    rounds = int(error.split("checkpoint of round ")[1].split(".")[0].replace(",", ""))
    here("run", job(data={"test": "data"}, maxRounds=rounds + 12, **solver))
    report = read_json("o/report.json")
    assert (report["resumedAtRound"], report["rounds"]) == (rounds, rounds + 12)
    assert report["test"]["accuracy"] > 0.84


def test_ranks_share_standard_input_and_name_it_in_a_fault(kubesvm, refusal, tmp_path):
    blobs(counts=(2000, 2000, 2000), apart=3)
    text, scratch = Path("data").read_text(), tmp_path / "scratch"
    scratch.mkdir()
    manifest_name = job({}, {"train": "-", "test": "data"}, workers=2, sgd={"landmarks": 40})
    assert (
        "from stdin"
        in kubesvm("run", manifest_name, input=text, env=os.environ | {"TMPDIR": "scratch"}).stderr
    )
    report = read_json("o/report.json")
    assert report["test"]["accuracy"] > 0.95
    assert [rank["rows"] for rank in report["ranks"]] == pytest.approx([3000, 3000], abs=100)
    assert not [*scratch.glob("kubesvm*")]
    assert refusal("run", manifest_name, input=text + "1 x\n").startswith("error: stdin:6001: expected index")


def test_a_rank_may_hold_no_rows(kubesvm):
    Path("data.csv").write_text("x,y\n1,1\n-1,0\n")
    printed = kubesvm(
        "train", *SGD, "--epochs", "20", "--ranks", "3", "--test", "data.csv", "data.csv"
    ).stdout
    assert "Accuracy = 100% (2/2)" in printed


def test_a_slow_rank_takes_fewer_rows_and_the_epoch_keeps_its_length():
    held = np.array([10**6, 10**6 + 7, 10**6])
    pacer, speeds = pacing.Pacer(held, 100, adaptive=True), np.array([1e5, 1.1e5, 0.25e5])
    taken, seconds = 0, 0
    for step in range(100):
        rows = pacer.quotas(step)
        pacer.note(rows, rows / speeds)
        taken, seconds = taken + rows.sum(), seconds + (rows / speeds).max()
    assert taken == held.sum()
    assert seconds < 1.05 * held.sum() / speeds.sum()
    even = pacing.Pacer(held, 100, adaptive=False)
    even.note(rows, rows / speeds)
    assert sum(map(even.quotas, range(100))).tolist() == held.tolist()
