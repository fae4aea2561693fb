"""Kernel rows over one set of columns: computed, cached, or cut from a wider set's cache."""

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.cache import RowCache
from kubesvm.backends.cpu.evaluator import Evaluator
from kubesvm.backends.cpu.packing import padded
from kubesvm.backends.cpu.sweep import narrow_rows
from kubesvm.backends.samples import Dense, Rows
from kubesvm.telemetry.record import Telemetry
import os
_DEAR_CYCLES = float(os.environ.get("DEAR",5))  # an entry: below this, writing a row to fresh memory and reading it back saves nothing
_NEAR_BYTES = int(os.environ.get("NEAR",12)) * 2**20  # a table that stays in the processor's cache pays even for cheap rows


def entry_cycles(columns: Rows) -> float:
    """Estimate what one kernel value costs."""
    samples = columns.samples
    if isinstance(samples, Dense):
        return 1 + len(samples.centre) / 16
    entries: float = samples.matrix.nnz / max(1, len(samples.norms))
    return 1 + entries / 10


class KernelRows:
    """All levels of shrinking share one `arena`: a narrower table starts where the wider one's rows end."""

    def __init__(
        self, evaluator: Evaluator, columns: Rows, arena: Array, rows_in_all: int, telemetry: Telemetry, live_in_all: int
    ) -> None:
        self._evaluator, self._telemetry, self._rows_in_all = evaluator, telemetry, rows_in_all
        self._columns = evaluator.columns(columns)
        self.size = len(self._columns.terms)
        pays = entry_cycles(columns) >= _DEAR_CYCLES or live_in_all * self.size * arena.itemsize <= _NEAR_BYTES
        capacity = min(live_in_all, len(arena) // self.size) if pays and self.size else 0
        self._arena, self._table = arena, arena[: capacity * self.size].reshape(capacity, self.size)
        self._cache = RowCache(capacity, rows_in_all)
        self._wider: list[tuple[KernelRows, Indices]] = []

    def narrow(self, columns: Rows, places: Indices, live_in_all: int) -> "KernelRows":
        """Return the rows over `columns`, which stand at `places` here. They may take this cache's last slots."""
        wanted = min(live_in_all * padded(len(columns)), len(self._arena) * 3 // 4)
        if self.size:
            self._cache.truncate((len(self._arena) - wanted) // self.size)
        arena = self._arena[self._cache.used * self.size :]
        narrower = KernelRows(self._evaluator, columns, arena, self._rows_in_all, self._telemetry, live_in_all)
        narrower._wider = [(self, places), *((wide, at[places]) for wide, at in self._wider)]
        return narrower

    def add(self, rows: Rows, ids: Indices, steps: Vector, lasting: Array, sums: Vector) -> None:
        """Add `steps @ K[rows]` to `sums`."""
        telemetry, evaluator = self._telemetry, self._evaluator
        slots = self._cache.find(ids)
        stored = slots >= 0
        self._cache.admit(ids, slots, lasting)
        for wide, places in self._wider:
            if wide._cache.used and len(wanted := np.flatnonzero(~stored & (slots >= 0))):
                sources = wide._cache.find(ids[wanted])
                wanted, sources = wanted[sources >= 0], sources[sources >= 0]
                arguments = wide._table, sources, places, self._table, slots[wanted]
                evaluator.team.run(2 * len(wanted) * wide.size, narrow_rows, *arguments)
                stored[wanted] = True
        hits = int(np.count_nonzero(stored))
        if hits:
            evaluator.add_stored(self._table, slots[stored], steps[stored], sums)
            rows, steps, slots = rows[~stored], steps[~stored], slots[~stored]
        telemetry.lap("gradient")
        evaluator.add(rows, steps, self._columns, sums, self._table, slots)
        telemetry.cache_hits += hits
        telemetry.cache_misses += len(rows)
        telemetry.kernel_evaluations += len(rows) * self._columns.length
        held = sum(level._table[: level._cache.used].nbytes for level in (self, *(wide for wide, _ in self._wider)))
        telemetry.cache_bytes = max(telemetry.cache_bytes, held)
        telemetry.lap("rows")
