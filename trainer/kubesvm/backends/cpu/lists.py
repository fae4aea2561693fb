"""Products over the sparse features that columns keep in inverted lists."""

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.cpu.packing import Lists
from kubesvm.backends.cpu.simd import pointer
from kubesvm.backends.cpu.team import Work, claim
from kubesvm.jit import compiled

Source = tuple[Indices, Indices, Array, Vector, Vector]
"""Some sparse samples: their row numbers, and the matrix's starts, features, values and squared norms."""

_CANCELS = 1e4  # γ(‖x‖² + ‖z‖²) from which a distance is not trusted
_VANISHES = 80.0  # γ‖x − z‖² from which it no longer matters


@compiled
def rare_products(work: Work, rows: Lists, columns: Lists, out: Array) -> None:
    """Fill `out[row][column]` with the dot products over rare features."""
    count, size = out.shape
    starts, places, values = pointer(columns.starts), pointer(columns.places), pointer(columns.values)
    while True:
        r = claim(work)
        if r >= count:
            return
        products = pointer(out) + r * size
        for column in range(size):
            products[column] = 0
        for k in range(rows.starts[r], rows.starts[r + 1]):
            feature, value = rows.places[k], rows.values[k]
            for entry in range(starts[feature], starts[feature + 1]):
                products[places[entry]] += value * values[entry]


@compiled
def to_distances(work: Work, rows: Source, columns: Source, width: int, gamma: float, out: Vector) -> None:
    """Turn the dot products in `out[row][column]` into squared distances.

    Where two samples are close together and far from the origin, ‖x‖² + ‖z‖² − 2x·z cancels, so the
    differences are summed one by one.
    """
    row_index, row_starts, row_features, row_values, row_norms = rows
    index, starts, features, values, norms = columns
    spread, last_in = np.zeros(width), np.full(width, -1)  # the row; the last column that had each feature
    while True:
        r = claim(work)
        if r >= len(row_index):
            return
        i = row_index[r]
        for k in range(row_starts[i], row_starts[i + 1]):
            spread[row_features[k]] = row_values[k]
        for c in range(len(index)):
            j = index[c]
            both = row_norms[i] + norms[j]
            distance = max(0.0, both - 2 * out[r, c])
            if gamma * both > _CANCELS and gamma * (distance - 1e-12 * both) < _VANISHES:
                distance = 0.0
                for k in range(starts[j], starts[j + 1]):
                    distance += (values[k] - spread[features[k]]) ** 2
                    last_in[features[k]] = c
                for k in range(row_starts[i], row_starts[i + 1]):
                    distance += 0.0 if last_in[row_features[k]] == c else row_values[k] ** 2
            out[r, c] = distance
        for k in range(row_starts[i], row_starts[i + 1]):
            spread[row_features[k]] = 0.0
