"""What the pairs of some queries come to, at given scores."""

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.learners.ranking.queries import Queries
from kubesvm.learners.ranking.sweeps import SHORT, sort_short, survey


class Standing:
    """See `sweeps.survey` for its sums. `near` is the `order` of similar scores."""

    def __init__(self, queries: Queries, scores: Vector, width: float, near: Indices | None = None) -> None:
        self.queries, self.scores, self.width, starts = queries, scores, width, queries.starts
        self.order: Indices = np.arange(len(scores)) if near is None else near.copy()
        sort_short(starts, scores, self.order)
        long = np.flatnonzero(np.diff(starts) > SHORT)
        for first, end in zip(starts[long].tolist(), starts[long + 1].tolist(), strict=True):
            self.order[first:end] = first + scores[first:end].argsort()
        self.degrees, self.pulls, self.pushes = out = np.zeros((3, len(scores)))
        room = np.empty(3 * queries.heights.max(initial=0))
        self.shortfall, self.beyond = survey(
            starts, queries.heights, self.order, scores, queries.levels, queries.weights, width, out, room
        )
