"""The Nyström map: a row's kernel values with a few landmarks."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Indices, Matrix
from kubesvm.backends.base import Device, padded
from kubesvm.backends.layout import arrange
from kubesvm.backends.precision import choose_arithmetic
from kubesvm.backends.samples import every_row
from kubesvm.learners.prediction import widened
from kubesvm.model.kernel import Kernel
from kubesvm.parallel.communicator import Communicator

_ARRANGED_CELLS = 2**21  # of the rows that are copied at a time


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
        self, samples: Matrix, order: Indices, size: int, device: Device, exact: bool = False
    ) -> Iterator[tuple[Indices, Array, float]]:
        """Yield runs of `size` rows of `order`, each with a table of its values less a number, and that.

        A table has a row for each landmark, and lasts until the next is made.
        """
        self.widen(samples.shape[1])
        own = self._rows.samples
        step = padded(_ARRANGED_CELLS // (own.frequent + 64), size)
        for first in range(0, len(order), step):
            chosen = order[first : first + step]
            rows = every_row(self._layout.arrange(widened(samples[chosen], self.vectors.shape[1])))
            largest = max(own.norms.max(), rows.samples.norms.max())
            arithmetic = choose_arithmetic(self.kernel, own, largest, exact, own.whole and rows.samples.whole)
            evaluator = device.evaluator(self.kernel, arithmetic)
            room = evaluator.allocate(len(self) * padded(min(size, len(chosen))))
            for start in range(0, len(chosen), size):
                some = rows[start : start + size]
                table = room[: len(self) * padded(len(some))].reshape(len(self), -1)
                evaluator.tabulate(self._rows, some, table)
                yield chosen[start : start + size], table[:, : len(some)], evaluator.offset

    def values(self, samples: Matrix, order: Indices, device: Device, exact: bool) -> Array:
        """Return the whole table of some rows, in float64."""
        out, first = np.empty((len(self), len(order))), 0
        for rows, table, offset in self.tables(samples, order, 512, device, exact):
            np.add(table, np.float64(offset), out=out[:, first : first + len(rows)])
            first += len(rows)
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

    def _arrange(self, vectors: Matrix) -> None:
        arranged, self._layout = arrange(vectors, self.kernel, Communicator())
        self.vectors, self._rows = vectors, every_row(arranged)
