"""Samples going down the trees."""

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.jit import uncounted

NODE = np.dtype([("threshold", np.float64), ("feature", np.int32), ("target", np.uint32)], align=True)


@uncounted
def count_votes(
    nodes: Array, bounds: Indices, values: Vector, rows: Array, places: Array, votes: Array
) -> None:
    """`values` are the samples, end to end. `rows` is scratch for a block of them, and `places` for two.

    All of a block take a step before any takes the next, so no step waits for a branch or for memory.
    """
    width, block = len(values) // len(votes), len(rows)
    ended_places = places[block:]
    for tree in range(len(bounds) - 1):
        own = nodes[bounds[tree] : bounds[tree + 1]]
        for first in range(0, len(votes), block):
            size = min(block, len(votes) - first)
            for i in range(size):
                rows[i] = first + i
                places[i] = ended_places[i] = 0
            going = size if own[0].feature >= 0 else 0
            while going:
                kept = 0
                for i in range(going):
                    row, node = rows[i], own[places[i]]
                    above = values[np.uint64(row * width + node.feature)] > node.threshold
                    place = np.uint32(node.target + above)
                    rows[np.uint64(kept)], places[np.uint64(kept)] = row, place
                    ended_places[np.uint64(row - first)] = place
                    kept += own[place].feature >= 0
                going = kept
            for i in range(size):
                votes[first + i, own[ended_places[i]].target] += 1
