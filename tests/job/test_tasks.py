"""Whole jobs of every task, on one rank and on two. Each of the two runs this file."""

import json
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics, svm
from sklearn.datasets import dump_svmlight_file, make_classification

from kubesvm.job.manifest import SVMTrainingJob
from kubesvm.job.plan import REPORT, plan_job
from kubesvm.job.training import train
from kubesvm.parallel.communicator import Communicator
from kubesvm.telemetry.display import Display

X, CLASSES = make_classification(240, 5, n_informative=4, n_redundant=0, n_classes=3, random_state=0)
WORDS, AMOUNTS = np.array(["red", "green", "blue"])[CLASSES], np.sin(X).sum(axis=1)
SIGNS, WEIGHTS = np.where(CLASSES > 0, 1, -1), 1 + np.arange(160) % 3
TRAIN, TEST = slice(160), slice(160, None)
TASKS = {
    "c-svc": ("-s 0", WORDS, svm.SVC),
    "nu-svc": ("-s 1", SIGNS, svm.NuSVC),
    "one-class": ("-s 2", SIGNS, svm.OneClassSVM),
    "epsilon-svr": ("-s 3", AMOUNTS, svm.SVR),
    "nu-svr": ("-s 4", AMOUNTS, svm.NuSVR),
}


def write_table(path, rows, labels, weights):
    lines = (",".join(map(str, [*x, y, w])) for x, y, w in zip(X[rows], labels[rows], weights, strict=True))
    path.write_text("\n".join(["a,b,c,d,e,label,w", *lines]))
    return str(path)


def report_of(spec, comm):
    solver = {"tolerance": 1e-7, "shares": "equal", "threads": 1}
    job = {"apiVersion": "kubesvm.io/v1alpha1", "kind": "SVMTrainingJob", "spec": spec | {"solver": solver}}
    results = train(plan_job(SVMTrainingJob.model_validate(job), {}, None, None, "cpu", 0), comm, Display())
    return results and json.loads(results.files[REPORT])


@pytest.fixture(scope="module")
def reports(tmp_path_factory, shared):
    """For each job, its reports on one rank and on two."""
    folder, gram = tmp_path_factory.mktemp("tasks"), shared / "data/formats/user_files/precomputed_heart"
    specs = {
        task: {
            "data": {
                "train": write_table(folder / f"{task}.csv", TRAIN, labels, WEIGHTS),
                "test": write_table(folder / f"{task}.t.csv", TEST, labels, np.ones(80)),
                "weight": "w",
            },
            "model": {"type": task},
        }
        for task, (_, labels, _) in TASKS.items()
    }
    specs["precomputed"] = {
        "data": {"train": f"{gram}.train", "test": f"{gram}.test"},
        "model": {"kernel": {"type": "precomputed"}},
    }
    specs = {name: spec | {"output": str(folder / "out")} for name, spec in specs.items()}
    (folder / "specs").write_bytes(pickle.dumps(specs))
    mpiexec = Path(sys.executable).with_name("mpiexec")
    command = [mpiexec, "-n", "2", sys.executable, "-m", "mpi4py", "-m", __name__, folder]
    subprocess.run(command, check=True, timeout=600, cwd=Path(__file__).parents[2])
    on_two = json.loads((folder / "0").read_text())
    return {name: (report_of(spec, Communicator()), on_two[name]) for name, spec in specs.items()}


@pytest.fixture
def svm_train(missing, tmp_path):
    """Return each problem's objective."""
    if not shutil.which("svm-train"):
        missing("svm-train is not installed (Debian: libsvm-tools)")

    def run(flags, data):
        words = ["svm-train", "-e", "1e-7", *flags.split(), data, tmp_path / "model"]
        return [float(x) for x in re.findall(r"obj = (\S+),", subprocess.check_output(words, text=True))]

    return run


@pytest.mark.parametrize("task", TASKS)
def test_a_weight_counts_as_so_many_copies_do_in_svm_train(reports, svm_train, tmp_path, task):
    flags, labels, _ = TASKS[task]
    rows = np.repeat(np.arange(160), WEIGHTS)
    labels = CLASSES if labels is WORDS else labels
    dump_svmlight_file(X[rows], labels[rows], str(tmp_path / "copies"), zero_based=False)
    expected = svm_train(flags, tmp_path / "copies")

    for ranks, report in enumerate(reports[task], 1):
        assert (len(report["ranks"]), report["converged"]) == (ranks, True)
        assert [x["objective"] for x in report["functions"]] == pytest.approx(expected, rel=1e-4)


def test_a_precomputed_kernel_in_libsvm_s_layout(reports, svm_train, shared, tmp_path):
    gram = shared / "data/formats/user_files/precomputed_heart"
    expected = svm_train("-t 4", f"{gram}.train")
    words = ["svm-predict", f"{gram}.test", tmp_path / "model", tmp_path / "out"]
    accuracy = subprocess.check_output(words, text=True)
    for report in reports["precomputed"]:
        assert [report["objective"]] == pytest.approx(expected, rel=1e-5)
        assert "({correct}/{rows})".format(**report["test"]) in accuracy


@pytest.mark.parametrize("task", TASKS)
def test_the_evaluation_is_scikit_learn_s(reports, task):
    _, labels, estimator = TASKS[task]
    rows = np.repeat(np.arange(160), WEIGHTS)
    peer = estimator(gamma=0.2, tol=1e-7).fit(X[rows], labels[rows])
    truth, said = labels[TEST], peer.predict(X[TEST])
    if labels is AMOUNTS:
        expected = {
            "mse": metrics.mean_squared_error(truth, said),
            "mae": metrics.mean_absolute_error(truth, said),
            "r2": metrics.r2_score(truth, said),
        }
    else:
        scores, many = peer.decision_function(X[TEST]), labels is WORDS
        shares = metrics.precision_recall_fscore_support(truth, said, average="macro" if many else "binary")
        expected = dict(zip(("precision", "recall", "f1"), shares, strict=False)) | {
            "accuracy": metrics.accuracy_score(truth, said),
            "balancedAccuracy": metrics.balanced_accuracy_score(truth, said),
            "auc": metrics.roc_auc_score(truth[:, None] == peer.classes_ if many else truth, scores),
        }
    for test in (report["test"] for report in reports[task]):
        assert {name: test[name] for name in expected} == pytest.approx(expected, abs=1e-3)
        if labels is not AMOUNTS:
            matrix = metrics.confusion_matrix(truth.astype(str), said.astype(str), labels=test["labels"])
            assert test["confusion"] == matrix.tolist()


if __name__ == "__main__":
    from kubesvm.parallel.mpi import MpiCommunicator

    folder, comm = Path(sys.argv[1]), MpiCommunicator()
    found = {
        name: report_of(spec, comm) for name, spec in pickle.loads((folder / "specs").read_bytes()).items()
    }
    (folder / str(comm.rank)).write_text(json.dumps(found))
