"""`base.Gradient` on the GPU. The host keeps β, and sees the rest through windows."""

from typing import Any, cast

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.base import Stored, padded
from kubesvm.backends.cuda import gpu, kernels
from kubesvm.backends.variables import Variables, in_play

_LANES_A_PLACE = 8  # so that about 6% of the best variables lose to a better one in their lane


class _Window:
    """An array on the GPU that the host indexes as if it were its own."""

    def __init__(self, array: Stored) -> None:
        self._array = array

    def __getitem__(self, which: Indices | slice) -> Array:
        return gpu.download(self._array[gpu.upload(which)])

    def __setitem__(self, which: Indices | slice, values: Array) -> None:
        self._array[gpu.upload(which)] = gpu.upload(values)


class CudaGradient:
    def __init__(self, variables: Variables) -> None:
        count, self._queues = len(variables.rows), 2 * variables.group_count
        self.sums = gpu.zeros(padded(count), np.float64)
        self.sums[:count] = gpu.upload(variables.sums[:count])
        by_variable = variables.column, variables.linear, variables.freedom[:], variables.group
        self._column, self._linear, self._freedom, self._group = map(gpu.upload, by_variable)
        variables.sums, variables.freedom = (cast(Any, _Window(x)) for x in (self.sums, self._freedom))

    def candidates(self, kept: Indices, count: int, among: slice) -> tuple[Vector, Indices]:
        freedom = self._freedom.copy()
        freedom[gpu.upload(kept)] = 0
        lanes = max(1, min(_LANES_A_PLACE * count | 1, among.stop - among.start))
        out = gpu.empty((2 * self._queues, lanes), np.float64).reshape(2, self._queues, lanes)
        state = self.sums, self._column[among], self._linear[among], freedom[among]
        gpu.launch(kernels.scan, lanes, self._queues, *state, out)
        scores, found = gpu.download(out)
        return scores, found.astype(np.int64) + among.start

    def live(self, rise_below: Vector, fall_above: Vector) -> Indices:
        limits = (gpu.upload(x)[self._group] for x in (rise_below, fall_above))
        return np.flatnonzero(
            gpu.download(in_play(self.sums[self._column] + self._linear, self._freedom, *limits))
        )
