"""Where a learner's problems are solved: in turn on all ranks, or side by side on threads and ranks."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from time import perf_counter
from typing import NamedTuple

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.backends.base import Device
from kubesvm.backends.devices import choose_device, open_cpu
from kubesvm.backends.shelves import WORTH_CYCLES, Shelves
from kubesvm.errors import InputError
from kubesvm.model.kernel import Kernel
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.host import COPIES, usable_bytes, usable_threads
from kubesvm.parallel.shard import Shard, bytes_of
from kubesvm.solver.bench import Worker
from kubesvm.solver.budget import Budget
from kubesvm.solver.bundle import most_rows_of_pair
from kubesvm.solver.checkpointing import Checkpointing, Snapshot
from kubesvm.solver.ledger import Entry, Keeping, Kind, Stage
from kubesvm.solver.linear.solving import by_weights
from kubesvm.solver.settings import CHUNKED, Settings
from kubesvm.solver.shifts import Desk, in_turn, side_by_side
from kubesvm.solver.stock import Stock
from kubesvm.telemetry.record import Progress, Telemetry

_SMALL_ROWS = 20_000  # a problem that several ranks would not solve much sooner than one
_MOST_WORKERS = 4  # in a rank, since they share one interpreter
_WORTH_THREADS = 1e6  # cycles of a batch, below which the interpreter is most of its time
_LINEAR_PASSES = 100  # kernel entries that a row of a linear problem costs as much as
_SHELVED = 0.25  # of the cache, for the rows that pairs share
_LEAST_CACHE = 0.25  # of a dear kernel matrix, without which a worker would compute its rows again and again


@dataclass(frozen=True)
class Batch:
    """Problems that gain by being solved together. Each key stands for one result."""

    keys: Sequence[int]
    rows: int
    """Those of its largest problem."""
    cost: float
    """Roughly, in kernel entries."""
    work: Callable[[Worker, list[int]], Iterator[tuple[int, Vector]]]
    """Yields the results of the keys that are still wanted."""


class _Staff(NamedTuple):
    """A rank's workers, and what they have between them."""

    workers: int
    stock: Stock
    budget: Budget
    open_device: Callable[[int], Device]


class Workshop:
    """Every rank makes one, with its shard of so many rows, and then the same calls."""

    def __init__(
        self,
        shard: Shard,
        rows_in_all: int,
        settings: Settings,
        comm: Communicator,
        telemetry: Telemetry,
        keeping: Keeping | None = None,
    ) -> None:
        self.stock, self.settings, self._comm = Stock(shard, rows_in_all, comm), settings, comm
        self._telemetry, self._keeping = telemetry, keeping or Keeping()
        self.threads = telemetry.threads = settings.threads or usable_threads(comm)
        self._rounds, self._done, self._deadline = 0, 0.0, math.inf
        telemetry.rows = len(shard.rows)

    @classmethod
    def within(cls, worker: Worker) -> "Workshop":
        """Return one for the parts of a worker's problem, with that worker's samples, threads and memory."""
        stock, telemetry, stop_wanted = worker.stock, worker.telemetry, worker.checkpointing(None).stop_wanted
        settings = worker.settings.within_chunks()
        if stock.comm.size == 1:
            cores, memory = worker.device.cores, worker.budget.cache_bytes / 2**20
            settings = replace(settings, device=worker.device.name, threads=cores, cache_mb=memory)
        threads, keeping = telemetry.threads, Keeping(stop_wanted=stop_wanted)
        workshop = cls(stock.shard, len(stock.places), settings, stock.comm, telemetry, keeping)
        workshop.stock, workshop._deadline, telemetry.threads = stock, worker.deadline, threads
        return workshop

    @property
    def records(self) -> tuple[Keeping, Telemetry]:
        """For a learner that poses no duals, and so divides its work itself."""
        return self._keeping, self._telemetry

    def restock(self, shard: Shard) -> None:
        """Go on with other samples for the same rows."""
        self.stock = Stock(shard, len(self.stock.places), self._comm)
        vars(self).pop("_whole", None)

    @cached_property
    def places(self) -> int:
        """How many batches could be under way at once."""
        return int(self._comm.total(np.array(min(self.threads, _MOST_WORKERS))))

    def bundled_rows(self, kernel: Kernel, classes: int) -> int:
        """Return the rows up to which any pairs of classes can share a bundle, or 0. All ranks call this."""
        settings = self.settings
        special = settings.steered or settings.algorithm in CHUNKED or by_weights(kernel, settings)
        gpus = self._comm.stack(np.array(settings.device == "cuda")).any()
        return 0 if special or gpus else most_rows_of_pair(self.stock, classes, settings.cache_mb)

    def resumes(self, name: str) -> bool:
        """Whether the ledger has anything of a `run` of that name. All ranks call this."""
        ledger = self._keeping.ledger
        found = any(entry.startswith(f"{name}/") for entry in (*ledger.done, *ledger.begun))
        return bool(self._comm.stack(np.array(found))[0])

    def run(
        self,
        name: str,
        batches: Sequence[Batch],
        kernel: Kernel,
        until: float = 1.0,
        classes: Indices | None = None,
        jointly: bool = False,
    ) -> dict[int, Vector]:
        """Return every key's result, on every rank. `until` is how far the whole job will then be.

        `kernel` is like those of the batches. The time limit starts anew. Give each row's `classes` where the
        problems are their pairs, with that very kernel, and with rows that stand class by class.
        `jointly`, all ranks do each batch together, on their CPUs and with the rows that they hold.
        """
        stage, settings, keeping = Stage(name, self._keeping, self._comm), self.settings, self._keeping
        lone = len(batches) == 1 and len(batches[0].keys) == 1 and (self._done, until) == (0, 1)
        batches = [batch for batch in batches if any(key not in stage.results for key in batch.keys)]
        if not batches:
            self._done = until
            return stage.results
        several = len(batches) > 1 or classes is not None
        workers, stock, budget, open_device = (
            self._joint_staff() if jointly else self._staff(batches, kernel, several)
        )
        shelves = None
        if (
            classes is not None
            and stock.comm.size == 1
            and stock.arranged(kernel)[1].entry_cycles >= WORTH_CYCLES
        ):
            shelves = Shelves(classes[stock.shard.rows], int(_SHELVED * budget.cache_bytes))
            budget = budget.part(1 - _SHELVED)
        budget = budget.part(1 / workers)
        deadline = min(self._deadline, perf_counter() + (settings.time_limit or math.inf))
        costs, devices, own = [batch.cost for batch in batches], ExitStack(), threading.local()

        def do(number: int, desk: Desk) -> None:
            def checkpointing(key: int | None) -> Checkpointing:
                if key is None:
                    return Checkpointing(lambda _: None, math.inf, desk.stop_wanted)

                def save(snapshot: Snapshot) -> None:
                    desk.post(Entry(Kind.BEGUN, key, snapshot.pack()))

                return Checkpointing(save, keeping.interval, desk.stop_wanted, stage.begun.get(key))

            wanted = [key for key in batches[number].keys if key not in stage.results]
            if not wanted:  # a faster rank has done it meanwhile
                return
            if not hasattr(own, "device"):  # its threads and memory serve all of a worker's batches
                own.device = devices.enter_context(open_device(self.threads // workers))
            worker = Worker(
                stock,
                own.device,
                budget,
                settings,
                desk.telemetry,
                deadline,
                checkpointing,
                stage.results.get,
                shelves,
            )
            for key, result in batches[number].work(worker, wanted):
                desk.post(Entry(Kind.CUT_SHORT if worker.cut_short else Kind.DONE, key, result))

        def overall(progress: Progress, done: float) -> Progress:
            self._rounds, done = self._rounds + 1, self._done + done * (until - self._done)
            return progress if lone else replace(progress, round=self._rounds, done=done)

        self._telemetry.lap("prepare")
        with devices:
            if workers == 1 and stock.comm is self._comm:
                in_turn(do, costs, stage, keeping, self._telemetry, overall)
            else:
                side_by_side(do, costs, stage, keeping, self._telemetry, overall, workers, self._comm)
        self._done = until
        return stage.results

    def _staff(self, batches: Sequence[Batch], kernel: Kernel, several: bool) -> _Staff:
        comm, settings, rows = self._comm, self.settings, max(batch.rows for batch in batches)
        if by_weights(kernel, settings) and (staff := self._linear_staff(batches, kernel)):
            return staff
        apart = len(batches) >= comm.size or (several and rows <= _SMALL_ROWS)
        stock = self._whole if apart else self.stock
        data = bytes_of(stock.shard.samples)
        budget = Budget.alone(data, settings, comm)
        if stock.comm.size > 1:  # each solve then chooses its own device
            return _Staff(1, stock, budget, open_cpu)
        samples, profile = stock.arranged(kernel)
        open_device = choose_device(settings.device, comm, samples, rows, rows**2)
        self._telemetry.device, self._telemetry.rows = open_device(1).name, len(stock.places)
        cycles = profile.entry_cycles * sum(batch.cost for batch in batches) / len(batches)
        if self._telemetry.device != "cpu" or cycles < _WORTH_THREADS:
            return _Staff(1, stock, budget, open_device)
        affordable = int(budget.cache_bytes / (_LEAST_CACHE * 4 * rows**2)) if profile.dear else len(batches)
        workers = max(1, min(self.threads, _MOST_WORKERS, len(batches) // comm.size, affordable))
        return _Staff(workers, stock, budget, open_device)

    def _joint_staff(self) -> _Staff:
        budget = Budget.alone(bytes_of(self.stock.shard.samples), self.settings, self._comm)
        return _Staff(1, self.stock, budget, open_cpu)

    def _linear_staff(self, batches: Sequence[Batch], kernel: Kernel) -> _Staff | None:
        """Weights are solved for by one rank's CPU. That is sooner done than a kernel is by all ranks."""
        comm, settings = self._comm, self.settings
        if comm.total(np.array(settings.device == "cuda")):
            fault = "runs on the CPU, so the device cannot be cuda"
        elif (stock := self._whole).comm.size > 1:
            fault = "needs room for all of the data on each rank; give them more memory, or use sgd"
        else:
            self._telemetry.rows, data = len(stock.places), bytes_of(stock.shard.samples)
            cycles = _LINEAR_PASSES * stock.arranged(kernel)[1].entry_cycles * batches[0].rows
            workers = max(1, min(self.threads, len(batches) // comm.size)) if cycles > _WORTH_THREADS else 1
            return _Staff(workers, stock, Budget.alone(data, settings, comm), open_cpu)
        if settings.algorithm == "linear":
            raise InputError(f"the algorithm linear {fault}")
        return None

    @cached_property
    def _whole(self) -> Stock:
        """Every row on each rank or, if some rank has no room for that, the stock as it is."""
        return self.stock.whole() if self._comm.size > 1 and has_room_for_all(self.stock) else self.stock


def has_room_for_all(stock: Stock) -> bool:
    """Whether every rank could hold the whole stock. All ranks call this."""
    data, room = stock.comm.stack(np.array([bytes_of(stock.shard.samples), usable_bytes(stock.comm)])).T
    return bool((COPIES + 1) * data.sum() <= room.min())
