"""The programs that are timed. Each runs in its own process, which can be stopped and has its own peak."""

import itertools
import os
import pickle
import re
import signal
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import numpy as np
import scipy.sparse
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from benchmarks.harness import best_time

CACHE_MB = 2000
OURS, PEERS = ("kubesvm", "avx2", "pgpdt"), ("intelex", "libsvm")
_MODULES = {"intelex": "sklearnex.svm", "libsvm": "sklearn.svm"}
_AVX2 = {
    "NUMBA_CPU_NAME": "x86-64-v3",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
}
_DENSE_PEER_FEATURES, _RUNS, _PATIENCE_SECONDS = 1000, 5, 4
_LATER_SECONDS = 600  # for all that follows the first fit


@dataclass(frozen=True)
class Result:
    seconds: float
    predicting: float
    score: float
    peak_mb: float
    support: np.ndarray
    coefficients: np.ndarray
    chosen: dict


def ways(program, case, X):
    """Return (dense, processes) for each way that a user might run it. kubesvm gets the data as loaded."""
    either = program in PEERS and scipy.sparse.issparse(X) and X.shape[1] <= _DENSE_PEER_FEATURES
    if program == "libsvm":  # it takes minutes, so only its better way is timed
        return [(either and X.nnz > 0.3 * np.prod(X.shape), 2)]
    layouts, searching = (True, False) if either else (False,), case.grid and program in PEERS
    return list(itertools.product(layouts, (2, 1) if searching else (1,)))


def run(program, way, problem_file, seconds):
    """Return a `Result`, or None if the program lacks the task or its first fit takes more than `seconds`."""
    context = get_context("spawn")
    answers, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_measure, args=(program, *way, problem_file, theirs))
    with patch.dict(os.environ, _AVX2 if program == "avx2" else {}):
        process.start()
    theirs.close()
    try:
        if answers.recv() and answers.poll(seconds) and answers.recv() and answers.poll(_LATER_SECONDS):
            return answers.recv()
        return None
    finally:
        os.killpg(process.pid, signal.SIGKILL)  # with a search's workers
        process.join()


def _measure(program, dense, processes, problem_file, answers):
    """Send whether it can begin, then that a fit has ended, and then the result."""
    os.setpgrp()
    (name, settings, grid), (X, y, X_test, y_test) = pickle.loads(problem_file.read_bytes())
    module = import_module(_MODULES.get(program, "kubesvm"))
    if not hasattr(module, name):
        return answers.send(False)
    if program == "intelex":
        X, X_test = X.astype(np.float32), X_test.astype(np.float32)
    if dense:
        X, X_test = X.toarray(), X_test.toarray()
    more = {"algorithm": "pgpdt"} if program == "pgpdt" else {}
    model = getattr(module, name)(**settings, **more, cache_size=CACHE_MB)
    if grid:
        search = module.SVMSearchCV if program in OURS else partial(GridSearchCV, n_jobs=processes)
        model = search(model, grid, cv=StratifiedKFold(5, shuffle=True, random_state=0))
    answers.send(True)
    first, _ = best_time(partial(model.fit, X, y), runs=1)
    answers.send(True)
    seconds = first
    if program in OURS or first < _PATIENCE_SECONDS:  # kubesvm's first fit loads or compiles its kernels
        seconds = min(first, best_time(partial(model.fit, X, y), _RUNS, _PATIENCE_SECONDS)[0])
    peak_kb = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    if program in OURS:
        model.predict(X_test)
    predicting, answer = best_time(partial(model.predict, X_test), _RUNS, _PATIENCE_SECONDS / 2)
    if grid:
        score, chosen, model = model.best_score_, model.best_params_, model.best_estimator_
    else:
        score, chosen = _score(name, answer, y_test), {}
    coefficients = scipy.sparse.csr_array(model.dual_coef_).toarray().astype(np.float64)
    return answers.send(
        Result(seconds, predicting, score, peak_kb / 1024, model.support_, coefficients, chosen)
    )


def _score(name, answer, truth):
    """Accuracy, R², or the share of inliers."""
    if name.endswith("SVR"):
        return 1 - np.mean((answer - truth) ** 2) / truth.var()
    return np.mean(answer == (1 if name == "OneClassSVM" else truth))
