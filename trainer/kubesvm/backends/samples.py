"""Samples in the form that back ends compute on, and selections of them."""

from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.lattice import Lattice
from kubesvm.jit import compiled, reordered
from kubesvm.parallel.route import Route

DEAR_CYCLES = 5
"""The `entry_cycles` from which reading a kernel value back is cheaper than computing it again."""
WHOLE_NORMS = 2**15
"""The ‖x‖² below which products of whole sparse samples fit in int16."""


@dataclass(frozen=True)
class Dense:
    matrix: Array
    """C-contiguous float32 or float64. Always read-only, so that numba compiles for one kind."""
    centre: Vector
    """Subtracted from each sample as it is read."""
    norms: Vector
    """‖x − centre‖²."""
    room: Array | None = None
    """Untouched memory that `matrix` is the start of, where more samples can join it without a copy."""
    lattice: Lattice | None = None
    """One that every value lies on."""
    codes: Array = field(default_factory=lambda: np.empty((0, 0), np.int8))
    """Each sample's, if there is a `lattice`."""
    listed = False

    @classmethod
    def of(cls, matrix: Array, centre: Vector, lattice: Lattice | None = None) -> "Dense":
        """The samples need not lie on the `lattice`."""
        view = read_only(
            np.require(matrix, np.float32 if matrix.dtype == np.float32 else np.float64, ["C", "A", "E"])
        )
        norms = np.empty(len(view))
        codes = np.zeros((len(view), len(lattice.centre)) if lattice else (0, 0), np.int8)
        spacing = (lattice.middle, 1 / lattice.step, lattice.slack) if lattice else (0.0, 0.0, 0.0)
        if _dense_norms(view, centre, norms, spacing, codes) and lattice:
            return cls(view, centre, norms, None, lattice, codes)
        return cls(view, centre, norms)

    @property
    def whole(self) -> bool:
        return self.lattice is not None

    @property
    def frequent(self) -> int:
        """As in `Sparse`: here, every feature."""
        return len(self.centre)

    @property
    def entry_cycles(self) -> float:
        """Roughly what one kernel value costs a core."""
        return 1 + len(self.centre) / (48 if self.lattice else 16)

    @property
    def row_bytes(self) -> float:
        return float(self.matrix.itemsize * len(self.centre) + self.codes.shape[1])

    def carry(self, index: Indices, route: Route) -> "Dense":
        """Send some samples, and return those that arrive."""
        if route.sent is None:
            return Dense.of(route.carry(self.matrix[index]), self.centre, self.lattice)
        # A whole shard may be moving. In strips, its sender touches little fresh memory.
        arrived = np.empty((route.received.sum(), self.frequent), self.matrix.dtype)
        step = max(64, -(-self.frequent // 12))
        for first in range(0, self.frequent, step):
            arrived[:, first : first + step] = route.carry(self.matrix[index, first : first + step])
        return Dense.of(arrived, self.centre, self.lattice)


@dataclass(frozen=True)
class Sparse:
    """A CSR matrix, with features numbered from the most frequent. A row's entries are in any order."""

    starts: Indices
    features: Array
    """int32."""
    values: Vector
    width: int
    frequent: int
    """Features below this are worth storing densely."""
    norms: Vector
    whole: bool
    """Every value is a whole number, and no dot product overflows int16: one-hot columns, small counts."""

    @classmethod
    def of(cls, starts: Indices, features: Array, values: Vector, width: int, frequent: int) -> "Sparse":
        norms = np.empty(len(starts) - 1)
        return cls(starts, features, values, width, frequent, norms, _sparse_norms(starts, values, norms))

    @property
    def entry_cycles(self) -> float:
        return 1 + self.row_bytes / 120

    @property
    def row_bytes(self) -> float:
        return 12 * len(self.features) / max(1, len(self.norms))

    @property
    def listed(self) -> bool:
        """Whether some features are too rare to store densely. The last one is in no training sample."""
        return self.width > self.frequent + 1

    def lengths(self, index: Indices) -> Indices:
        return self.starts[index + 1] - self.starts[index]

    def copy_to(self, index: Indices, starts: Indices, features: Array, values: Vector) -> None:
        """Write some samples into another matrix's arrays, from the entry `starts[0]` on."""
        _copy_lists((self.starts, self.features, self.values), index, starts, features, values)

    def lists(self, index: Indices) -> tuple[Indices, Array, Vector]:
        """Return the three arrays of a matrix of some samples."""
        entries = self.lengths(index).sum()
        lists = np.zeros(len(index) + 1, np.int64), np.empty(entries, np.int32), np.empty(entries)
        self.copy_to(index, *lists)
        return lists

    def carry(self, index: Indices, route: Route) -> "Sparse":
        return Sparse.of(*route.carry_lists(*self.lists(index)), self.width, self.frequent)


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

    def carry(self, route: Route) -> "Rows":
        """Send these rows, and return those that arrive."""
        return self if route.comm.size == 1 else every_row(self.samples.carry(self.index, route))


def every_row(samples: Samples) -> Rows:
    return Rows(samples, np.arange(len(samples.norms)))


def read_only(matrix: Array) -> Array:
    view = matrix.view()
    view.flags.writeable = False
    return view


@reordered
def _dense_norms(
    matrix: Array, centre: Vector, out: Vector, spacing: tuple[float, float, float], codes: Array
) -> bool:
    """Fill `out`, and the `codes` if there are any. Return whether those fit. Each row is fetched once."""
    (middle, scale, slack), misfits = spacing, 0
    for i in range(len(out)):
        norm, row = 0.0, matrix[i]
        for k in range(len(centre)):
            norm += (row[k] - centre[k]) ** 2
        out[i] = norm
        if len(codes) and not misfits:
            own = codes[i]
            for k in range(len(centre)):
                place = (row[k] - middle) * scale
                code = min(max(np.rint(place), -128.0), 127.0)
                own[k] = np.int32(code)
                misfits += abs(place - code) > slack
    return misfits == 0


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
        whole &= norm < WHOLE_NORMS
    return whole


@compiled
def _copy_lists(
    source: tuple[Indices, Array, Vector], index: Indices, starts: Indices, features: Array, values: Vector
) -> None:
    at = starts[0]
    for i in range(len(index)):
        for k in range(source[0][index[i]], source[0][index[i] + 1]):
            features[at], values[at] = source[1][k], source[2][k]
            at += 1
        starts[i + 1] = at
