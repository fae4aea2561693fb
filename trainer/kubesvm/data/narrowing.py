"""Some of a sparse matrix's columns, in memory that follows its entries and not its width."""

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Indices, Matrix

_SPARE = 16  # places in a table of columns for each entry, up to which it is quicker than searching


def distinct(columns: Array) -> tuple[Indices, Indices]:
    """Return the different columns in order, and the place of each given one among them."""
    if columns.max(initial=0) > _SPARE * len(columns):
        return np.unique(columns.astype(np.int64), return_inverse=True)
    used = np.bincount(columns) > 0
    return np.flatnonzero(used), (used.cumsum() - 1).take(columns)


def narrowed(samples: Matrix, columns: Indices) -> Matrix:
    """`columns` ascend, and may lie beyond the samples' width."""
    rows, width = samples.shape
    if width <= _SPARE * samples.nnz:
        kept = samples[:, columns[columns < width]]
        return sparse.csr_array((kept.data, kept.indices, kept.indptr), (rows, len(columns)))
    places = columns.searchsorted(samples.indices)
    kept = np.append(columns, -1)[places] == samples.indices
    starts = np.append(0, kept.cumsum())[samples.indptr]
    return sparse.csr_array((samples.data[kept], places[kept], starts), (rows, len(columns)))
