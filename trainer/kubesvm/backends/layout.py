"""The choice between dense and sparse arithmetic, made from the data and not from how it arrived.

The RBF kernel does not change when every sample is moved alike. Moving the median to the origin keeps
distances from being lost among large norms, and turns a feature's commonest value into a zero.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse

from kubesvm.arrays import Array, Indices, Matrix, Vector
from kubesvm.backends.lattice import Lattice
from kubesvm.backends.samples import WHOLE_NORMS, Dense, Samples, Sparse
from kubesvm.model.kernel import Kernel
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.host import default_cache_bytes
from kubesvm.parallel.route import Route
from kubesvm.parallel.shard import bytes_of

DENSE_FROM = 0.3
"""The share of non-zeros from which dense arithmetic is used. Storage is then at most 2.3 times CSR's."""
LATTICE_FROM = 0.125
"""The same, for values on a lattice that are too large for sparse rows' integers."""
FREQUENT_FROM = 0.04
"""The share of samples that a sparse feature must be in to be stored densely."""
FEW_FEATURES = 1024
"""Up to this many, every sparse feature is stored densely if the budget allows."""
SPARE_BYTES = 96 * 2**20
"""Dense storage of sparse features may take this much more than the CSR matrix does."""
_SURVEY_ROWS = 255
_GROWTH = 3  # times its rows that a rank has address space for


@dataclass(frozen=True)
class DenseLayout:
    centre: Vector
    lattice: Lattice | None

    def arrange(self, matrix: Matrix, may_grow: bool = False) -> Dense:
        if not scipy.sparse.issparse(matrix):
            return Dense.of(matrix, self.centre, self.lattice)
        if not (may_grow and matrix.dtype == np.float64):
            return Dense.of(matrix.toarray(), self.centre, self.lattice)
        count, width = matrix.shape
        room = np.empty((_GROWTH * count, width))
        return replace(Dense.of(matrix.toarray(out=room[:count]), self.centre, self.lattice), room=room)


@dataclass(frozen=True)
class SparseLayout:
    centre: Matrix
    """One sparse row."""
    known: Indices
    """The features that occur, ascending."""
    numbers: Indices
    """The new number of each. All other features share the next number, and so count only in norms."""
    frequent: int

    def arrange(self, matrix: Matrix) -> Samples:
        return self.renumber(_centred(matrix, self.centre))

    def renumber(self, matrix: Matrix) -> Samples:
        other = len(self.known)
        if matrix.shape[1] <= 4 * matrix.nnz:
            table = np.full(matrix.shape[1], other, np.int32)
            table[self.known] = self.numbers
            features = table[matrix.indices]
        else:  # a table as wide as the matrix could dwarf the data
            at = np.searchsorted(self.known, matrix.indices)
            found = np.append(self.known, -1)[at] == matrix.indices
            features = np.where(found, np.append(self.numbers, other)[at], other).astype(np.int32)
        return Sparse.of(matrix.indptr.astype(np.int64), features, matrix.data, other + 1, self.frequent)


def arrange(matrix: Matrix, kernel: Kernel, comm: Communicator) -> tuple[Samples, DenseLayout | SparseLayout]:
    """Return this rank's samples in a layout that all ranks share, and that layout."""
    count, width = matrix.shape
    survey = matrix[np.arange(0, count, max(1, count * comm.size // _SURVEY_ROWS))]
    survey = Route.to_all(comm, survey.shape[0]).carry_matrix(survey)
    if scipy.sparse.issparse(matrix):
        filled, cells = comm.total(np.array([matrix.nnz, float(count) * width]))
    else:
        filled, cells = np.count_nonzero(survey), survey.size
    # Weights are solved for in floats, and so is a small problem. An idle rank adds nothing to the survey.
    coded = kernel.type not in ("linear", "precomputed") and survey.shape[0] * comm.size >= _SURVEY_ROWS
    if filled >= (LATTICE_FROM if coded else DENSE_FROM) * cells:
        full = survey.toarray() if scipy.sparse.issparse(survey) else survey
        centre = _median(full) if kernel.type == "rbf" else np.zeros(width)
        layout = DenseLayout(centre, Lattice.of(full, centre) if coded else None)
        dense = filled >= DENSE_FROM * cells
        if dense or (layout.lattice and not _small_counts(full) and _fits_densely(matrix, comm)):
            samples = layout.arrange(matrix, may_grow=comm.size > 1)
            if not (layout.lattice and comm.total(np.array(not samples.whole))):
                return samples, layout
            if dense:
                return Dense(samples.matrix, centre, samples.norms, samples.room), DenseLayout(centre, None)
            del samples
    return _arrange_sparse(matrix, survey, kernel, comm)


def _fits_densely(matrix: Matrix, comm: Communicator) -> bool:
    """Whether every rank's dense copy and codes take at most half of what its cache leaves free."""
    if not scipy.sparse.issparse(matrix):
        return True
    needed = 9 * float(matrix.shape[0]) * matrix.shape[1]
    return not comm.total(np.array(2 * needed > default_cache_bytes(comm, bytes_of(matrix))))


def _small_counts(survey: Array) -> bool:
    """Whether these would be `Sparse.whole`."""
    return bool((survey == np.rint(survey)).all() and np.square(survey).sum(axis=1).max() < WHOLE_NORMS)


def _arrange_sparse(
    matrix: Matrix, survey: Matrix, kernel: Kernel, comm: Communicator
) -> tuple[Samples, SparseLayout]:
    count, width = matrix.shape
    centre = _sparse_median(survey) if kernel.type == "rbf" else scipy.sparse.csr_array((1, width))
    matrix = _centred(matrix, centre)
    features, own_counts = _feature_counts(matrix)
    known, which = np.unique(comm.concatenate(features), return_inverse=True)
    counts = np.bincount(which, comm.concatenate(own_counts), len(known))
    rows = max(1.0, comm.total(np.array([count]))[0])
    wanted = len(known) if len(known) <= FEW_FEATURES else np.count_nonzero(counts >= FREQUENT_FROM * rows)
    affordable = (12 * counts.sum() + SPARE_BYTES * comm.size) // (4 * rows)
    numbers = np.argsort(np.argsort(-counts, kind="stable"))
    sparse = SparseLayout(centre, known, numbers, int(min(wanted, affordable)))
    return sparse.renumber(matrix), sparse


def _median(survey: Matrix) -> Vector:
    """Each column's lower median, which is a value that occurs in it."""
    middle = (len(survey) - 1) // 2
    return np.array(np.partition(survey, middle, axis=0)[middle], np.float64)


def _sparse_median(survey: Matrix) -> Matrix:
    survey = scipy.sparse.csr_array(survey)
    features, counts = _feature_counts(survey)
    common = features[2 * counts > survey.shape[0]]
    entries = survey.tocoo()
    wanted = np.isin(entries.col, common)
    dense = np.zeros((survey.shape[0], len(common)))
    dense[entries.row[wanted], np.searchsorted(common, entries.col[wanted])] = entries.data[wanted]
    median = scipy.sparse.csr_array((_median(dense), common, [0, len(common)]), (1, survey.shape[1]))
    median.eliminate_zeros()
    return median


def _centred(matrix: Matrix, centre: Matrix) -> Matrix:
    """Return canonical float64 CSR of `matrix − centre`, leaving `matrix` as it is."""
    matrix = scipy.sparse.csr_array(
        matrix if scipy.sparse.issparse(matrix) else _compressed(matrix), dtype=float
    )
    if not (matrix.has_canonical_format and matrix.data.flags.carray):
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix - centre[np.zeros(matrix.shape[0], np.int64)] if centre.nnz else matrix


def _compressed(dense: Matrix) -> Matrix:
    """Convert to CSR in a third of SciPy's time."""
    (count, width), places = dense.shape, np.flatnonzero(dense != 0)
    starts = np.searchsorted(places, width * np.arange(count + 1))
    values = dense.ravel()[places]
    places -= np.repeat(width * np.arange(count), np.diff(starts))
    return scipy.sparse.csr_array((values, places, starts), dense.shape)


def _feature_counts(matrix: Matrix) -> tuple[Indices, Indices]:
    """Return the features that occur, ascending, and the number of rows that hold each."""
    if matrix.shape[1] > 4 * matrix.nnz:
        features, counts = np.unique(matrix.indices, return_counts=True)
        return features.astype(np.int64), counts
    counts = np.bincount(matrix.indices)
    return np.flatnonzero(counts), counts[counts > 0]
