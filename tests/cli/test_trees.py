"""A committee of trees from the command line and a manifest."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file, load_iris

from kubesvm import TreeCommittee
from kubesvm.errors import InputError
from kubesvm.learners.reduction import reduce_model
from kubesvm.model.files import load_model
from kubesvm.model.task import Target

X, Y = load_iris(return_X_y=True)
TRAIN = "train", "-s", "tree-committee"


@pytest.fixture(autouse=True)
def _iris(_in_a_scratch_folder):
    dump_svmlight_file(X, Y, "iris", zero_based=False)


def test_train_and_predict_agree_with_the_estimator(here):
    printed = here(*TRAIN, "--trees", 8, "--max-depth", 2, "-w2", 3, "iris")
    assert re.match(r"Grew 8 trees on 1 rank, in .* s\nTotal leaves = \d+\n", printed.out)
    here("predict", "-b", 1, "iris", "iris.npz", "out")
    expected = TreeCommittee(8, max_depth=2, class_weight={2: 3}).fit(X, Y).predict_proba(X)
    assert np.loadtxt("out", skiprows=1)[:, 1:] == pytest.approx(expected)
    with pytest.raises(InputError, match="no support vectors"):
        reduce_model(load_model("iris.npz"), Target(3))


def test_a_job_reports_its_trees(here):
    spec = {
        "data": {"train": "iris", "test": "iris", "scale": "standard"},
        "model": {"type": "tree-committee", "balanced": True, "trees": {"members": 9}},
        "solver": {"maxRounds": 5},
    }
    job = {"apiVersion": "kubesvm.io/v1alpha1", "kind": "SVMTrainingJob", "metadata": {"name": "j"}}
    Path("job.yaml").write_text(json.dumps(job | {"spec": spec}))
    assert "stopped at the round limit" in here("run", "job.yaml").out
    report = json.loads(Path("out/j/report.json").read_text())
    assert (report["trees"], report["ending"], report["history"][-1]["done"]) == (5, "round-limit", 1)
    assert report["test"]["accuracy"] > 0.95


REFUSED = {
    "iris iris.model": "cannot hold the type tree-committee",
    "--algorithm cascade iris": "has its own algorithm",
    "-t 4 iris": "no kernel values",
    "--device cuda iris": "runs on CPUs",
    "--trees 0 iris": "--trees: should be greater than or equal to 1",
    "-s 0 --trees 5 iris": "are for the type tree-committee",
}


@pytest.mark.parametrize(("words", "message"), REFUSED.items())
def test_what_cannot_be_honoured_is_refused(here, words, message):
    with pytest.raises(Exception, match=message):
        here(*TRAIN, *words.split())
