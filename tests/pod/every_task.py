"""Run each task's commands after `precompile`, in this folder, and print what they compiled beyond it."""

import sys
from typing import get_args

import numpy as np
from sklearn.datasets import dump_svmlight_file

from kubesvm.cli.app import start
from kubesvm.jit import COMPILED
from kubesvm.job.haste import hasten
from kubesvm.model.task import TaskType
from kubesvm.precompile import exercise, name_of

TASKS = {
    "c-svc": ["", "-b 1", "-t 0", "--scale standard", "--algorithm linear", "--algorithm sgd --epochs 1"],
    "nu-svc": ["-n 0.2"],
    "one-class": ["-b 1"],
    "epsilon-svr": ["", "--algorithm linear"],
    "nu-svr": [""],
    "ranking": ["", "-t 0"],
    "transductive": [""],
    "structured": ["", "--structure sequence --group qid"],
    "tree-committee": ["--trees 2"],
}


def write_data(rows):
    """Return the names of dense data in both precisions, and of sparse data."""
    rng, labels, groups = np.random.default_rng(0), np.arange(rows) % 3 - 1.0, np.arange(rows) // 10
    dense = rng.normal(size=(rows, 12)) + labels[:, None]
    words = rng.random((rows, 3000)) * (rng.random((rows, 3000)) < 0.01)
    for name, samples in ("dense", dense), ("words", words):
        dump_svmlight_file(samples, labels, name, zero_based=False, query_id=groups)
    np.savez("single.npz", X=dense.astype(np.float32), y=labels)
    return "dense", "words", "single.npz"


def kubesvm(line):
    sys.argv[1:] = line.split()
    try:
        start()
    except SystemExit as end:
        if end.code:
            raise


def train_and_predict(data, options):
    kubesvm(f"train -q {options} --max-rounds 4 --test {data} {data} model.npz")
    kubesvm(f"predict -q {data} model.npz labels")


def main():
    assert set(TASKS) == set(get_args(TaskType))
    hasten()
    before = exercise()
    for data in write_data(60):
        for task, variants in TASKS.items():
            for options in variants:
                if "qid" not in options or data != "single.npz":
                    train_and_predict(data, f"-s {task} {options}")
        kubesvm(f"train -q -v 2 {data}")
        kubesvm(f"train -q {data} model")
        kubesvm("reduce -q model reduced --count 5")
    for data in write_data(1500):
        train_and_predict(data, "-s epsilon-svr")
        train_and_predict(data, "-s c-svc")
    late = [(x.__name__, x.signatures[len(before.get(name_of(x), ())) :]) for x in COMPILED]
    print("compiled late:", [each for each in late if each[1]])


if __name__ == "__main__":
    main()
