"""Time the GPU beside the CPU path, cuBLAS's floor and LIBSVM, on generated data. Nothing is downloaded."""

import argparse
import time

import numpy as np
from sklearn import svm

from benchmarks.programs import CACHE_MB
from kubesvm import SVC
from kubesvm.backends.cuda import discovery

C = 10
CASES = {"dense": (60_000, 784), "large": (500_000, 784), "tall": (1_000_000, 54)}
_HIDDEN, _NOISE = 8, 0.15
_OBJECTIVE_ROWS = 2000


def generate(rows, features):
    """Return (X, y, γ): a blurred, curved boundary in eight dimensions, seen through many features."""
    rng = np.random.default_rng(0)
    hidden = rng.standard_normal((rows, _HIDDEN), np.float32)
    y = np.where(
        np.sin(2 * hidden[:, 0]) + hidden[:, 1] * hidden[:, 2] + rng.normal(0, _NOISE, rows) > 0, 1, -1
    )
    X = rng.standard_normal((rows, features), np.float32)
    X *= 0.1
    X += hidden @ rng.standard_normal((_HIDDEN, features), np.float32)
    return X, y, 1 / (_HIDDEN * features)


def objective(model, gamma):
    """Compute the dual objective again, in float64 and without kubesvm."""
    vectors, beta = np.asarray(model.support_vectors_, np.float64), model.dual_coef_[0]
    norms, total = (vectors**2).sum(axis=1), 0.0
    for first in range(0, len(beta), _OBJECTIVE_ROWS):
        part = slice(first, first + _OBJECTIVE_ROWS)
        total += (
            beta[part] @ np.exp(gamma * (2 * vectors[part] @ vectors.T - norms[part, None] - norms)) @ beta
        )
    return total / 2 - np.abs(beta).sum()


def cublas_seconds(X, vectors):
    """Return the time of the float32 products alone, between so many vectors and every row."""
    from kubesvm.backends.cuda import gpu

    rows, columns = gpu.upload(X[:1024]), gpu.upload(X[:65_536])
    rows.dot(columns.T)
    gpu.synchronise()
    started = time.perf_counter()
    for _ in range(10):
        rows.dot(columns.T)
    gpu.synchronise()
    return (time.perf_counter() - started) / 10 * vectors / len(rows) * len(X) / len(columns)


def run_case(X, y, gamma, programs):
    """Print a line for each program, and return their objectives."""
    makers = {
        "cuda": lambda: SVC(C=C, gamma=gamma, device="cuda"),
        "cpu": lambda: SVC(C=C, gamma=gamma),
        "libsvm": lambda: svm.SVC(C=C, gamma=gamma, cache_size=CACHE_MB),
    }
    seconds, objectives = {}, {}
    for program in programs:
        makers[program]().fit(X[:3000], y[:3000])  # compile
        started = time.perf_counter()
        model = makers[program]().fit(X, y)
        seconds[program], objectives[program] = time.perf_counter() - started, objective(model, gamma)
        vectors = len(model.support_)
        ratio = f"{seconds[program] / seconds['cuda']:.1f}x the GPU's time"
        if program == "cuda":
            ratio = f"{seconds[program] / cublas_seconds(X, vectors):.1f}x cuBLAS's"
        result = f"{vectors:,} vectors, objective {objectives[program]:.3f}"
        print(f"{program:7} {seconds[program]:8.2f} s, {ratio}; {result}", flush=True)
    return objectives


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}; by default all")
    parser.add_argument(
        "--no-libsvm", action="store_true", help="leave out LIBSVM, which takes minutes on dense"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"no case is called {unknown.pop()}")
    try:
        discovery.count_gpus()
    except discovery.NoGpu as error:
        parser.exit(1, f"{error}\n")
    for name in arguments.cases or CASES:
        print(f"\n{name}: {CASES[name][0]:,} × {CASES[name][1]}")
        peers = ["cpu", *["libsvm"] * (not arguments.no_libsvm)] if name == "dense" else []
        run_case(*generate(*CASES[name]), ["cuda", *peers])


if __name__ == "__main__":
    main()
