"""The compiled steps of choosing a working set. They only compare and copy, so every CPU gets the same."""

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.jit import compiled, inlined

_FAR_AGE = 2**20


@inlined
def _place_from_top(values: Vector, place: int) -> float:
    """Return the value that would stand at `place` in descending order. It reorders `values`."""
    low, high = 0, len(values) - 1
    while low < high:
        pivot, i, j = values[place], low, high
        while i <= j:
            while values[i] > pivot:
                i += 1
            while values[j] < pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        low, high = (i if j < place else low), (j if place < i else high)
    found: float = values[place]
    return found


@inlined
def _mark_best(scores: Vector, count: int, marks: Array) -> None:
    """Mark the `count` highest. Of equals, the first win."""
    ties = min(count, len(scores))
    cut = _place_from_top(scores.copy(), ties - 1) if ties else np.inf
    for score in scores:
        ties -= score > cut
    for k in range(len(scores)):
        tied = scores[k] == cut and ties > 0
        marks[k] = tied or scores[k] > cut
        ties -= tied


@compiled
def mark_best(scores: Vector, count: int, marks: Array) -> None:
    """Mark the `count` highest of each row."""
    for row in range(len(scores)):
        _mark_best(scores[row], count, marks[row])


@compiled
def fill(
    facts: Vector,
    rank: int,
    offered: Indices,
    ages: Vector,
    whole: tuple[Indices, Indices, Indices],
    real: tuple[Vector, Vector, Vector, Vector],
) -> None:
    """Write a row of `facts`, in the order of a `Table`, for each variable."""
    (ids, column, group), (gradient, beta, lower, upper) = whole, real
    for k in range(len(offered)):
        v, row = offered[k], facts[k]
        row[0], row[1], row[2], row[3], row[4] = (
            rank,
            v,
            ids[column[v]],
            group[v],
            gradient[k],
        )
        row[5], row[6], row[7], row[8] = beta[v], lower[v], upper[v], ages[k]


@compiled
def survey(
    messages: Vector, starts: Indices, ends: Indices, table: Vector, counts: Indices, limits: Vector
) -> int:
    """Transpose each rank's facts into `table`, less empty rows and repeats. Return how many are left.

    Count each rank's, and find each group's `Margins`.
    """
    for group in range(limits.shape[1]):
        limits[0, group], limits[1, group] = np.inf, -np.inf
    size, fields = 0, len(table)
    for rank in range(len(counts)):
        counts[rank], last = 0, -1.0
        for at in range(starts[rank], ends[rank], fields):
            row = messages[at : at + fields]
            if row[1] <= last:
                continue
            for field in range(fields):
                table[field, size] = row[field]
            size, group, last = size + 1, int(row[3]), row[1]
            counts[rank] += 1
            if row[5] < row[7]:
                limits[0, group] = min(limits[0, group], row[4])
            if row[5] > row[6]:
                limits[1, group] = max(limits[1, group], row[4])
    return size


@compiled
def choose_kept(table: tuple[Vector, ...], beta: Vector, count: int, stays: Array, counts: Indices) -> None:
    """Mark `count` that stay, free variables first and then the newest, and count each rank's."""
    ranks, rows, lower, upper, ages = table
    scores = np.empty(len(beta))
    for k in range(len(beta)):
        scores[k] = -(ages[k] + _FAR_AGE * (beta[k] == lower[k] or beta[k] == upper[k]) + rows[k] / 2**32)
    _mark_best(scores, count, stays)
    for k in range(len(beta)):
        counts[int(ranks[k])] += stays[k]
