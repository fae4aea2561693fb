from pathlib import Path

import numpy as np
import pytest
from sklearn.svm import LinearSVC

from benchmarks.ranking import explicit_pairs, mq2008, objective
from kubesvm import RankSVM
from kubesvm.job.scoring import Scoring, score
from kubesvm.telemetry.display import Display
from tests.cli.jobs import manifest, read_json


def predict(data, model):
    return score(Scoring(str(data), model, Path("scores")), Display()), np.loadtxt("scores")


@pytest.mark.parametrize("options", ["-t linear", "-t 0 --loss squared-hinge", "-t polynomial -r 1 -c 10"])
def test_example3_is_ranked_in_order(here, shared, options):
    train, test = (shared / "data/sets/svmlight/example3" / name for name in ("train.dat", "test.dat"))
    printed = here("train", "-s", "ranking", *options.split(), "--test", test, train).out
    lines, scores = predict(test, "train.dat.npz")
    assert (np.diff(scores) < 0).all()
    assert lines[0] == "Swapped pairs = 0% (0/6) (ranking)"
    assert "\n".join(lines) in printed
    assert "14 pairs in 3 queries" in printed


def test_mq2008_reaches_the_objective_of_liblinear(shared):
    X, y, qid = mq2008("vali")
    pairs, signs = explicit_pairs(X, y, qid)
    theirs = LinearSVC(fit_intercept=False, tol=1e-7).fit(pairs, signs)
    ours = RankSVM(kernel="linear", loss="squared_hinge").fit(X, y, qid=qid)
    assert objective(ours, pairs, signs) == pytest.approx(objective(theirs, pairs, signs), rel=1e-6)


def test_a_job_on_ranks_marks_a_table_as_predict_does(kubesvm):
    rng = np.random.default_rng(0)
    rows = [f"q{rng.integers(9)},{a},{b},{round(2 * a + rng.random())}" for a, b in rng.random((300, 2))]
    Path("t.csv").write_text("\n".join(["query,a,b,y", *rows]))
    data, model = {"train": "t.csv", "test": "t.csv", "group": "query"}, {"type": "ranking"}
    kubesvm("run", manifest(data=data, model=model, output="o"), mpiexec=2)
    report, (lines, scores) = read_json("o/report.json"), predict("t.csv", "o")
    test = report["test"]
    assert (len(scores), test["queries"], test["pairs"]) == (300, 9, report["pairs"])
    assert 0 < test["swappedShare"] < 0.1
    assert f"({test['swappedPairs']}/{test['pairs']})" in lines[0]
    assert f"NDCG@10 = {test['ndcgAt']['10']:g}" in lines[1]


REFUSALS = {
    "-b 1": "its own algorithms",
    "--algorithm cascade": "its own algorithms",
    "--loss squared-hinge": "ranking with the linear kernel",
    "model.txt": "ending in .npz",
    "-t 0": "no comparable pair",
}


@pytest.mark.parametrize(("options", "message"), REFUSALS.items(), ids=REFUSALS)
def test_refusals(here, options, message):
    Path("data").write_text("1 qid:1 1:1\n2 qid:2 1:2\n")
    with pytest.raises(Exception, match=message):
        here("train", "-s", "ranking", "data", *options.split())
