"""Kernel rows that the pairs of a class share, on any device.

A row's values against its own class are the same in every pair that it is in, so they are kept. A value has
the same bits whether it was computed or copied, and so no result depends on which thread came first.
"""

import threading
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.backends.base import Device, Evaluator, Stored, padded
from kubesvm.backends.precision import Arithmetic
from kubesvm.backends.samples import Rows
from kubesvm.model.kernel import Kernel

WORTH_CYCLES = 16
"""The `entry_cycles` from which sharing repays the copying that it takes."""
_PASSING_VALUES = 2**20


@dataclass
class _Shelf:
    columns: Any
    """A class's samples, packed."""
    table: Stored
    used: int = 0


class Shelves:
    """Those of one kernel, in so many `memory` bytes. `classes` has an entry for each of a rank's samples."""

    def __init__(self, classes: Indices, memory: int) -> None:
        self.classes, self._memory, self.lock = classes, memory, threading.Lock()
        self.places, self.slots = np.full((2, len(classes)), -1)
        """Each sample's column on its class's shelf, and its row there."""
        self._shelves: dict[int, _Shelf] = {}

    def of(self, samples: Rows, evaluator: Evaluator) -> _Shelf:
        """Return the shelf of some samples' class. If it has none yet, they become its columns."""
        with self.lock:
            if (kind := int(self.classes[samples.index[0]])) not in self._shelves:
                count, size = len(samples), padded(len(samples))
                rows = min(
                    count, self._memory * count // (len(self.classes) * size * evaluator.dtype.itemsize)
                )
                table = evaluator.allocate(rows * size).reshape(rows, size)
                self._shelves[kind] = _Shelf(evaluator.columns(samples), table)
                self.places[samples.index] = np.arange(count)
            return self._shelves[kind]

    def serving(self, device: Device) -> Device:
        return cast(Device, _ServedDevice(device, self))


class _ServedDevice:
    def __init__(self, device: Device, shelves: Shelves) -> None:
        self._device, self._shelves = device, shelves

    def __getattr__(self, name: str) -> Any:
        return getattr(self._device, name)

    def evaluator(self, kernel: Kernel, arithmetic: Arithmetic) -> Evaluator:
        plain = self._device.evaluator(kernel, arithmetic)
        return cast(Evaluator, _Served(plain, self._shelves)) if arithmetic.precision == "float32" else plain


class _Run(NamedTuple):
    """Columns of one class, from `first` on."""

    first: int
    packed: Any
    shelf: _Shelf
    places: Indices
    """Where the shelf has them, or −1."""


class _Columns(NamedTuple):
    source: Rows
    runs: list[_Run]
    divisible: bool = False


class _Served:
    """An `Evaluator` for columns that stand class by class. All else is left to a plain one."""

    def __init__(self, plain: Evaluator, shelves: Shelves) -> None:
        self._plain, self._shelves, self._passing = plain, shelves, plain.allocate(0)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._plain, name)

    def columns(self, samples: Rows) -> _Columns:
        shelves, runs = self._shelves, []
        firsts = np.flatnonzero(np.diff(shelves.classes[samples.index], prepend=-1)).tolist()
        for first, last in zip(firsts, [*firsts[1:], len(samples)], strict=False):
            own = samples[first:last]
            shelf = shelves.of(own, self._plain)
            whole = np.array_equal(own.index, shelf.columns.source.index)
            packed = shelf.columns if whole else self._plain.columns(own)
            runs.append(_Run(first, packed, shelf, shelves.places[own.index]))
        return _Columns(samples, runs)

    def add(
        self,
        rows: Rows,
        weights: Vector,
        columns: _Columns,
        sums: Stored,
        table: Stored | None = None,
        slots: Indices | None = None,
    ) -> None:
        plain, kept = self._plain, np.zeros(len(rows), bool) if slots is None else slots >= 0
        if slots is not None and kept.any():
            self._fill(rows[kept], columns, table, slots[kept])
            plain.add_stored(table, slots[kept], weights[kept], sums)
        for run in () if kept.all() else columns.runs:
            own = plain.upload(np.zeros(padded(len(run.places))))
            plain.add(rows[~kept], weights[~kept], run.packed, own)
            sums[run.first : run.first + len(run.places)] += own[: len(run.places)]

    def _fill(self, rows: Rows, columns: _Columns, table: Stored, slots: Indices) -> None:
        plain, shelves = self._plain, self._shelves
        for first, packed, shelf, places in columns.runs:
            own = shelves.classes[rows.index] == shelves.classes[packed.source.index[0]]
            sources = np.where(own & (places.min() >= 0), shelves.slots[rows.index], -1)
            if (found := sources >= 0).any():
                plain.cut(shelf.table, sources[found], places, table, slots[found], first)
            lacking, size, every = np.flatnonzero(~found), padded(len(places)), np.arange(len(places))
            step = max(6, _PASSING_VALUES // size // 6 * 6)
            for part in (lacking[at : at + step] for at in range(0, len(lacking), step)):
                if len(self._passing) < len(part) * size:
                    self._passing = plain.allocate(step * size)
                passing, count = self._passing[: len(part) * size].reshape(-1, size), np.arange(len(part))
                plain.add(
                    rows[part], np.zeros(len(part)), packed, plain.upload(np.zeros(size)), passing, count
                )
                plain.cut(passing, count, every, table, slots[part], first)
                if packed is shelf.columns:
                    self._shelve(shelf, passing, count[own[part]], rows.index[part][own[part]])

    def _shelve(self, shelf: _Shelf, passing: Stored, sources: Indices, samples: Indices) -> None:
        shelves = self._shelves
        with shelves.lock:
            new = np.flatnonzero(shelves.slots[samples] < 0)[: len(shelf.table) - shelf.used]
            if len(new):
                slots, shelf.used = shelf.used + np.arange(len(new)), shelf.used + len(new)
                self._plain.cut(passing, sources[new], np.arange(passing.shape[1]), shelf.table, slots, 0)
                shelves.slots[samples[new]] = slots  # only now may another thread read them
