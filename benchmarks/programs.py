"""The programs that are timed. Each runs in a process of its own, so that its peak memory is its own."""

import pickle
import re
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse

CACHE_MB = 2000
OURS, PEERS = ("kubesvm", "pgpdt"), ("intelex", "libsvm")
_WARM_UP_ROWS, _RUNS, _PATIENCE_SECONDS = 3000, 3, 15
_DENSE_PEER_FEATURES = 1000


@dataclass(frozen=True)
class Result:
    seconds: float
    peak_mb: float
    support: np.ndarray
    coefficients: np.ndarray
    intercept: float


def _estimator(program, C, gamma):
    if program in OURS:
        from kubesvm import SVC
    elif program == "intelex":
        from sklearnex.svm import SVC
    else:
        from sklearn.svm import SVC
    options = {"algorithm": "pgpdt"} if program == "pgpdt" else {}
    return SVC(C=C, gamma=gamma, cache_size=CACHE_MB, **options)


def _layouts(program, X):
    """kubesvm gets the data as it was loaded. A peer is timed on each layout that might suit it."""
    if program in OURS:
        return [X]
    X = X.astype(np.float32) if program == "intelex" else X
    if not scipy.sparse.issparse(X) or X.shape[1] > _DENSE_PEER_FEATURES:
        return [X]
    return [X, X.toarray()]


def _fit(program, C, gamma, X, y):
    model, start = _estimator(program, C, gamma), time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - start, model


def measure(program, data_file, C, gamma):
    """Return the best of three fits, or of fewer where they are slow. Compiled code is warm."""
    X, y = pickle.loads(data_file.read_bytes())
    layouts, step = _layouts(program, X), max(1, len(y) // _WARM_UP_ROWS)
    if program != "intelex":  # it compiles nothing, and does not return from this sample of `web`
        warm_ups = [_fit(program, C, gamma, layout[::step], y[::step])[0] for layout in layouts]
        layouts = [layouts[np.argmin(warm_ups)]]  # LIBSVM takes minutes, so only its better layout is timed
    fits = []
    for layout in layouts:
        own = []
        while len(own) < _RUNS and sum(fit[0] for fit in own) < _PATIENCE_SECONDS:
            own.append(_fit(program, C, gamma, layout, y))
        fits += own
    seconds, model = min(fits, key=lambda fit: fit[0])
    peak_kb = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    coefficients = scipy.sparse.csr_array(model.dual_coef_).toarray().ravel().astype(np.float64)
    return Result(seconds, peak_kb / 1024, model.support_, coefficients, float(model.intercept_[0]))
