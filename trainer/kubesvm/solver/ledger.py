"""What a run of many problems has achieved so far, and when that is saved."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from time import perf_counter
from typing import NamedTuple

import numpy as np

from kubesvm.arrays import Vector
from kubesvm.parallel.communicator import Communicator
from kubesvm.solver.checkpointing import Snapshot


@dataclass
class Ledger:
    """Each entry is named `stage/key`. Nothing in it depends on which rank did what."""

    done: dict[str, Vector] = field(default_factory=dict)
    begun: dict[str, Snapshot] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.done or self.begun)


@dataclass(frozen=True)
class Keeping:
    """As `Checkpointing`, for a whole ledger. Only rank 0's is saved, or resumed from."""

    save: Callable[[Ledger], None] = lambda _: None
    interval: float = math.inf
    stop_wanted: Callable[[], bool] = lambda: False
    ledger: Ledger = field(default_factory=Ledger)


class Kind(IntEnum):
    DONE = 0
    CUT_SHORT = 1
    """A result that a run with other limits must not take over."""
    BEGUN = 2
    """A packed snapshot."""


class Entry(NamedTuple):
    kind: Kind
    key: int
    values: Vector


def exchange(entries: list[Entry], comm: Communicator) -> list[Entry]:
    """Return every rank's entries. All ranks call this."""
    if comm.size == 1:
        return entries
    parts = [x for kind, key, values in entries for x in ([kind, key, len(values)], values)]
    rest, entries = comm.concatenate(np.concatenate([np.empty(0), *parts])), []
    while len(rest):
        kind, key, length = map(int, rest[:3])
        entries.append(Entry(Kind(kind), key, rest[3 : 3 + length]))
        rest = rest[3 + length :]
    return entries


class Stage:
    """The results and snapshots of one set of problems, by key. Every rank starts with rank 0's."""

    def __init__(self, name: str, keeping: Keeping, comm: Communicator) -> None:
        self._prefix, self._keeping, self._leading = f"{name}/", keeping, comm.rank == 0
        self.results: dict[int, Vector] = {}
        self.begun: dict[int, Snapshot] = {}
        ledger, skip = keeping.ledger if self._leading else Ledger(), len(self._prefix)
        stored = [(Kind.BEGUN, x, y.pack()) for x, y in ledger.begun.items() if x.startswith(self._prefix)]
        stored += [(Kind.DONE, x, y) for x, y in ledger.done.items() if x.startswith(self._prefix)]
        for entry in exchange([Entry(kind, int(x[skip:]), y) for kind, x, y in stored], comm):
            self.enter(entry)
        self._due, self._unsaved = perf_counter() + keeping.interval, False

    def enter(self, entry: Entry) -> None:
        (kind, key, values), ledger, name = entry, self._keeping.ledger, f"{self._prefix}{entry.key}"
        if key in self.results:  # a faster rank was given the same problem
            return
        if kind == Kind.BEGUN:
            self.begun[key] = ledger.begun[name] = Snapshot.unpack(values)
        else:
            self.results[key] = values
        if kind == Kind.DONE:
            ledger.done[name] = values
            ledger.begun.pop(name, None)
            self.begun.pop(key, None)
        self._unsaved = True

    def save(self, when_due: bool = False) -> None:
        if self._leading and self._unsaved and not (when_due and perf_counter() < self._due):
            self._keeping.save(self._keeping.ledger)
            self._due, self._unsaved = perf_counter() + self._keeping.interval, False
