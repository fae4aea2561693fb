"""Two ways to get through a list of batches: in this thread, or on workers that take them from a queue."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from queue import SimpleQueue
from time import perf_counter
from typing import TypeAlias

import numpy as np

from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.queue import Queue
from kubesvm.solver.checkpointing import Paused
from kubesvm.solver.ledger import Entry, Keeping, Kind, Stage, exchange
from kubesvm.telemetry.record import Progress, Telemetry

_TICK_SECONDS = 0.02


@dataclass(frozen=True)
class Desk:
    """How a batch that is under way reaches the rest of the run."""

    telemetry: Telemetry
    post: Callable[[Entry], None]
    stop_wanted: Callable[[], bool]


Work: TypeAlias = Callable[[int, Desk], None]
Overall: TypeAlias = Callable[[Progress, float], Progress]
"""Given a problem's progress, and the part of the batches that is done, it returns the whole job's."""


def in_turn(
    do: Work, costs: Sequence[float], stage: Stage, keeping: Keeping, telemetry: Telemetry, overall: Overall
) -> None:
    def post(entry: Entry) -> None:
        stage.enter(entry)
        stage.save(when_due=entry.kind != Kind.BEGUN)

    desk, show, done, total = Desk(telemetry, post, keeping.stop_wanted), telemetry.on_round, 0.0, sum(costs)
    if show:
        telemetry.on_round = lambda progress: show(overall(progress, done))
    try:
        for number, cost in enumerate(costs):
            do(number, desk)
            done += cost / total
    except Paused:
        stage.save()
        raise
    finally:
        telemetry.on_round = show


def side_by_side(
    do: Work,
    costs: Sequence[float],
    stage: Stage,
    keeping: Keeping,
    telemetry: Telemetry,
    overall: Overall,
    workers: int,
    comm: Communicator,
) -> None:
    """This thread is the rank's clerk. At each tick, the clerks tell each other what has happened."""
    queue, before = Queue(costs, comm.size), replace(telemetry, seconds=telemetry.seconds.copy())
    with _Crew(do, workers, telemetry.on_round is not None) as crew:
        while True:
            finished, posted = crew.collect()
            for entry in exchange(posted, comm):
                stage.enter(entry)
            endings = np.array([[comm.rank, number] for number in finished], np.int64).reshape(-1, 2)
            for rank, number in comm.concatenate(endings).tolist():
                queue.finish(number, rank)
                crew.drop(number)
            telemetry.follow(before, crew.records)
            while crew.progress and telemetry.on_round:
                telemetry.on_round(overall(crew.progress.pop(0), queue.done))
            if not queue:
                return
            # A rank that gets through several batches in a tick must have more in hand.
            wanted = len(costs) if comm.size == 1 else workers + 2 * crew.quick - crew.busy
            own = (
                wanted * comm.has_core,
                crew.busy < workers and comm.has_core,
                crew.busy,
                keeping.stop_wanted(),
            )
            wishes, idle, busy, stops = comm.stack(np.array(own)).T
            if stops.any():
                crew.stop()
            if not crew.stopping:
                stage.save(when_due=True)
                crew.start(queue.deal(wishes, idle)[comm.rank])
            elif not busy.any():
                stage.save()
                comm.broadcast(np.zeros(1))  # no rank leaves before the ledger is safe
                raise Paused
            crew.wait(early=comm.size == 1)


class _Dropped(Exception):
    """Nobody is waiting for this batch any more."""


class _Crew:
    """A rank's workers. Leaving its context ends them at their next round."""

    def __init__(self, do: Work, size: int, showing: bool) -> None:
        self._do, self._showing, self._pool = do, showing, ThreadPoolExecutor(size, "kubesvm-worker")
        self.records = [Telemetry() for _ in range(size)]
        self._free = SimpleQueue[Telemetry]()
        for record in self.records:
            self._free.put(record)
        self._held: dict[int, Future[float]] = {}
        self._ended, self._posted = SimpleQueue[int](), SimpleQueue[Entry]()
        self._dropped, self._quiet = set[int](), threading.Event()
        self.quick = 0
        """Batches of the last collection that took less than a tick."""
        self.progress: list[Progress] = []
        self.stopping = self._closed = False

    def __enter__(self) -> "_Crew":
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        self._pool.shutdown(cancel_futures=True)

    @property
    def busy(self) -> int:
        return len(self._held)

    def start(self, numbers: list[int]) -> None:
        for number in numbers:
            self._held[number] = self._pool.submit(self._run, number)
            self._held[number].add_done_callback(lambda _, number=number: self._end(number))  # type: ignore[misc]

    def stop(self) -> None:
        self.stopping = True
        for future in self._held.values():
            future.cancel()

    def drop(self, number: int) -> None:
        if number in self._held:
            self._dropped.add(number)
            self._held[number].cancel()

    def wait(self, early: bool) -> None:
        """Sleep for a tick or, if `early`, until all batches have ended."""
        (self._quiet if early else threading.Event()).wait(_TICK_SECONDS)
        self._quiet.clear()

    def collect(self) -> tuple[list[int], list[Entry]]:
        """Return the batches that have been finished, and what has been posted. Raise a worker's failure."""
        finished, self.quick = [], 0
        for number in [self._ended.get() for _ in range(self._ended.qsize())]:
            if not (future := self._held.pop(number)).cancelled():
                with suppress(Paused, _Dropped):
                    self.quick += future.result() < _TICK_SECONDS
                    finished.append(number)
        return finished, [self._posted.get() for _ in range(self._posted.qsize())]

    def _end(self, number: int) -> None:
        self._ended.put(number)
        if self._ended.qsize() >= len(self._held):
            self._quiet.set()

    def _run(self, number: int) -> float:
        """Return the seconds that the batch took."""

        def on_round(progress: Progress) -> None:
            if self._closed or number in self._dropped:
                raise _Dropped
            if self._showing:
                self.progress.append(progress)

        record, started = self._free.get(), perf_counter()
        record.on_round = on_round
        record.lap("waiting")
        try:
            self._do(number, Desk(record, self._posted.put, lambda: self.stopping))
            return perf_counter() - started
        finally:
            record.lap("prepare")
            self._free.put(record)
