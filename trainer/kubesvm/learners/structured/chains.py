"""The built-in structures. A sequence has a class for each of its rows, and multiclass is sequences of one.

Ψ(x, y) adds each row to the block of its class, and counts each pair of neighbouring classes.
"""

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Indices, Matrix, Vector
from kubesvm.backends.cpu.cells import Frame, whole_lanes
from kubesvm.backends.cpu.chains import differences, search
from kubesvm.backends.cpu.memory import aligned
from kubesvm.backends.cpu.planes import Cuts
from kubesvm.backends.cpu.rowwise import Data
from kubesvm.backends.cpu.team import Team
from kubesvm.backends.layout import SparseLayout, arrange
from kubesvm.backends.samples import Dense, Samples
from kubesvm.errors import InputError
from kubesvm.learners.questions import Truth
from kubesvm.learners.structured.planes import Space
from kubesvm.model.kernel import Kernel
from kubesvm.parallel.host import usable_bytes
from kubesvm.solver.stock import Stock

_COPIES = 4  # of the weights: now, at the last push, the best, and the result
_MULTICLASS_UNIT = 0.01  # a tolerance then gives about the objective that it gives in LIBLINEAR


class Chains:
    """An `Oracle`. Each rank searches a run of whole sequences, and rank 0 also holds all the others.

    `firsts` has each sequence's first row, and then the number of rows. `bias` is one more feature.
    """

    def __init__(self, stock: Stock, truth: Truth, firsts: Indices, c: float, bias: float) -> None:
        comm, classes, rows = stock.comm, len(truth.labels), len(truth.targets)
        self._comm, self._bias, self._features = comm, bias, stock.shard.samples.shape[1]
        self.costs = c * np.add.reduceat(truth.weights, firsts[:-1]) / np.diff(firsts)
        self._shares = firsts.searchsorted(np.arange(comm.size + 1) * rows / comm.size)
        self._bounds = firsts[self._shares]
        samples, self._layout = arrange(self._fetch(stock), Kernel("linear"), comm)
        if comm.total(np.array(not np.isfinite(samples.norms).all())):
            raise InputError("the features are so large that their squares overflow; scale them")
        start, end = self._shares[comm.rank : comm.rank + 2].tolist()
        own = firsts[start : end + 1] - firsts[start] if comm.rank else firsts
        data, width = _data_of(samples, bias)
        needed, room = 8 * _COPIES * classes * width, comm.stack(np.array(usable_bytes(comm))).min()
        if needed > room:
            raise InputError(
                f"the weights of {classes:,} classes on {width:,} features need {needed / 2**20:,.0f} MiB, "
                f"but a rank has {room / 2**20:,.0f}; give it more memory, or use fewer features"
            )
        frame = Frame(
            own, classes, whole_lanes(classes**2) if len(firsts) <= rows else 0, classes.bit_length()
        )
        self.space, self.work = Space(data, samples.norms + bias**2, width, frame), float(rows * classes)
        self._truth, self._longest = truth.targets[firsts[start] :].astype(np.int64), self.space.longest
        self._paths = np.zeros(0, np.int64)
        self._lists = np.empty(len(firsts), np.int64), np.empty(4 * rows, np.int64), np.empty(4 * rows)
        self.unit = 1.0 if frame.plain else _MULTICLASS_UNIT

    def search(self, weights: Vector, team: Team) -> Vector:
        comm, (data, _, _, frame) = self._comm, self.space
        counts, rows = np.diff(self._shares), np.diff(self._bounds)
        paths, slacks = np.empty(rows[comm.rank], np.int64), np.empty(counts[comm.rank])
        cycles = 20 * len(paths) * frame.classes
        team.run(cycles, search, data, frame, self._longest, weights, self._truth, paths, slacks)
        self._paths = comm.concatenate(paths, rows)
        return comm.concatenate(slacks, counts)

    def cuts(self) -> Cuts:
        cuts = Cuts(*self._lists, np.empty(len(self.costs)))
        differences(self.space.frame, self._truth, self._paths, *cuts)
        return cuts

    def parts(self, weights: Vector) -> tuple[Matrix, Vector, Array]:
        """Return each class's weights on the features as they were given, its intercept, and transitions."""
        (_, classes, plain, _), width, layout = self.space.frame, self.space.width, self._layout
        table, transitions = weights[plain : plain + classes * width], np.zeros((classes, classes))
        if plain:
            transitions[:] = weights[: classes**2].reshape(classes, classes)
        if not isinstance(layout, SparseLayout):
            table = table.reshape(classes, width)
            return sparse.csr_array(table[:, : self._features]), self._bias * table[:, -1], transitions
        table = table.reshape(width, classes)
        known = sparse.csr_array(table[layout.numbers]).T.tocsr()
        lists = known.data, layout.known[known.indices], known.indptr
        return sparse.csr_array(lists, (classes, self._features)), self._bias * table[-1], transitions

    def _fetch(self, stock: Stock) -> Matrix:
        comm, bounds = self._comm, self._bounds
        if comm.size == 1 and np.array_equal(stock.shard.rows, np.arange(bounds[-1])):
            return stock.shard.samples
        runs = [np.arange(bounds[-1]), *map(np.arange, bounds[1:-1], bounds[2:])]
        return [stock.fetch(run, rank == comm.rank) for rank, run in enumerate(runs)][comm.rank]


def _data_of(samples: Samples, bias: float) -> tuple[Data, int]:
    """Return samples with `bias` as their last feature, and their width. Sparse ones have that to spare."""
    if isinstance(samples, Dense):
        (rows, features), width = samples.matrix.shape, whole_lanes(samples.frequent + bool(bias))
        matrix = aligned(rows * width, np.dtype(float)).reshape(rows, width)
        matrix[:, features:], matrix[:, -1] = 0, bias
        matrix[:, :features] = samples.matrix
        return matrix, width
    starts, columns, values = samples.starts, samples.features, samples.values
    if bias:
        columns, values = (
            np.insert(columns, starts[1:], samples.width - 1),
            np.insert(values, starts[1:], bias),
        )
        starts = starts + np.arange(len(starts))
    return (starts, columns, values), samples.width
