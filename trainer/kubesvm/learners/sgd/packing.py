"""Several arrays as one vector, for messages and checkpoints."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from kubesvm.arrays import Array, Vector


def flatten(arrays: Iterable[ArrayLike]) -> Vector:
    parts = [part for x in map(np.asarray, arrays) for part in ([x.ndim, *x.shape], x.ravel())]
    return np.concatenate([np.empty(0), *parts], dtype=np.float64)


def unflatten(packed: Vector) -> list[Array]:
    arrays, at = [], 0
    while at < len(packed):
        first = at + 1 + int(packed[at])
        shape = packed[at + 1 : first].astype(np.int64).tolist()
        at = first + math.prod(shape)
        arrays.append(np.array(packed[first:at]).reshape(shape))
    return arrays
