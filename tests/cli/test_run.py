import os
import subprocess
from pathlib import Path

import pytest

from tests.cli.jobs import manifest, read_json

DIGITS = Path(__file__).parents[2] / "examples/digits.yaml"


def test_the_example_trains_on_two_ranks_with_nothing_on_the_path(kubesvm):
    result = kubesvm("run", DIGITS, env=os.environ | {"PATH": ""})
    report = read_json("out/digits/report.json")
    assert report["converged"]
    assert report["test"]["accuracy"] > 0.98
    assert [rank["rank"] for rank in report["ranks"]] == [0, 1]
    assert sum(rank["rows"] for rank in report["ranks"]) == 1348
    assert result.stdout.count("peak MiB") == result.stdout.count(" rank 1 ") == 1
    assert result.stderr.count("Read 1,348 samples") == 1
    assert "\x1b" not in result.stderr
    assert kubesvm("predict", "example://digits", "out/digits/model.npz", "labels").stdout in result.stdout


def test_adult_on_two_ranks_scores_as_published(kubesvm, shared):
    job = manifest(
        data={"train": "pvc://sets/a9a.xz", "test": "pvc://sets/a9a.t.xz"},
        model={"c": 5},
        solver={"shares": "equal"},
        workers=[{"name": "a", "nodeSelector": {"zone": "a"}}, {"name": "b", "device": "cpu"}],
        output="pvc://models/adult",
    )
    kubesvm(
        "run", job, "--volume", f"sets={shared}/data/sets", "--volume", "models=.", "--summary", "summary"
    )
    report = read_json("adult/report.json")
    assert report["test"]["accuracy"] == pytest.approx(0.8497, abs=2e-4)
    assert report["kernel"]["gamma"] == 1 / 123
    assert 0 < report["boundedSupportVectors"] < report["supportVectors"]
    assert 0 < report["seconds"]["load"] + report["seconds"]["train"] < report["seconds"]["total"]
    ranks = report.pop("ranks")
    assert [rank["rows"] for rank in ranks] == pytest.approx([16281, 16280], rel=0.05)
    assert all({"seconds", "cacheHits", "cacheMisses"} <= set(rank) for rank in ranks)
    del report["history"], report["functions"], report["test"]["labels"], report["test"]["confusion"]
    assert read_json("summary") == report


@pytest.mark.parametrize("size", [1, 3])
def test_under_mpiexec_it_joins_that_world(kubesvm, heart, size):
    job = manifest(data={"train": str(heart), "test": str(heart)}, workers=[{"replicas": 2}], output="o")
    assert kubesvm("run", job, mpiexec=size).stdout.count("Accuracy = 86.6667% (234/270)") == 1
    report = read_json("o/report.json")
    assert len(report["ranks"]) == size
    assert report["objective"] == pytest.approx(-100.877, abs=2e-3)


def test_more_ranks_than_rows(kubesvm):
    Path("data").write_text("1 1:1\n-1 1:-1\n")
    job = manifest(data={"train": "data", "test": "data", "scale": "standard"})
    assert "(2/2)" in kubesvm("run", job, "--ranks", 3).stdout


def test_a_rerun_gives_the_same_bytes_and_keeps_the_earlier_pair(kubesvm, heart):
    job = manifest(data={"train": str(heart)}, output="ignored")
    kubesvm("run", job, "--output", "o")
    first = {path.name: path.read_bytes() for path in Path("o").iterdir()}
    kubesvm("run", job, "--output", "o")
    assert {path.name: path.read_bytes() for path in Path("o/previous").iterdir()} == first
    assert Path("o/model.npz").read_bytes() == first["model.npz"]
    assert not Path("ignored").exists()


OVERFLOW = {"kernel": {"type": "polynomial", "degree": 400, "gamma": 100}}
BAD_INPUT = {
    "field": ({"data": {"train": "good"}, "modle": {}}, "spec.modle: unknown field"),
    "claim": ({"data": {"train": "pvc://sets/a"}}, "--volume sets=DIR"),
    "output": ({"data": {"train": "absent"}, "output": "good/o"}, "cannot write good/o"),
    "test line": ({"data": {"train": "good", "test": "bad"}}, "bad:2: the value 'nan' of feature 1"),
    "overflow": ({"data": {"train": "good"}, "model": OVERFLOW}, "overflow"),
}


@pytest.mark.parametrize("mpiexec", [None, 2], ids=["own ranks", "under mpiexec"])
@pytest.mark.parametrize(("spec", "message"), BAD_INPUT.values(), ids=BAD_INPUT)
def test_bad_input_on_two_ranks_gets_one_line(refusal, mpiexec, spec, message):
    Path("good").write_text("1 1:1\n-1 1:-2\n")
    Path("bad").write_text("1 1:1\n-1 1:nan\n")
    Path("model.npz").write_text("earlier")
    job = manifest(**{"output": ".", "workers": [{"replicas": 2}]} | spec)
    line = refusal("run", job, "--summary", "summary", mpiexec=mpiexec)
    assert message in line
    assert read_json("summary") == {"error": line.removeprefix("error: ")}
    assert Path("model.npz").read_text() == "earlier"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 1:1\n-1 1:3\n", "b/data differs from what rank 0 read there"),
        (None, "cannot read b/data: no such file"),
    ],
)
def test_rank_0_reports_what_only_another_rank_found(command, content, message):
    for folder, text in ("a", "1 1:1\n-1 1:2\n"), ("b", content):
        Path(folder).mkdir()
        if text:
            Path(folder, "data").write_text(text)
    run = "run", manifest(data={"train": "pvc://sets/data"}), "-q", "--volume"
    words = [*command(*run, "sets=a", mpiexec=1), ":", "-n", "1", *command(*run, "sets=b")]
    result = subprocess.run(words, capture_output=True, text=True, timeout=900)
    assert (result.returncode, result.stdout + result.stderr) == (2, f"error: rank 1: {message}\n")


@pytest.mark.parametrize("file", ["job.json", "data", "out/job/model.npz"])
def test_a_summary_never_takes_the_place_of_the_job_s_own_files(refusal, file):
    Path("out/job").mkdir(parents=True)
    Path(file).write_text("1 1:1\n-1 1:2\n")
    job = manifest(data={"train": "data"})
    before = Path(file).read_text()
    assert "belongs to the job" in refusal("run", job, "--summary", file)
    assert Path(file).read_text() == before
