"""Marking a ranking. A query's rows may be anywhere, so each row's label, score and query are kept."""

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.job.report import Score
from kubesvm.learners.ranking.measures import measures
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.route import Route


class Ranked:
    def __init__(self) -> None:
        self._parts = [(np.empty(0), np.empty(0), np.empty(0, np.int64))]

    def add(self, labels: Vector, scores: Vector, groups: Indices | None) -> None:
        self._parts.append((labels, scores, np.zeros(len(labels), np.int64) if groups is None else groups))

    def score(self, comm: Communicator) -> Score | None:
        """Every rank calls this, and rank 0 gets the score, if there are rows."""
        own = [np.concatenate(column) for column in zip(*self._parts, strict=True)]
        route = Route.to_one(comm, Route.to_all(comm, len(own[0])).received)
        labels, scores, groups = map(route.carry, own)
        return Score(rows=len(labels), **measures(labels, scores, groups)) if len(labels) else None
