"""Products of some samples with vectors."""

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.cpu.rowwise import Data, add, dot, fetch
from kubesvm.backends.cpu.team import Work, claim
from kubesvm.jit import uncounted

_RUN, _AHEAD = 256, 4  # rows


@uncounted
def times(work: Work, data: Data, rows: Indices, weights: Vector, out: Vector) -> None:
    while True:
        first = _RUN * claim(work)
        if first >= len(rows):
            return
        last, product = -1, 0.0
        for k in range(first, min(first + _RUN, len(rows))):
            fetch(data, rows[min(k + _AHEAD, len(rows) - 1)])
            if rows[k] != last:
                last, product = rows[k], dot(data, rows[k], weights)
            out[k] = product


@uncounted
def combine(work: Work, data: Data, rows: Indices, factors: Vector, parts: Array) -> None:
    """Add each sample times its factor to one of `parts`. Which, does not depend on the threads."""
    while True:
        part = claim(work)
        if part >= len(parts):
            return
        own = parts[part]
        for k in range(part * len(rows) // len(parts), (part + 1) * len(rows) // len(parts)):
            fetch(data, rows[min(k + _AHEAD, len(rows) - 1)])
            add(data, rows[k], factors[k], own)
