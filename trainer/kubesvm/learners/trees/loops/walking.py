"""Samples going down the trees."""

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.jit import uncounted

NODE = np.dtype([("threshold", np.float64), ("offset", np.uint32), ("target", np.uint32)], align=True)
"""Its offset is that of its feature in a block. A leaf leads to itself."""


@uncounted
def prepare(features: Array, thresholds: Vector, targets: Array, offsets: Indices, nodes: Array) -> int:
    """Fill one tree's `nodes`, and return the depth that zeros reach. Each split has one of `offsets`."""
    asked = place = depth = 0
    for i in range(len(nodes)):
        asks = features[i] >= 0
        nodes[i].threshold = thresholds[i] if asks else np.inf
        nodes[i].offset, nodes[i].target = offsets[asked] * asks, targets[i] if asks else i
        asked += asks
    while features[place] >= 0:
        place, depth = targets[place] + (thresholds[place] < 0), depth + 1
    return depth


@uncounted
def walk(nodes: Array, labels: Array, bounds: Indices, values: Vector, s: Array, votes: Array) -> None:
    """`values` is a block of samples, by feature. `s` is scratch: three rows with room for them all.

    The samples take their steps in turn, so that none waits for a branch or for memory.
    """
    rows, places, ends = s[0], s[1], s[2]
    for tree in range(len(bounds) - 1):
        own, classes = nodes[bounds[tree] : bounds[tree + 1]], labels[bounds[tree] : bounds[tree + 1]]
        going, steps = len(votes), 4
        for i in range(going):
            rows[i], places[i] = i, 0
        while going:
            for _ in range(steps):
                for i in range(going):
                    node = own[places[i]]
                    places[i] = node.target + np.uint32(values[rows[i] + node.offset] > node.threshold)
            kept = 0
            for i in range(going):
                row, place = rows[i], places[i]
                rows[np.uint64(kept)], places[np.uint64(kept)], ends[row] = row, place, place
                kept += own[place].target != place
            going, steps = kept, steps + 2 * (8 * kept > 7 * going)
        for i in range(len(votes)):
            votes[i, np.uint32(classes[ends[i]])] += 1


@uncounted
def divert(
    nodes: Array,
    labels: Array,
    bounds: Indices,
    block: int,
    columns: tuple[Indices, Array, Vector],
    s: tuple[Array, Array],
    votes: Array,
) -> None:
    """As `walk`, for the arrays of a CSC matrix. The scratch is for a tree's nodes, and for the samples.

    Each sample is bound for the leaf that zeros would reach, until a split on one of its entries diverts it.
    """
    (starts, rows, values), (fates, bound) = columns, s
    for tree in range(len(bounds) - 1):
        own, classes = nodes[bounds[tree] : bounds[tree + 1]], labels[bounds[tree] : bounds[tree + 1]]
        for i in range(len(own) - 1, -1, -1):
            fates[i] = i
            fates[i] = fates[own[i].target + (own[i].threshold < 0)]
        for row in range(len(votes)):
            bound[row] = fates[0]
        for i in range(len(own)):
            if own[i].target != i:
                threshold, feature = own[i].threshold, own[i].offset // block
                usual, other = fates[i], fates[own[i].target + (threshold >= 0)]
                for k in range(np.uint64(starts[feature]), np.uint64(starts[feature + 1])):
                    if bound[rows[k]] == usual and (values[k] > threshold) != (threshold < 0):
                        bound[rows[k]] = other
        for row in range(len(votes)):
            votes[row, classes[bound[row]]] += 1
