"""Compile every kernel into numba's cache, so that no later run waits: `python -m kubesvm.precompile`.

With `--no-run`, nothing that is compiled is executed, so numba's target may be a CPU better than this one.
The signatures are then learnt from a second process that targets this host.
"""

import io
import itertools
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from importlib import import_module
from multiprocessing import get_context
from typing import Any

import numpy as np
import scipy.sparse

from kubesvm.arrays import Matrix
from kubesvm.backends.cpu.moments import variance_of
from kubesvm.backends.layout import arrange
from kubesvm.backends.pile import joined
from kubesvm.backends.samples import every_row
from kubesvm.data.base import Part
from kubesvm.data.features import expand
from kubesvm.data.fingerprint import fingerprint
from kubesvm.data.peers import ALONE
from kubesvm.data.printing import print_rows
from kubesvm.data.records import find_records
from kubesvm.data.schema import Column, Schema
from kubesvm.data.spans import coded
from kubesvm.data.svmlight import read_svmlight
from kubesvm.jit import COMPILED
from kubesvm.learners.calibration import probabilities
from kubesvm.learners.catalogue import learner_of
from kubesvm.learners.fitting import fit
from kubesvm.learners.prediction import Predictor
from kubesvm.learners.questions import Truth
from kubesvm.learners.ranking import fitting as ranking
from kubesvm.learners.sgd.learner import Learner
from kubesvm.learners.trees import fitting as trees
from kubesvm.learners.trees.plot import root_of
from kubesvm.learners.trees.summed import bud_of, split_together
from kubesvm.learners.verdicts import predictions
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import Task, Trees
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.shard import equal_share
from kubesvm.solver.selection import mark_best
from kubesvm.solver.settings import Settings, Sgd
from kubesvm.solver.workshop import Workshop
from kubesvm.telemetry.record import Telemetry


def exercise() -> dict[tuple[str, str], list[Any]]:
    """Take every compiled path, and return the signatures of each function, by module and name."""
    data = read_svmlight(io.StringIO("1 1:1\n"), "example")
    for each in data, replace(data, samples=np.ones((1, 1))):
        fingerprint(Part(each, np.arange(1), 1, Schema()), ALONE)
    for dtype, count in itertools.product((np.float32, np.float64), (1, 2**21)):
        variance_of(np.zeros(count, dtype), count)
    records = find_records(b"1,2\n", ",")
    coded(records.text, records.bounds[:-1], records.bounds[1:])
    expand(np.zeros((1, 1)), (Column("a", ("b",)),))
    print_rows(np.ones((1, 1)), 6)
    rng, comm, kernel = np.random.default_rng(0), Communicator(), Kernel("rbf", 0.005)
    dense = rng.normal(size=(900, 300))
    dense[0] = dense[1]
    sparse = scipy.sparse.random_array((900, 3000), density=0.01, format="csr", rng=rng)
    # Small problems are solved in float64, and larger ones in float32.
    layouts: list[Matrix] = [dense, dense.astype(np.float32), sparse, 1e3 * sparse, sparse.ceil()]
    steered = Settings(algorithm="pgpdt", working_set=64, threads=2, max_rounds=40)
    for samples, rows in itertools.product(layouts, (400, 900)):
        _train(samples[:rows], 2, Task(), kernel, steered)
    _train(np.sign(dense), 2, Task(), kernel, steered)
    _train(dense, 4, Task(probability=True), kernel, Settings())
    _train(dense[:90], 3, Task(probability=True), kernel, Settings())
    wide = scipy.sparse.csr_array((sparse.data, sparse.indices, sparse.indptr), (900, 10**8))
    for samples, own in itertools.product([*layouts[:2], wide], (Kernel("linear"), kernel)):
        for size in 1, 2:
            _descend(samples[:90], own, Settings(sgd=Sgd(batch_size=size)))
    for samples in dense[:, :20], dense[:, :20].astype(np.float32), sparse[:, :200]:
        _train(100 * samples, 2, Task(), Kernel("linear"), Settings())
    _grow(sparse[:200])
    for samples in dense[:90, :20], sparse[:90]:
        _tag(samples)
    for samples in dense[:9], dense[:9].astype(np.float32), sparse[:9]:
        _rank(samples, Kernel("linear"))
    for own in Kernel("linear"), kernel:
        _rank(dense[:9, :2], own)
    # Only several ranks copy sparse rows, and only many variables are scanned in parts.
    samples, _ = arrange(sparse, kernel, comm)
    joined(every_row(samples), every_row(samples))
    mark_best(np.zeros((2, 2)), 1, np.empty((2, 2), bool))
    return {name_of(dispatcher): dispatcher.signatures for dispatcher in COMPILED}


def name_of(dispatcher: Any) -> tuple[str, str]:
    return dispatcher.py_func.__module__, dispatcher.py_func.__qualname__


def _workshop(samples: Matrix, settings: Settings) -> Workshop:
    comm = Communicator()
    return Workshop(equal_share(samples, comm), samples.shape[0], settings, comm, Telemetry())


def _train(samples: Matrix, classes: int, task: Task, kernel: Kernel, settings: Settings) -> None:
    rows, workshop = samples.shape[0], _workshop(samples, settings)
    truth = Truth(np.arange(float(rows)) % classes, np.ones(rows), np.arange(float(classes)))
    predictor = Predictor(fit(task, kernel, truth, workshop).model)
    for verdict in predictions, *([probabilities] if task.probability else []):
        predictor.apply(verdict, samples)
    predictor.apply(predictions, samples[:1])


def _grow(samples: Matrix) -> None:
    """With the steps that only several ranks take."""
    task, rows, comm = Task("tree-committee", trees=Trees(1)), samples.shape[0], Communicator()
    workshop = _workshop(samples, Settings())
    truth = Truth(np.arange(float(rows)) % 2, np.ones(rows), np.arange(2.0))
    predictor = Predictor(trees.fit(task, Kernel("linear"), truth, workshop).model)
    for own in samples, samples.toarray():
        predictor.apply(predictions, own)
    plot, masses = trees.plot_of(task.trees, truth, workshop)
    split_together(plot, bud_of(b"", 0, root_of(0, False, np.arange(rows), masses), 2, comm), comm)


def _tag(samples: Matrix) -> None:
    rows = np.arange(samples.shape[0])
    truth = Truth(rows % 3.0, np.ones(len(rows)), np.arange(3.0), groups=rows // 5)
    workshop = _workshop(samples, Settings(max_rounds=3))
    task = Task("structured", structure="sequence")
    model = learner_of(task).fit(task, Kernel("linear"), truth, workshop).model
    Predictor(model).of_groups(samples, truth.groups)


def _rank(samples: Matrix, kernel: Kernel) -> None:
    rows, workshop = samples.shape[0], _workshop(samples, Settings())
    ranking.fit(Task("ranking"), kernel, Truth(np.arange(float(rows)), np.ones(rows)), workshop)


def _descend(samples: Matrix, kernel: Kernel, settings: Settings) -> None:
    targets = np.arange(float(samples.shape[0])) % 2
    learner = Learner(Task(), kernel, 1e-4, 2, settings, Telemetry(), samples, targets)
    learner.learn(samples, targets, np.ones(len(targets)))
    learner.model(np.arange(2.0))


def compile_without_running() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        target = dict(os.environ)
        for name in "NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES":
            os.environ.pop(name, None)
        os.environ["NUMBA_CACHE_DIR"] = scratch
        with ProcessPoolExecutor(1, get_context("spawn")) as host:
            signatures = host.submit(exercise).result()
        os.environ.pop("NUMBA_CACHE_DIR")
        os.environ.update(target)
    for module, _ in signatures:  # some are imported only when they are needed
        import_module(module)
    for dispatcher in COMPILED:
        for signature in signatures[name_of(dispatcher)]:
            dispatcher.compile(signature)


if __name__ == "__main__":
    if sys.argv[1:] == ["--no-run"]:
        compile_without_running()
    elif sys.argv[1:]:
        sys.exit("usage: python -m kubesvm.precompile [--no-run]")
    else:
        exercise()
