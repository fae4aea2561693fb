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
from multiprocessing import get_context
from typing import Any

import numpy as np
import scipy.sparse

from kubesvm.arrays import Matrix
from kubesvm.backends.expansion import expand
from kubesvm.backends.layout import arrange
from kubesvm.backends.pile import joined
from kubesvm.backends.samples import every_row
from kubesvm.data.base import Part
from kubesvm.data.fingerprint import fingerprint
from kubesvm.data.peers import ALONE
from kubesvm.data.records import find_records
from kubesvm.data.schema import Schema
from kubesvm.data.svmlight import read_svmlight
from kubesvm.jit import COMPILED
from kubesvm.learners.svc import svc_dual
from kubesvm.model.kernel import Kernel
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.shard import equal_share
from kubesvm.solver.loop import solve
from kubesvm.solver.selection import mark_best
from kubesvm.solver.settings import Settings
from kubesvm.telemetry.record import Telemetry


def exercise() -> list[list[Any]]:
    """Take every compiled path, and return each compiled function's signatures."""
    data = read_svmlight(io.StringIO("1 1:1\n"), "example")
    for each in data, replace(data, samples=np.ones((1, 1))):
        fingerprint(Part(each, np.arange(1), 1, np.ones(2), Schema()), ALONE)
    find_records(b"1,2\n", ",")
    rng, comm, kernel = np.random.default_rng(0), Communicator(), Kernel("rbf", 0.005)
    dense = rng.normal(size=(900, 300))
    dense[0] = dense[1]
    sparse = scipy.sparse.random_array((900, 3000), density=0.01, format="csr", rng=rng)
    # Small problems are solved in float64, and larger ones in float32.
    layouts: list[Matrix] = [dense, dense.astype(np.float32), sparse, 1e3 * sparse, sparse.ceil()]
    for samples, rows in itertools.product(layouts, (400, 900)):
        dual = svc_dual(rng.random(rows) < 0.5, 1.0, np.ones(rows))
        settings = Settings(algorithm="pgpdt", working_set=64, threads=2, max_rounds=40)
        solution = solve(dual, equal_share(samples[:rows], comm), kernel, settings, comm, Telemetry())
        expand(kernel, solution.vectors, solution.coefficients, 0.0, samples[:rows])
    # Only several ranks copy sparse rows, and only many variables are scanned in parts.
    samples, _ = arrange(sparse, kernel, comm)
    joined(every_row(samples), every_row(samples))
    mark_best(np.zeros((2, 2)), 1, np.empty((2, 2), bool))
    return [dispatcher.signatures for dispatcher in COMPILED]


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
    for dispatcher, own in zip(COMPILED, signatures, strict=True):
        for signature in own:
            dispatcher.compile(signature)


if __name__ == "__main__":
    if sys.argv[1:] == ["--no-run"]:
        compile_without_running()
    elif sys.argv[1:]:
        sys.exit("usage: python -m kubesvm.precompile [--no-run]")
    else:
        exercise()
