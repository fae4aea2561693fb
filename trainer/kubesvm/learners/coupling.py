"""Classes' probabilities from those of their pairs (Wu, Lin and Weng, 2004, their second method)."""

import numpy as np

from kubesvm.arrays import Array, Vector
from kubesvm.jit import compiled, inlined

_LANES, _MOST_VALUES = 64, 2**16


def coupled(chances: Array, classes: int) -> Array:
    """`chances` has a row for each pair, and is contiguous. The result has one for each sample."""
    out = np.empty((chances.shape[1], classes))
    _couple(chances, max(1, min(_LANES, _MOST_VALUES // classes**2, len(out))), out)
    return out


@compiled
def _couple(chances: Array, lanes: int, out: Array) -> None:
    """For each sample, minimise pᵀQp over Σp = 1 by coordinate steps.

    So many `lanes` of samples go in step, which lets the loops be vectorised. One that is done stands still.
    """
    classes = out.shape[1]
    matrix, vectors = np.empty((classes, classes, lanes)), np.empty((2, classes, lanes))
    p, product, scalars = vectors[0], vectors[1], np.empty((4, lanes))
    value, moves, step, shrink = scalars[0], scalars[1], scalars[2], scalars[3]
    for first in range(0, len(out), lanes):
        count = min(lanes, len(out) - first)
        _start(chances, np.uint64(first), count, matrix, p)
        for _ in range(max(100, classes)):
            if not _unsettled(matrix, p, product, value, moves, count):
                break
            for a in range(classes):
                for k in range(count):
                    step[k] = moves[k] * (value[k] - product[a, k]) / matrix[a, a, k]
                    shrink[k] = 1 / (1 + step[k])
                for k in range(count):
                    value[k] += step[k] * (step[k] * matrix[a, a, k] + 2 * product[a, k])
                    value[k] *= shrink[k] * shrink[k]
                for k in range(count):
                    p[a, k] += step[k]
                for b in range(classes):
                    for k in range(count):
                        product[b, k] = (product[b, k] + step[k] * matrix[a, b, k]) * shrink[k]
                        p[b, k] *= shrink[k]
        for k in range(count):
            for a in range(classes):
                out[first + k, a] = p[a, k]


@inlined
def _start(chances: Array, first: np.uint64, count: int, matrix: Array, p: Array) -> None:
    classes = len(p)
    for a in range(classes):
        for k in range(count):
            p[a, k], matrix[a, a, k] = 1 / classes, 0
        for b in range(classes):
            if a != b:
                low, high = min(a, b), max(a, b)
                pair = low * (2 * classes - low - 3) // 2 + high - 1
                for k in range(count):
                    chance = chances[pair, first + np.uint64(k)]
                    matrix[a, b, k] = chance * (chance - 1)
                    matrix[a, a, k] += (1 - chance if a < b else chance) ** 2


@inlined
def _unsettled(matrix: Array, p: Array, product: Array, value: Vector, moves: Vector, count: int) -> bool:
    """Set `product` to Qp, `value` to pᵀQp, and `moves` to 1 where those differ. Say if any do."""
    classes, some = len(p), False
    for k in range(count):
        value[k] = moves[k] = 0
    for a in range(classes):
        for k in range(count):
            product[a, k] = 0
        for b in range(classes):
            for k in range(count):
                product[a, k] += matrix[a, b, k] * p[b, k]
        for k in range(count):
            value[k] += p[a, k] * product[a, k]
    for a in range(classes):
        for k in range(count):
            moves[k] = 1.0 if abs(product[a, k] - value[k]) >= 0.005 / classes else moves[k]
    for k in range(count):
        some |= moves[k] > 0
    return some
