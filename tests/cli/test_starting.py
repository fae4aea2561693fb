"""What a command loads, since that is most of a short run."""

import gc
import os
import time
from importlib.util import find_spec

import numpy as np
import pytest
from sklearn import datasets

import kubesvm as package
from kubesvm.data import examples
from kubesvm.data.peers import ALONE
from kubesvm.job import haste

HEAVY = {"aiohttp", "fsspec", "matplotlib", "mpi4py", "pandas", "prometheus_client", "pyarrow", "rich"}
HEAVY |= {"sklearn", "scipy.special", "scipy.stats", "numpy.f2py.crackfortran", "unittest"}
NUMERIC = {"numba", "numpy", "scipy"}


@pytest.fixture
def imported(kubesvm):
    def run(*arguments):
        log = kubesvm(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        names = {line.rpartition("|")[2].strip() for line in log.splitlines()}
        assert "kubesvm.cli.app" in names
        return names

    return run


def test_help_loads_nothing_heavy(imported):
    assert not imported("--help") & (HEAVY | NUMERIC | {"pydantic", "yaml"})
    assert not imported("train", "--help") & (HEAVY | NUMERIC | {"pydantic", "yaml"})


def test_plain_training_and_prediction_load_only_what_they_use(imported, heart):
    unused = HEAVY | {"kubesvm.job.manifest"}

    assert not imported("train", heart, "model", "--test", heart) & unused
    assert not imported("predict", heart, "model", "labels") & unused


def test_an_example_needs_no_import_of_scikit_learn(imported):
    assert not imported("train", "example://digits", "model.npz") & HEAVY


def test_the_collector_resumes_in_a_long_run(monkeypatch):
    monkeypatch.setattr(haste, "_SECONDS_TO_START", 0.01)
    monkeypatch.setattr(haste.atexit, "register", lambda _: None)
    monkeypatch.setattr(os, "environ", {})

    haste.hasten()
    for _ in range(6000):
        if gc.isenabled():
            break
        time.sleep(0.01)
    gc.unfreeze()

    assert gc.isenabled()


@pytest.mark.parametrize("switch", [gc.disable, gc.enable])
def test_importing_an_estimator_leaves_the_collector_as_it_was(switch):
    switch()
    package.__getattr__("SVC")
    collecting = gc.isenabled()
    gc.enable()

    assert collecting == (switch is gc.enable)


@pytest.mark.parametrize("finder", [find_spec, lambda _: None], ids=["from its file", "from its loader"])
@pytest.mark.parametrize("name", ["digits", "breast-cancer"])
def test_an_example_is_scikit_learns_data(name, finder, monkeypatch):
    monkeypatch.setattr(examples, "find_spec", finder)
    samples, targets = getattr(datasets, f"load_{name.replace('-', '_')}")(return_X_y=True)
    kept = np.arange(len(samples)) % 4 != 3

    data = examples.Example(f"example://{name}", None).read(np.ones(1), ALONE).data

    assert np.array_equal(data.samples, samples[kept])
    assert np.array_equal(data.labels > 0, (targets % 2 == (name == "digits"))[kept])
