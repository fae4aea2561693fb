"""Time whole commands, from the start of a process to its end: warm, and on the first run."""

import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.datasets import open_set
from benchmarks.harness import arguments, best_time

_EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
_SETS = "heart_scale", "a9a", "a9a.t", "ijcnn1"
_GIVE_UP_SECONDS = 60
_ROW = "{:15} {:>7} {:>10} {:>7}  {}"
_FIT = """
from {} import SVC
from sklearn.datasets import load_svmlight_file
X, y = load_svmlight_file("{}")
X.indices, X.indptr = X.indices.astype("int32"), X.indptr.astype("int32")
SVC().fit({}, y)
"""


@dataclass(frozen=True)
class Case:
    ours: list
    peer: list | None = None
    setup: list | None = None
    compiles: bool = True


def kubesvm(line, *more):
    return [sys.executable, "-m", "kubesvm", *line.split(), *more]


def training(options):
    return Case(kubesvm(f"train {options} model"), f"svm-train -m 2000 {options} model".split())


def prediction(data, trained_with):
    words = f"{data} model labels"
    return Case(kubesvm(f"predict {words}"), ["svm-predict", *words.split()], training(trained_with).ours)


def manifest(name, options):
    return Case(kubesvm(f"run {options}", str(_EXAMPLES / name)))


def fit(data, samples):
    """The import, loading the data and one fit."""
    return Case(*([sys.executable, "-c", _FIT.format(x, data, samples)] for x in ("kubesvm", "sklearn.svm")))


CASES = {
    "help": Case(kubesvm("--help"), compiles=False),
    "train-help": Case(kubesvm("train --help"), compiles=False),
    "train-heart": training("heart_scale"),
    "predict-heart": prediction("heart_scale", "heart_scale"),
    "train-adult": training("-c 5 a9a"),
    "predict-adult": prediction("a9a.t", "-c 5 a9a"),
    "train-ijcnn1": training("-c 32 -g 2 ijcnn1"),
    "run-digits-1": manifest("digits.yaml", "--ranks 1"),
    "run-digits-2": manifest("digits.yaml", ""),
    "run-adult-2": manifest("adult.yaml", "--volume datasets=. --volume models=."),
    "fit-heart": fit("heart_scale", "X.toarray()"),
    "fit-adult": fit("a9a", "X"),
}


def run(words, folder, timeout=None, **variables):
    """Python may keep bytecode, as pip does when it installs."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | variables
    subprocess.run(words, cwd=folder, env=environment, capture_output=True, check=True, timeout=timeout)


def first_run(words, folder):
    with tempfile.TemporaryDirectory() as empty:
        return f"{best_time(partial(run, words, folder, NUMBA_CACHE_DIR=empty), runs=1)[0]:.1f}"


def peers_time(words, folder):
    if not shutil.which(words[0]):
        return "absent"
    try:
        return f"{best_time(partial(run, words, folder, _GIVE_UP_SECONDS))[0]:.3f}"
    except subprocess.TimeoutExpired:
        return f">{_GIVE_UP_SECONDS}"


def main(folder):
    names = arguments("benchmarks.commands", __doc__, CASES).cases
    for name in _SETS:
        with open_set(name) as file:
            (folder / name).write_bytes(file.read())
    print(_ROW.format("Case", "Seconds", "First run", "Peer's", "Peer"))
    for name in names:
        case = CASES[name]
        for words in filter(None, (case.setup, case.ours)):
            run(words, folder)
        warm = f"{best_time(partial(run, case.ours, folder), runs=5)[0]:.3f}"
        first, peer = first_run(case.ours, folder) if case.compiles else "", ("", "")
        if case.peer:
            program = "scikit-learn" if case.peer[0] == sys.executable else case.peer[0]
            peer = peers_time(case.peer, folder), program
        print(_ROW.format(name, warm, first, *peer).rstrip(), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
