"""From a table's coded cells to samples: gaps are filled, and each word becomes a feature."""

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Matrix
from kubesvm.data.schema import Column
from kubesvm.jit import uncounted

UNSEEN = -1
"""The code of a word that training did not meet."""


def width_of(columns: tuple[Column, ...]) -> int:
    return sum(map(_width, columns))


def expand(cells: Array, columns: tuple[Column, ...]) -> Matrix:
    """Return CSR where the columns alone show it to be smaller, so that every reader and batch agrees.

    This takes `cells` over.
    """
    cells = np.ascontiguousarray(cells, np.float64)
    if any(column.fill is not None for column in columns):
        np.copyto(cells, np.array(list(map(_fill, columns))), where=np.isnan(cells))
    worded = np.array([column.categories is not None for column in columns])
    if not worded.any():
        return cells
    widths = np.array(list(map(_width, columns)))
    samples = _sparse(cells, worded, widths)
    return samples if 12 * len(columns) < 8 * widths.sum() else samples.toarray()


def compressed(samples: Matrix) -> Matrix:
    """As `csr_array`, which is slow for a dense array."""
    if sparse.issparse(samples):
        return sparse.csr_array(samples)
    width = samples.shape[1]
    return _sparse(np.array(samples, np.float64, order="C"), np.zeros(width, bool), np.ones(width, np.int64))


def _sparse(cells: Array, worded: Array, widths: Array) -> Matrix:
    values = cells.ravel()
    indices, bounds = np.empty(cells.size, np.int32), np.zeros(len(cells) + 1, np.int64)
    count = _spread(values, worded, np.cumsum(widths) - widths, indices, bounds)
    parts = values[:count], indices[:count], bounds.astype(np.int32 if count < 2**31 else np.int64)
    return sparse.csr_array(parts, (len(cells), int(widths.sum())))


@uncounted
def _spread(values: Array, worded: Array, firsts: Array, indices: Array, bounds: Array) -> int:
    """Turn the cells into CSR's values, in place. `firsts` holds each column's first feature."""
    count = 0
    for row in range(len(bounds) - 1):
        for column in range(len(worded)):
            value, index = values[row * len(worded) + column], firsts[column]
            if worded[column]:
                value, index = 1.0 * (value != UNSEEN), index + int(value)
            values[count], indices[count] = value, index
            count += value != 0
        bounds[row + 1] = count
    return count


def _width(column: Column) -> int:
    return 1 if column.categories is None else len(column.categories)


def _fill(column: Column) -> float:
    if isinstance(column.fill, str):
        return (column.categories or ()).index(column.fill)
    return column.fill or 0.0
