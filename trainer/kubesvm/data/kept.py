"""The rows of a table that one reader keeps, as its frames pass."""

from collections import defaultdict

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.data.blocks import deal, deal_stream
from kubesvm.data.coding import Rows
from kubesvm.data.growing import Growing
from kubesvm.data.peers import Peers


class Kept:
    """A median needs a whole column, so for those the columns are dealt as well."""

    def __init__(self, shares: Vector, rank: int, for_medians: bool) -> None:
        self._shares, self._rank, self._for_medians = shares, rank, for_medians
        self._numbers, self._width = Growing(np.int64), 0
        self._kept: dict[str, Growing] = defaultdict(Growing)
        self._columns: Indices = np.empty(0, np.int64)
        self._whole_columns: list[Array] = []

    def add(self, rows: Rows, start: int) -> None:
        own = deal_stream(start, len(rows.cells), self._shares, self._rank)
        self._numbers.append(start + own)
        self._width = rows.cells.shape[1]
        for name, values in vars(rows).items():
            if values is not None:
                self._kept[name].append(values if len(own) == len(values) else values[own])
        if self._for_medians:
            self._columns = deal(rows.cells.shape[1], self._shares, self._rank)
            self._whole_columns.append(rows.cells.T[self._columns])

    def whole(self) -> tuple[Rows, Indices]:
        """Return the rows, and their numbers."""
        kept = {name: values.whole() for name, values in self._kept.items()}
        return Rows(kept.pop("cells").reshape(-1, self._width), **kept), self._numbers.whole()

    def medians(self, peers: Peers) -> Vector:
        medians = np.empty(len(self._columns))
        for at in range(len(medians)):
            values = np.concatenate([piece[at] for piece in self._whole_columns])
            values = values[~np.isnan(values)]
            medians[at] = np.median(values) if len(values) else np.nan
        self._whole_columns.clear()
        columns, medians = map(np.concatenate, peers.gather(self._columns, medians))
        return medians[np.argsort(columns)]
