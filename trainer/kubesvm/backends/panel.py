"""Kernel rows over one run of columns: computed, cached, or cut from a wider run's cache."""

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.base import Columns, Evaluator, Stored, padded
from kubesvm.backends.cache import RowCache
from kubesvm.backends.samples import Rows
from kubesvm.telemetry.record import Telemetry


class Panel:
    """It caches up to `most` rows in `arena`. A narrower panel's table starts where this one's rows end."""

    def __init__(
        self, evaluator: Evaluator, columns: Rows, arena: Stored, most: int, rows_in_all: int
    ) -> None:
        self._evaluator, self._rows_in_all = evaluator, rows_in_all
        self._columns: Columns = evaluator.columns(columns)
        self._stride = padded(len(columns))
        self.borrowed = 0
        """How much of its memory came from another panel of the same level."""
        self._most = most if len(columns) else 0
        self._cache = RowCache(self._most, rows_in_all)
        self._wider: list[tuple[Panel, Indices]] = []
        self.confine(arena)

    def __len__(self) -> int:
        return len(self._columns.source)

    @property
    def divisible(self) -> bool:
        return self._columns.divisible

    @property
    def cached_ids(self) -> Indices:
        """Those that the wider panels hold too."""
        return np.unique(np.concatenate([x._cache.ids() for x in (self, *(wide for wide, _ in self._wider))]))

    @property
    def cached_bytes(self) -> int:
        """Those of the wider panels too."""
        return sum(
            x._cache.used * x._stride * x.arena.itemsize for x in (self, *(wide for wide, _ in self._wider))
        )

    def confine(self, arena: Stored) -> None:
        """Use more or less of the same memory. Rows that no longer fit are forgotten."""
        capacity = min(self._most, len(arena) // max(1, self._stride))
        self.arena, self._table = arena, arena[: capacity * self._stride].reshape(capacity, self._stride)
        self._cache.resize(capacity)

    def shorten(self, count: int) -> None:
        """Keep the first `count` columns, and their part of each cached row."""
        held = self._columns
        self._columns = (
            held.between(0, count) if held.divisible else self._evaluator.columns(held.source[:count])
        )
        self._wider = [(wide, places[:count]) for wide, places in self._wider]

    def narrow(self, columns: Rows, places: Indices, most: int) -> "Panel":
        """Return a panel of `columns`, which are at `places` here. It may take this cache's end."""
        cache = self._cache
        expected = min(most, cache.used * 3 // 2) if cache.used < cache.capacity else most
        wanted = min(expected * padded(len(columns)), len(self.arena) * 3 // 4)
        cache.truncate((len(self.arena) - wanted) // max(1, self._stride))
        arena = self.arena[cache.used * self._stride :]
        narrower = Panel(self._evaluator, columns, arena, most, self._rows_in_all)
        narrower._wider = [(self, places), *((wide, at[places]) for wide, at in self._wider)]
        return narrower

    def holds(self, ids: Indices) -> Array:
        return self._cache.find(ids) >= 0

    def cut(self, ids: Indices, places: Indices, table: Stored, slots: Indices, first: int = 0) -> Array:
        """Copy some columns of each cached row to its slot of `table`, from column `first` on.

        Return which rows were cached.
        """
        sources = self._cache.find(ids)
        found = sources >= 0
        if found.any():
            self._evaluator.cut(self._table, sources[found], places, table, slots[found], first)
        return found

    def export(self, ids: Indices, places: Indices, table: Stored, first: int) -> None:
        """Copy some columns of some `cached_ids` to `table`, from column `first` on."""
        wanted = np.arange(len(ids))
        for panel, at in (self, places), *((wide, at[places]) for wide, at in self._wider):
            wanted = wanted[~panel.cut(ids[wanted], at, table, wanted, first)]

    def preload(self, ids: Indices, parts: list[Array]) -> None:
        """Cache rows that were computed elsewhere. Side by side, `parts` span the columns."""
        slots = np.full(len(ids), -1)
        self._cache.admit(ids, slots, np.ones(len(ids), bool))
        taken, first, evaluator = np.flatnonzero(slots >= 0), 0, self._evaluator
        for part in parts:
            evaluator.cut(
                evaluator.upload(part), taken, np.arange(part.shape[1]), self._table, slots[taken], first
            )
            first += part.shape[1]

    def add_part(self, rows: Rows, steps: Vector, sums: Stored, part: slice) -> None:
        """Add `steps @ K[rows]` to a `part` of the padded `sums`."""
        self._evaluator.add(
            rows, steps, self._columns.between(part.start, part.stop), sums[part.start : padded(part.stop)]
        )

    def add(
        self, rows: Rows, ids: Indices, steps: Vector, lasting: Array, sums: Stored, telemetry: Telemetry
    ) -> int:
        """Add `steps @ K[rows]` to the padded `sums`. Return how many of the rows had to be computed."""
        slots = self._cache.find(ids)
        stored = slots >= 0
        self._cache.admit(ids, slots, lasting)
        for wide, places in self._wider:
            if wide._cache.used and len(wanted := np.flatnonzero(~stored & (slots >= 0))):
                stored[wanted] = wide.cut(ids[wanted], places, self._table, slots[wanted])
        if stored.any():
            self._evaluator.add_stored(self._table, slots[stored], steps[stored], sums)
            rows, steps, slots = rows[~stored], steps[~stored], slots[~stored]
        telemetry.lap("gradient")
        self._evaluator.add(rows, steps, self._columns, sums, self._table, slots)
        telemetry.kernel_evaluations += len(rows) * len(self)
        telemetry.lap("rows")
        return len(rows)
