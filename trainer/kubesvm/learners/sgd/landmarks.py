"""The Nyström map: a row's kernel values with a few landmarks."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Indices, Matrix
from kubesvm.backends.base import PADDING, padded
from kubesvm.backends.cpu.device import CpuDevice
from kubesvm.backends.cpu.memory import aligned
from kubesvm.backends.layout import arrange
from kubesvm.backends.precision import choose_arithmetic
from kubesvm.backends.samples import every_row
from kubesvm.data.ahead import in_order
from kubesvm.learners.prediction import widened
from kubesvm.model.kernel import Kernel
from kubesvm.parallel.communicator import Communicator

_TABLE_CELLS = 1_000_000
_MOST_THREADS = 16  # the one that steps could not keep up with more
_ROW_CELLS = 2**21  # of the rows that are copied for a table


class Landmarks:
    def __init__(self, kernel: Kernel, vectors: Matrix) -> None:
        self.kernel = kernel
        self._arrange(vectors)

    def __len__(self) -> int:
        return len(self._rows)

    def widen(self, width: int) -> None:
        if width > self.vectors.shape[1]:
            self._arrange(widened(self.vectors, width))

    def tables(
        self, samples: Matrix, order: Indices, threads: int, exact: bool = False
    ) -> Iterator[tuple[Array, float]]:
        """For one run of the rows in `order` after another, yield their values less a number, and that.

        A table has a row for each landmark, and lasts until the next is asked for. Meanwhile, other threads
        make those that follow.
        """
        self.widen(samples.shape[1])
        fitting = padded(_ROW_CELLS // (self._rows.samples.frequent + 512) + 1)
        size = min(padded(_TABLE_CELLS // len(self), 256), fitting)
        runs = [order[first : first + size] for first in range(0, len(order), size)]
        threads = min(threads, len(runs), _MOST_THREADS)
        rooms = [aligned(len(self) * (size + PADDING), np.float64) for _ in range(threads + (threads > 1))]
        jobs = zip(runs, cycle(rooms))
        return in_order(lambda job: self._table(samples, *job, exact), jobs, threads, lead=threads)

    def values(self, samples: Matrix, order: Indices, threads: int, exact: bool) -> Array:
        """Return the whole table of some rows, in float64."""
        out, first = np.empty((len(self), len(order))), 0
        for table, offset in self.tables(samples, order, threads, exact):
            np.add(table, np.float64(offset), out=out[:, first : (first := first + table.shape[1])])
        return out

    def arrays(self) -> list[Array]:
        vectors = self.vectors
        if not sparse.issparse(vectors):
            return [vectors]
        return [np.array(vectors.shape), vectors.data, vectors.indices, vectors.indptr]

    @classmethod
    def of(cls, kernel: Kernel, arrays: list[Array]) -> "Landmarks":
        if len(arrays) == 1:
            return cls(kernel, arrays[0])
        shape, features, starts = (arrays[k].astype(np.int64) for k in (0, 2, 3))
        return cls(kernel, sparse.csr_array((arrays[1], features, starts), tuple(shape)))

    def _table(self, samples: Matrix, run: Indices, room: Array, exact: bool) -> tuple[Array, float]:
        own, count = self._rows.samples, len(self)
        rows = every_row(self._layout.arrange(widened(samples[run], self.vectors.shape[1])))
        largest = max(own.norms.max(), rows.samples.norms.max())
        arithmetic = choose_arithmetic(self.kernel, own, largest, exact, own.whole and rows.samples.whole)
        evaluator = CpuDevice(1).evaluator(self.kernel, arithmetic)
        # Rows that are a power of two apart would share a few sets of the processor's cache.
        width = padded(len(run)) | PADDING
        table = room.view(evaluator.dtype)[: count * width].reshape(count, width)
        columns, unused = evaluator.columns(rows), np.zeros(padded(len(run)))
        evaluator.add(self._rows, np.zeros(count), columns, unused, table, np.arange(count))
        return table[:, : len(run)], evaluator.offset

    def _arrange(self, vectors: Matrix) -> None:
        arranged, self._layout = arrange(vectors, self.kernel, Communicator())
        self.vectors, self._rows = vectors, every_row(arranged)
