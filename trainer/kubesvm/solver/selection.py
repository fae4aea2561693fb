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
def allot(scores: Vector, rank: int, kept: int, counts: Indices, places: Indices) -> int:
    """Let in the best of `scores`, which is [rank, queue, place], and add each rank's to its `counts`.

    List the places in this `rank`'s offer, which starts with so many `kept`, and return how many there are.
    """
    ranks, queues, count = scores.shape
    line, marks, size = np.empty(ranks * count), np.empty(ranks * count, np.bool_), kept
    for k in range(kept):
        places[k] = k
    for queue in range(queues):
        for k in range(len(line)):
            line[k] = scores[k // count, queue, k % count]
        _mark_best(line, count, marks)
        for k in range(len(line)):
            if marks[k] and line[k] > -np.inf:
                counts[k // count] += 1
                if k // count == rank:
                    places[size], size = kept + queue * count + k % count, size + 1
    return size


@compiled
def fill(
    facts: Vector,
    rank: int,
    places: Indices,
    offered: Indices,
    gradient: Vector,
    ages: Vector,
    ids: Indices,
    column: Indices,
    group: Indices,
    beta: Vector,
    lower: Vector,
    upper: Vector,
) -> None:
    """Write a row of `facts`, in the order of a `Table`, for each of the `places` of an offer."""
    for k in range(len(places)):
        place, row = places[k], facts[k]
        v = offered[place]
        row[0], row[1], row[2], row[3], row[4] = rank, v, ids[column[v]], group[v], gradient[place]
        row[5], row[6], row[7], row[8] = beta[v], lower[v], upper[v], ages[place] if place < len(ages) else 0


@compiled
def survey(facts: Vector, columns: Vector, counts: Indices, limits: Vector) -> int:
    """Transpose `facts`, less repeats of a variable that two queues chose. Return how many are left.

    Count each rank's, and find each group's `Margins`.
    """
    for group in range(limits.shape[1]):
        limits[0, group], limits[1, group] = np.inf, -np.inf
    size = 0
    for rank in range(len(counts)):
        counts[rank] = 0
    for k in range(len(facts)):
        row = facts[k]
        if k and row[0] == facts[k - 1, 0] and row[1] == facts[k - 1, 1]:
            continue
        for field in range(len(row)):
            columns[field, size] = row[field]
        size, group = size + 1, int(row[3])
        counts[int(row[0])] += 1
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
