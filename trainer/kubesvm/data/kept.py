"""The rows of a table that one reader keeps, as its frames pass."""

from collections import deque

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.data.blocks import deal, deal_stream
from kubesvm.data.coding import Rows
from kubesvm.data.peers import Peers


class Kept:
    """A median needs a whole column, so for those the columns are dealt as well."""

    def __init__(self, shares: Vector, rank: int, for_medians: bool) -> None:
        self._shares, self._rank, self._for_medians = shares, rank, for_medians
        self.rows, self.cells, self.labels, self.weights, self.groups = (deque[Array]() for _ in range(5))
        self._columns: Indices = np.empty(0, np.int64)
        self._whole_columns: list[Array] = []

    def add(self, rows: Rows, start: int) -> None:
        own = deal_stream(start, len(rows.cells), self._shares, self._rank)
        self.rows.append(start + own)
        self.cells.append(rows.cells if len(own) == len(rows.cells) else rows.cells[own])
        for kept, values in (
            (self.labels, rows.labels),
            (self.weights, rows.weights),
            (self.groups, rows.groups),
        ):
            if values is not None:
                kept.append(values[own])
        if self._for_medians:
            self._columns = deal(rows.cells.shape[1], self._shares, self._rank)
            self._whole_columns.append(rows.cells.T[self._columns])

    def medians(self, peers: Peers) -> Vector:
        medians = np.empty(len(self._columns))
        for at in range(len(medians)):
            values = np.concatenate([piece[at] for piece in self._whole_columns])
            values = values[~np.isnan(values)]
            medians[at] = np.median(values) if len(values) else np.nan
        self._whole_columns.clear()
        columns, medians = map(np.concatenate, peers.gather(self._columns, medians))
        return medians[np.argsort(columns)]


def joined(pieces: deque[Array]) -> Array:
    """Each piece is freed as it is copied, so the data is not held twice."""
    whole, start = np.empty((sum(map(len, pieces)), *pieces[0].shape[1:]), pieces[0].dtype), 0
    while pieces:
        piece = pieces.popleft()
        whole[start : (start := start + len(piece))] = piece
    return whole
