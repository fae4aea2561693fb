"""Kernel rows over one set of columns: computed, cached, or cut from a wider set's cache."""

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.cache import RowCache
from kubesvm.backends.cpu.evaluator import Evaluator
from kubesvm.backends.cpu.packing import padded
from kubesvm.backends.cpu.tables import cut_rows
from kubesvm.backends.samples import DEAR_CYCLES, Rows
from kubesvm.telemetry.record import Telemetry

_NEAR_BYTES = 12 * 2**20  # a table that stays in the processor's cache pays even for cheap rows


class KernelRows:
    """All levels of shrinking share one `arena`: a narrower table starts where the wider one's rows end."""

    def __init__(
        self,
        evaluator: Evaluator,
        columns: Rows,
        arena: Array,
        rows_in_all: int,
        telemetry: Telemetry,
        live_in_all: int,
    ) -> None:
        self._evaluator, self._telemetry, self._rows_in_all = evaluator, telemetry, rows_in_all
        self._columns = evaluator.columns(columns)
        self.size = padded(len(columns))
        pays = (
            columns.samples.entry_cycles >= DEAR_CYCLES
            or live_in_all * self.size * arena.itemsize <= _NEAR_BYTES
        )
        capacity = min(live_in_all, len(arena) // self.size) if pays and self.size else 0
        self._arena, self._table = arena, arena[: capacity * self.size].reshape(capacity, self.size)
        self._cache = RowCache(capacity, rows_in_all)
        self._wider: list[tuple[KernelRows, Indices]] = []

    def narrow(self, columns: Rows, places: Indices, live_in_all: int) -> "KernelRows":
        """Return the rows over `columns`, which are at `places` here. They may take this cache's end."""
        cache = self._cache
        expected = min(live_in_all, cache.used * 3 // 2) if cache.used < cache.capacity else live_in_all
        wanted = min(expected * padded(len(columns)), len(self._arena) * 3 // 4)
        if self.size:
            self._cache.truncate((len(self._arena) - wanted) // self.size)
        arena = self._arena[self._cache.used * self.size :]
        narrower = KernelRows(
            self._evaluator, columns, arena, self._rows_in_all, self._telemetry, live_in_all
        )
        narrower._wider = [(self, places), *((wide, at[places]) for wide, at in self._wider)]
        return narrower

    def cut(self, ids: Indices, places: Indices, table: Array, slots: Indices) -> Array:
        """Copy some columns of each cached row to its slot of `table`. Return which rows were cached."""
        sources = self._cache.find(ids)
        found = sources >= 0
        if count := int(np.count_nonzero(found)):
            arguments = self._table, sources[found], places, table, slots[found]
            self._evaluator.team.run(8 * count * len(places), cut_rows, *arguments)
        return found

    def add(self, rows: Rows, ids: Indices, steps: Vector, lasting: Array, sums: Vector) -> None:
        """Add `steps @ K[rows]` to `sums`."""
        telemetry, evaluator = self._telemetry, self._evaluator
        slots = self._cache.find(ids)
        stored = slots >= 0
        self._cache.admit(ids, slots, lasting)
        for wide, places in self._wider:
            if wide._cache.used and len(wanted := np.flatnonzero(~stored & (slots >= 0))):
                stored[wanted] = wide.cut(ids[wanted], places, self._table, slots[wanted])
        hits = int(np.count_nonzero(stored))
        if hits:
            evaluator.add_stored(self._table, slots[stored], steps[stored], sums)
            rows, steps, slots = rows[~stored], steps[~stored], slots[~stored]
        telemetry.lap("gradient")
        evaluator.add(rows, steps, self._columns, sums, self._table, slots)
        telemetry.cache_hits += hits
        telemetry.cache_misses += len(rows)
        telemetry.kernel_evaluations += len(rows) * len(self._columns.source)
        held = sum(
            level._table[: level._cache.used].nbytes for level in (self, *(wide for wide, _ in self._wider))
        )
        telemetry.cache_bytes = max(telemetry.cache_bytes, held)
        telemetry.lap("rows")
