"""The rounds of sgd: each rank learns from some of its rows, and all then combine their updates."""

import math
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from time import perf_counter

import numpy as np

from kubesvm.arrays import Vector
from kubesvm.data.stream.feed import Feed
from kubesvm.job.checkpoints import SGD_PLACE, SGD_WEIGHTS
from kubesvm.job.flow import Flow
from kubesvm.job.pacing import Pacer
from kubesvm.job.world import together
from kubesvm.learners.sgd.epochs import fall, finished, levelled
from kubesvm.learners.sgd.learner import Learner
from kubesvm.learners.sgd.packing import flatten, unflatten
from kubesvm.parallel.communicator import Communicator
from kubesvm.solver.checkpointing import Paused
from kubesvm.solver.ledger import Keeping
from kubesvm.telemetry.record import Progress

_USUAL_EPOCHS = 4
"""Where the cost decides their number, progress is a guess."""


@dataclass
class Place:
    """How far training has come. Nothing in it depends on the number of ranks."""

    rounds: int = 0
    rows: int = 0
    part: float = 0.0
    """Of the epoch that is under way, as the next two are."""
    cost: float = 0.0
    weight: float = 0.0
    costs: list[float] = field(default_factory=list)
    """That of each finished epoch, for a unit of weight."""

    @property
    def running_cost(self) -> float:
        return self.cost / self.weight if self.weight else self.costs[-1] if self.costs else 0.0

    def end_epoch(self) -> None:
        self.costs.append(self.running_cost)
        self.part = self.cost = self.weight = 0.0

    def pack(self) -> Vector:
        return np.array([self.rounds, self.rows, self.part, self.cost, self.weight, *self.costs])

    @classmethod
    def unpack(cls, packed: Vector) -> "Place":
        rounds, rows, part, cost, weight, *costs = packed.tolist()
        return cls(int(rounds), int(rows), part, cost, weight, costs)


class Descent:
    """Every rank makes one, and calls `run`. It goes on from rank 0's ledger."""

    def __init__(
        self, flow: Flow, learner: Learner, pacer: Pacer, comm: Communicator, keeping: Keeping
    ) -> None:
        self._flow, self._learner, self._pacer, self._comm, self._keeping = (
            flow,
            learner,
            pacer,
            comm,
            keeping,
        )
        self._settings, self._telemetry, self.place = learner.settings, learner.telemetry, Place()
        done = keeping.ledger.done
        kept = [done[name] for name in (SGD_PLACE, SGD_WEIGHTS) if name in done and comm.rank == 0]
        if kept := unflatten(comm.concatenate(flatten(kept))):
            self.place = Place.unpack(kept[0])
            learner.restore(kept[1])

    def progress(self) -> Progress:
        place, epochs = self.place, self._settings.sgd.epochs
        gap = min(fall(place.costs, self._flow.shape[0], self._learner.classes), 1.0)
        cost = place.running_cost
        done = (len(place.costs) + place.part) / (epochs or max(_USUAL_EPOCHS, len(place.costs) + 2))
        return Progress(place.rounds, gap, cost, 0, 0, done, cost, len(place.costs), place.rows)

    def run(self, threads: int, started: float) -> str:
        """Return why it ended."""
        place, pacer, comm, stream = self.place, self._pacer, self._comm, self._flow.train
        step = min(round(place.part * pacer.rounds), pacer.rounds - 1)
        deadline, due = (
            started + (self._settings.time_limit or math.inf),
            perf_counter() + self._keeping.interval,
        )
        with ExitStack() as stack:
            feed, late = None, False
            with together(comm):
                if stream.rows:
                    start = len(place.costs) * stream.rows + int(pacer.before(step)[comm.rank])
                    seed = [self._settings.seed, comm.rank]
                    feed = stack.enter_context(
                        closing(Feed(stream, self._flow.prepared, seed, start, threads))
                    )
            stop = False
            while not (ending := self._ending(late)):
                if stop or (comm.rank == 0 and perf_counter() >= due):
                    self._save()
                    due = perf_counter() + self._keeping.interval
                if stop:
                    raise Paused
                stop, late = self._round(feed, step, deadline)
                step = (step + 1) % pacer.rounds
                place.part = step / pacer.rounds
                if not step:
                    place.end_epoch()
                if self._telemetry.on_round:
                    self._telemetry.on_round(self.progress())
        return ending

    def _round(self, feed: Feed | None, step: int, deadline: float) -> tuple[bool, bool]:
        """Return whether any rank wants to stop, and whether any is past its deadline."""
        comm, place, quotas = self._comm, self.place, self._pacer.quotas(step)
        cost, weight, began = 0.0, 0.0, perf_counter()
        with together(comm):
            for data in feed.take(int(quotas[comm.rank])) if feed else ():
                assert data.weights is not None
                self._telemetry.lap("rows")
                cost += self._learner.learn(data.samples, data.labels, data.weights)
                weight += float(data.weights.sum())
            now = perf_counter()
        own = np.array([cost, weight, now - began, self._keeping.stop_wanted(), now >= deadline])
        costs, weights, seconds, stops, lates = comm.stack(own).T
        self._learner.combine(comm)
        self._pacer.note(quotas, seconds)
        place.rounds, place.rows = place.rounds + 1, place.rows + int(quotas.sum())
        place.cost, place.weight = place.cost + float(costs.sum()), place.weight + float(weights.sum())
        return bool(stops.any()), bool(lates.any())

    def _ending(self, late: bool) -> str | None:
        costs, rows, settings = self.place.costs, self._flow.shape[0], self._settings
        classes = self._learner.classes
        if finished(costs, rows, classes, settings):
            if settings.sgd.epochs:
                return "epochs"
            return "converged" if levelled(costs, rows, classes, settings.tolerance) else "epoch-limit"
        if self.place.rounds >= (settings.max_rounds or math.inf):
            return "round-limit"
        return "time-limit" if late else None

    def _save(self) -> None:
        if self._comm.rank == 0:
            ledger = self._keeping.ledger
            ledger.done |= {SGD_PLACE: self.place.pack(), SGD_WEIGHTS: self._learner.pack()}
            self._keeping.save(ledger)
