"""Samples in the form that back ends compute on, and selections of them."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from kubesvm.arrays import Array, Indices, Matrix, Vector
from kubesvm.jit import compiled
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.shard import join_rows

DEAR_CYCLES = 5
"""The `entry_cycles` from which reading a kernel value back is cheaper than computing it again."""


@dataclass(frozen=True)
class Dense:
    matrix: Array
    """C-contiguous float32 or float64. Always read-only, so that numba compiles for one kind."""
    centre: Vector
    """Subtracted from each sample as it is read."""
    norms: Vector
    """‖x − centre‖²."""
    whole = False

    @classmethod
    def of(cls, matrix: Array, centre: Vector) -> "Dense":
        view = np.require(
            matrix, np.float32 if matrix.dtype == np.float32 else np.float64, ["C", "A", "E"]
        ).view()
        view.flags.writeable = False
        norms = np.empty(len(view))
        _dense_norms(view, centre, norms)
        return cls(view, centre, norms)

    @property
    def frequent(self) -> int:
        """As in `Sparse`: here, every feature."""
        return len(self.centre)

    @property
    def entry_cycles(self) -> float:
        """Roughly what one kernel value costs a core."""
        return 1 + len(self.centre) / 16

    def with_matrix(self, matrix: Matrix) -> "Dense":
        return Dense.of(matrix, self.centre)


@dataclass(frozen=True)
class Sparse:
    matrix: Matrix
    """CSR of float64, with features numbered from the most frequent. A row's entries are in any order."""
    starts: Indices
    features: Array
    """`matrix.indptr` as int64 and `matrix.indices` as int32, whatever SciPy chose."""
    frequent: int
    """Features below this are worth storing densely."""
    norms: Vector
    whole: bool
    """Every value is a whole number, and no dot product overflows int16: one-hot columns, small counts."""

    @classmethod
    def of(cls, matrix: Matrix, frequent: int) -> "Sparse":
        starts, norms = matrix.indptr.astype(np.int64), np.empty(matrix.shape[0])
        whole = _sparse_norms(starts, matrix.data, norms)
        return cls(matrix, starts, np.asarray(matrix.indices, np.int32), frequent, norms, whole)

    @property
    def entry_cycles(self) -> float:
        return 1 + len(self.features) / max(1, len(self.norms)) / 10

    def lengths(self, index: Indices) -> Indices:
        return self.starts[index + 1] - self.starts[index]

    def with_matrix(self, matrix: Matrix) -> "Sparse":
        return Sparse.of(matrix, self.frequent)


Samples: TypeAlias = Dense | Sparse


@dataclass(frozen=True)
class Rows:
    """Some of `samples`, not yet copied."""

    samples: Samples
    index: Indices

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, which: Array | slice) -> "Rows":
        return Rows(self.samples, self.index[which])

    def join(self, comm: Communicator) -> "Rows":
        """Return every rank's rows, in rank order."""
        if comm.size == 1:
            return self
        return every_row(self.samples.with_matrix(join_rows(self.samples.matrix[self.index], comm)))


def every_row(samples: Samples) -> Rows:
    return Rows(samples, np.arange(len(samples.norms)))


@compiled
def _dense_norms(matrix: Array, centre: Vector, out: Vector) -> None:
    for i in range(0, len(out), 2):  # two rows at a time hide the latency of the additions
        j = min(i + 1, len(out) - 1)
        first = second = 0.0
        for k in range(len(centre)):
            first += (matrix[i, k] - centre[k]) ** 2
            second += (matrix[j, k] - centre[k]) ** 2
        out[i], out[j] = first, second


@compiled
def _sparse_norms(starts: Indices, values: Vector, out: Vector) -> bool:
    """Fill `out`, and return whether the samples are whole."""
    whole = True
    for i in range(len(out)):
        norm = 0.0
        for k in range(starts[i], starts[i + 1]):
            norm += values[k] ** 2
            whole &= values[k] == np.floor(values[k])
        out[i] = norm
        whole &= norm < 2**15
    return whole
