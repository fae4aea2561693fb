"""From a table's coded cells to samples: gaps are filled, and each word becomes a feature."""

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Matrix
from kubesvm.data.schema import Column

UNSEEN = -1
"""The code of a word that training did not meet."""


def width_of(columns: tuple[Column, ...]) -> int:
    return sum(map(_width, columns))


def expand(cells: Array, columns: tuple[Column, ...]) -> Matrix:
    """Return CSR where the columns alone show it to be smaller, so that every reader and batch agrees.

    This takes `cells` over.
    """
    cells = np.ascontiguousarray(cells)
    if any(column.fill is not None for column in columns):
        np.copyto(cells, np.array(list(map(_fill, columns))), where=np.isnan(cells))
    worded = np.array([column.categories is not None for column in columns])
    if not worded.any():
        return cells
    widths = np.array(list(map(_width, columns)))
    kind = np.int32 if max(cells.size, widths.sum()) < 2**31 else np.int64
    indices = np.tile((np.cumsum(widths) - widths).astype(kind), (len(cells), 1))
    for at in np.flatnonzero(worded):
        seen = cells[:, at] != UNSEEN
        indices[:, at] += (cells[:, at] * seen).astype(kind)
        cells[:, at] = seen
    bounds = np.arange(len(cells) + 1, dtype=kind) * len(columns)
    samples = sparse.csr_array((cells.ravel(), indices.ravel(), bounds), (len(cells), int(widths.sum())))
    samples.eliminate_zeros()
    return samples if 12 * len(columns) < 8 * widths.sum() else samples.toarray()


def _width(column: Column) -> int:
    return 1 if column.categories is None else len(column.categories)


def _fill(column: Column) -> float:
    if isinstance(column.fill, str):
        return (column.categories or ()).index(column.fill)
    return column.fill or 0.0
