"""Matrix products on threads that sleep while they wait. BLAS's own spin, which is ruinous on busy cores."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np

from kubesvm.arrays import Array
from kubesvm.backends.blas import blas_threads

Multiply: TypeAlias = Callable[[Array, Array], Array]

_WORTH_A_THREAD = 2 * 10**7  # multiplications


@contextmanager
def products_on(threads: int) -> Iterator[Multiply]:
    """Meanwhile, every other product has one thread."""

    def multiply(left: Array, right: Array) -> Array:
        parts = min(threads, right.shape[1], len(left) * right.size // _WORTH_A_THREAD)
        if parts < 2:
            return np.asarray(left @ right)
        return np.hstack(list(pool.map(left.__matmul__, np.array_split(right, parts, axis=1))))

    with blas_threads(1), ThreadPoolExecutor(threads) as pool:
        yield multiply
