"""Sums over a query's pairs that never list them.

A pair's shortfall is u = 1 − (upper row's score − lower row's). It is *inside* if 0 < u < width, and *beyond*
if u is more. As the rows are taken by falling score, those of either kind form a sliding range, and a Fenwick
tree over the labels sums the ones that are lower. Turning scores and labels over then gives the higher ones.
"""

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.cpu.simd import pointer
from kubesvm.jit import compiled, inlined

SHORT = 128
"""The most rows of a query that `sort_short` sorts."""


@compiled
def sort_short(starts: Indices, scores: Vector, order: Indices) -> None:
    """Sort by insertion, since the last order is nearly right."""
    places, values = pointer(order), pointer(scores)
    for query in range(len(starts) - 1):
        first, end = starts[query], starts[query + 1]
        for k in range(first + 1, end if end - first <= SHORT else 0):
            row, at = places[k], k
            while at > first and values[places[at - 1]] > values[row]:
                places[at], at = places[at - 1], at - 1
            places[at] = row


@inlined
def _walk(first: int, end: int, height: int, side: int) -> tuple[int, int, int, int]:
    """Return the first place, the step, the place after the last, and what a turned label is taken from."""
    return (first, 1, end, height - 1) if side else (end - 1, -1, first - 1, 0)


@compiled
def survey(
    starts: Indices,
    heights: Indices,
    order: Indices,
    scores: Vector,
    levels: Indices,
    weights: Vector,
    width: float,
    out: Array,
    room: Vector,
) -> tuple[float, float]:
    """Return the sum of u over the pairs inside, and the weight of those beyond.

    Add to each row's column of `out` the weight of its pairs inside, their sum of ±u, and the ± weight of
    those beyond. The sign is + where it is the upper row. `order` sorts each query by score, and `room` has
    three values for each level.
    """
    tree, row_at = pointer(room), pointer(order)
    score, level, weight = pointer(scores), pointer(levels), pointer(weights)
    degrees, pulls, pushes = pointer(out), pointer(out) + len(order), pointer(out) + 2 * len(order)
    shortfall = beyond = 0.0
    for query in range(len(heights)):
        height, middle = heights[query], score[row_at[(starts[query] + starts[query + 1]) // 2]]
        for side in range(2):
            first, step, end, top = _walk(starts[query], starts[query + 1], height, side)
            sign, entering, leaving = -float(step), first, first
            for node in range(3 * height):
                tree[node] = 0.0
            for at in range(first, end, step):
                i = row_at[at]
                own = top - step * level[i]
                if own == 0:
                    continue
                while leaving != end and 1 - sign * (score[i] - score[row_at[leaving]]) >= width:
                    j, was = row_at[leaving], leaving != entering
                    node = top - step * level[j] + 1
                    while node < height:
                        tree[3 * node] -= was * weight[j]
                        tree[3 * node + 1] -= was * weight[j] * (score[j] - middle)
                        tree[3 * node + 2] += weight[j]
                        node += node & -node
                    entering += step * (leaving == entering)
                    leaving += step
                while entering != end and 1 - sign * (score[i] - score[row_at[entering]]) > 0:
                    j = row_at[entering]
                    node = top - step * level[j] + 1
                    while node < height:
                        tree[3 * node] += weight[j]
                        tree[3 * node + 1] += weight[j] * (score[j] - middle)
                        node += node & -node
                    entering += step
                count = total = past = 0.0
                while own:
                    count, total = count + tree[3 * own], total + tree[3 * own + 1]
                    past, own = past + tree[3 * own + 2], own & (own - 1)
                pushes[i] += sign * weight[i] * past
                beyond += (1 - side) * weight[i] * past
                if count > 0 and entering != leaving:
                    short = weight[i] * (count - sign * (count * (score[i] - middle) - total))
                    degrees[i] += weight[i] * count
                    pulls[i] += sign * short
                    shortfall += (1 - side) * short
    return shortfall, beyond


@compiled
def subtract_partners(
    starts: Indices,
    heights: Indices,
    scores: Vector,
    levels: Indices,
    weights: Vector,
    width: float,
    sides: int,
    values: Array,
    out: Array,
    room: Vector,
) -> None:
    """For each pair inside, take its weight times the lower row of `values` from the upper row of `out`.

    With two `sides`, do the reverse too. Here the rows themselves stand in order of score.
    `room` has a row of `values` for each level.
    """
    size = values.shape[1]
    tree, score, level, weight = pointer(room), pointer(scores), pointer(levels), pointer(weights)
    for query in range(len(heights)):
        height = heights[query]
        for side in range(sides):
            first, step, end, top = _walk(starts[query], starts[query + 1], height, side)
            sign, entering, leaving = -float(step), first, first
            for k in range(size * height):
                tree[k] = 0.0
            for i in range(first, end, step):
                own = top - step * level[i]
                while own:
                    if entering != end and 1 - sign * (score[i] - score[entering]) > 0:
                        j, factor, entering = entering, weight[entering], entering + step
                    elif leaving != entering and 1 - sign * (score[i] - score[leaving]) >= width:
                        j, factor, leaving = leaving, -weight[leaving], leaving + step
                    else:
                        break
                    node, source = top - step * level[j] + 1, pointer(values) + j * size
                    while node < height:
                        for k in range(size):
                            tree[node * size + k] += factor * source[k]
                        node += node & -node
                target, factor = pointer(out) + i * size, weight[i]
                while own:
                    for k in range(size):
                        target[k] -= factor * tree[own * size + k]
                    own &= own - 1
