"""Some of a sparse matrix's columns, in memory that follows its entries and not its width."""

import numpy as np
from scipy import sparse

from kubesvm.arrays import Indices, Matrix


def narrowed(samples: Matrix, columns: Indices) -> Matrix:
    """`columns` ascend, and may lie beyond the samples' width."""
    places = columns.searchsorted(samples.indices)
    kept = np.append(columns, -1)[places] == samples.indices
    starts = np.append(0, kept.cumsum())[samples.indptr]
    return sparse.csr_array((samples.data[kept], places[kept], starts), (samples.shape[0], len(columns)))
