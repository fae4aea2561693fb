"""Blocks of the kernel matrix among some samples, in float64."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from kubesvm.arrays import Array, Indices
from kubesvm.backends.base import Device, padded
from kubesvm.backends.precision import choose_arithmetic
from kubesvm.backends.precomputed import evaluator_of
from kubesvm.backends.samples import Rows
from kubesvm.model.kernel import Kernel

Gram: TypeAlias = Callable[[Indices, Indices], Array]
"""Gives the block at some rows and columns."""


def gram_of(rows: Rows, kernel: Kernel, device: Device) -> Gram:
    largest = rows.samples.norms[rows.index].max(initial=0)
    evaluator = evaluator_of(device, kernel, choose_arithmetic(kernel, rows.samples, largest, exact=True))

    def gram(down: Indices, across: Indices) -> Array:
        if not (len(down) and len(across)):
            return np.empty((len(down), len(across)))
        size = padded(len(across))
        table = evaluator.allocate(len(down) * size).reshape(len(down), size)
        evaluator.tabulate(rows[down], rows[across], table)
        block = evaluator.download(table)[:, : len(across)]
        if evaluator.offset:
            block += evaluator.offset
        return block

    return gram
