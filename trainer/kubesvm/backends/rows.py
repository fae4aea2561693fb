"""Kernel rows over a rank's columns, which may come and go without loss of what is cached for the others."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.base import PADDING, Evaluator, Stored, padded
from kubesvm.backends.panel import Panel
from kubesvm.backends.samples import DEAR_CYCLES, Rows
from kubesvm.telemetry.record import Telemetry

_NEAR_BYTES = 12 * 2**20  # a table that stays in the processor's cache pays even for cheap rows
_MOST_PANELS = 6


@dataclass
class KernelRows:
    """The columns are a run of panels. Each later one has its memory from the end of the first's."""

    evaluator: Evaluator
    arena: Stored
    rows_in_all: int
    live_in_all: int
    telemetry: Telemetry
    panels: list[Panel]

    def restart(self, columns: Rows) -> None:
        """Hold `columns` as one panel, with nothing cached."""
        self.panels = [self._panel(columns, self.arena)]

    def shorten(self, columns: Rows) -> None:
        """Keep only `columns`, which are the first of those held."""
        if len(columns) == 0 or not _dear(columns):
            self.restart(columns)
            return
        spans = [(panel, start) for panel, start, _ in self._spans() if start < len(columns)]
        self.panels, (last, start) = [panel for panel, _ in spans], spans[-1]
        last.shorten(len(columns) - start)
        self.panels[0].confine(self.arena[: len(self.arena) - sum(panel.borrowed for panel in self.panels)])

    def extend(self, columns: Rows) -> bool:
        """Hold `columns`, which begin with those held. Return whether the new ones are the last panel."""
        held, first = sum(map(len, self.panels)), self.panels[0]
        if held == 0 or len(self.panels) == _MOST_PANELS or not _dear(columns):
            self.restart(columns)
            return held == 0
        wanted = len(self.arena) * (len(columns) - held) // len(columns)
        split = max(len(first.arena) - wanted, len(first.arena) // 4) // PADDING * PADDING
        self.panels.append(self._panel(columns[held:], first.arena[split:]))
        self.panels[-1].borrowed = len(first.arena) - split
        first.confine(first.arena[:split])
        return True

    def narrow(self, columns: Rows, places: Indices, live_in_all: int) -> "KernelRows":
        """Return the rows over `columns`, which are at the ascending `places` here."""
        narrower = replace(self, live_in_all=live_in_all, panels=[])
        for panel, start, part in self._parts(places):
            if panel is self.panels[0] or part.start < part.stop:
                most = narrower._most(columns[part])
                narrower.panels.append(panel.narrow(columns[part], places[part] - start, most))
        narrower.arena = narrower.panels[0].arena
        return narrower

    def holds(self, ids: Indices) -> Array:
        held: Array = np.logical_and.reduce([panel.holds(ids) for panel in self.panels if len(panel)])
        return np.broadcast_to(held, len(ids))

    def cached_ids(self) -> Indices:
        held = [panel.cached_ids for panel in self.panels if len(panel)]
        return reduce(np.intersect1d, held) if held else np.empty(0, np.int64)

    def export(self, ids: Indices, places: Indices) -> Array:
        """Return the ascending `places` of some of `cached_ids`."""
        table = self.evaluator.allocate(len(ids) * len(places)).reshape(len(ids), len(places))
        for panel, start, part in self._parts(places):
            if part.start < part.stop:
                panel.export(ids, places[part] - start, table, part.start)
        return self.evaluator.download(table)

    def cut(self, ids: Indices, places: Indices, table: Stored, slots: Indices) -> Array:
        """Copy the ascending `places` of each cached row to its slot of `table`. Return which were cached."""
        found = np.ones(len(ids), bool)
        for panel, start, part in self._parts(places):
            if part.start < part.stop:
                found &= panel.cut(ids, places[part] - start, table, slots, part.start)
        return found

    def add(self, rows: Rows, ids: Indices, steps: Vector, lasting: Array, sums: Stored) -> None:
        """Add `steps @ K[rows]` to `sums`."""
        telemetry, computed = self.telemetry, 0
        for panel, start, end in self._spans():
            if start == end:
                continue
            own = sums if len(self.panels) == 1 else self.evaluator.upload(np.zeros(padded(len(panel))))
            computed = max(computed, panel.add(rows, ids, steps, lasting, own, telemetry))
            if own is not sums:
                sums[start:end] += own[: len(panel)]
        telemetry.cache_hits += len(rows) - computed
        telemetry.cache_misses += computed
        telemetry.cache_bytes = max(telemetry.cache_bytes, sum(panel.cached_bytes for panel in self.panels))

    def _panel(self, columns: Rows, arena: Stored) -> Panel:
        return Panel(self.evaluator, columns, arena, self._most(columns), self.rows_in_all)

    def _most(self, columns: Rows) -> int:
        near = self.live_in_all * padded(len(columns)) * self.arena.itemsize <= _NEAR_BYTES
        return self.live_in_all if near or _dear(columns) else 0

    def _spans(self) -> Iterator[tuple[Panel, int, int]]:
        start = 0
        for panel in self.panels:
            yield panel, start, start + len(panel)
            start += len(panel)

    def _parts(self, places: Indices) -> Iterator[tuple[Panel, int, slice]]:
        for panel, start, end in self._spans():
            yield panel, start, slice(*places.searchsorted([start, end]).tolist())


def _dear(columns: Rows) -> bool:
    return columns.samples.entry_cycles >= DEAR_CYCLES
