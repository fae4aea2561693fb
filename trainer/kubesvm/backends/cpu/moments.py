"""One pass over the samples, which gives their variance and so shows whether they are finite."""

from functools import partial

import numpy as np

from kubesvm.arrays import Array, Vector
from kubesvm.backends.cpu.team import Team, Work, claim
from kubesvm.jit import compiled
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.host import usable_threads

_CHUNK, _WORTH_THREADS = 2**15, 2**21  # values


def variance_of(values: Array, count: int, threads: int | None = 1) -> float:
    """Return that of so many numbers: float32 or float64 `values`, and zeros for the rest."""
    flat = values.ravel("K") if values.flags.aligned else values.flatten()
    flat.flags.writeable = False  # so that numba compiles for one kind
    # Deviations from one of the numbers keep their digits when the mean is far from zero.
    origin = flat.item(0) if len(flat) == count else 0.0
    if len(flat) < _WORTH_THREADS:
        total, squares = _moments(flat, origin)
    else:
        team, sums = Team(threads or usable_threads(Communicator())), np.empty((-(-len(flat) // _CHUNK), 2))
        try:
            team.run(len(flat), _in_chunks, flat, origin, sums)
        finally:
            team.close()
        total, squares = map(sum, sums.T.tolist())
    mean = total / count
    return max(squares / count - mean * mean, 0.0)


@partial(compiled, fastmath={"reassoc"})
def _moments(values: Array, origin: float) -> tuple[float, float]:
    total = squares = 0.0
    for i in range(len(values)):
        deviation = values[i] - origin
        total, squares = total + deviation, squares + deviation * deviation
    return total, squares


@compiled
def _in_chunks(work: Work, values: Array, origin: float, sums: Vector) -> None:
    while True:
        chunk = claim(work)
        if chunk >= len(sums):
            return
        sums[chunk, 0], sums[chunk, 1] = _moments(values[chunk * _CHUNK : (chunk + 1) * _CHUNK], origin)
