"""Time kubesvm against what limits it: the arithmetic, a small cache, and ten times the rows."""

import tracemalloc
from functools import partial

import numpy as np

from benchmarks.cases import CASES
from benchmarks.harness import arguments, best_time
from benchmarks.other_cases import generated
from benchmarks.programs import CACHE_MB
from kubesvm import SVC


def _fit(case, X, y, cache_size=CACHE_MB):
    return best_time(partial(SVC(**case.settings, cache_size=cache_size).fit, X, y), runs=5)


def floor():
    """The floor multiplies each support vector by each row, at the speed of a large float32 product."""
    case = CASES["real-dense"]
    X, y, *_ = case.load()
    seconds, model = _fit(case, X, y)
    square = np.random.default_rng(0).random((4096, 4096), np.float32)
    speed = square.size**1.5 / best_time(partial(np.matmul, square, square.copy()), runs=10)[0]
    least = len(model.support_) * X.size / speed
    print(f"real-dense: {seconds:.2f} s, {seconds / least:.2f}x the floor of {least:.2f} s", end=" ")
    print(f"at {2e-9 * speed:.0f} GFLOP/s")


def cache():
    for name in "fashion", "real-dense":
        X, y, *_ = CASES[name].load()
        small, large = (_fit(CASES[name], X, y, size)[0] for size in (100, CACHE_MB))
        print(f"{name}: {small:.2f} s with 100 MB, {small / large:.2f}x the {large:.2f} s with {CACHE_MB} MB")


def rows():
    """Memory is the most that NumPy holds in a fit, without the cache, which has a limit of its own."""
    X, y, *_ = generated(500_000, flip_y=0.01, class_sep=2)
    for count in 5000, 50_000, 500_000:
        seconds, model = best_time(partial(SVC().fit, X[:count], y[:count]))
        tracemalloc.start()
        SVC(cache_size=1).fit(X[:count], y[:count])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        each = 1e9 * seconds / (count * len(model.support_))
        print(
            f"{count:,} rows: {seconds:.3f} s, {each:.2f} ns a support vector and row, {peak / 2**20:.0f} MB"
        )


if __name__ == "__main__":
    for chosen in arguments("benchmarks.limits", __doc__, ["floor", "cache", "rows"]).cases:
        globals()[chosen]()
