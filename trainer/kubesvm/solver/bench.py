"""Duals over the same rows and kernel, solved one after another in the way that suits their size."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from time import perf_counter

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.backends.base import Device
from kubesvm.backends.design import Design
from kubesvm.backends.samples import Rows
from kubesvm.backends.shelves import Shelves
from kubesvm.model.coarse import COARSE
from kubesvm.model.dual import Dual
from kubesvm.model.kernel import Kernel
from kubesvm.parallel.shard import Shard
from kubesvm.solver.block import Block, fits_block
from kubesvm.solver.budget import Budget
from kubesvm.solver.bundle import Bundle, fits_bundle
from kubesvm.solver.checkpointing import Checkpointing, Snapshot
from kubesvm.solver.engine import Engine
from kubesvm.solver.linear.form import Form
from kubesvm.solver.linear.solving import by_weights, solve_linear
from kubesvm.solver.loop import Loop, solve
from kubesvm.solver.radius import squared_radius, unresolved
from kubesvm.solver.settings import Settings
from kubesvm.solver.solution import ENDINGS, Solution, Solutions
from kubesvm.solver.stock import Stock
from kubesvm.telemetry.record import Telemetry

_TINY = 200  # variables, whose block is sooner solved than their weights
_STIFF = 1e4  # C times ‖x‖², which the steps of SMO grow with


@dataclass
class Worker:
    """What a batch of problems is solved with. If the stock is spread over ranks, each has one."""

    stock: Stock
    device: Device
    budget: Budget
    settings: Settings
    telemetry: Telemetry
    deadline: float
    """A reading of `perf_counter`."""
    checkpointing: Callable[[int | None], Checkpointing]
    """That of the solve which stands for a key. One with no key only stops."""
    recall: Callable[[int], Vector | None]
    """Gives a key's result, if there is one already."""
    shelves: Shelves | None
    cut_short: bool = False
    """Whether a limit that another run might not have has ended a solve."""


class Bench:
    """A dual's rows count among `rows`, and ascend. `solves` is about how many there will be."""

    def __init__(self, worker: Worker, stock: Stock, kernel: Kernel, rows: Indices, solves: int = 1) -> None:
        self._worker, self.stock, self._kernel, self._solves = worker, stock, kernel, solves
        self._rows, self._places = rows, stock.places[rows]
        self._block: Block | None = None
        self._given_up = self._decomposing = False

    def solve(self, dual: Dual, start: Snapshot | None = None, key: int | None = None) -> Solutions:
        """Snapshots are kept by `key`, if there is one. A solve that had one resumes there instead."""
        if dual.part_count > 1:
            found = self._in_parts(dual, start.beta if start else dual.start)
        else:
            checkpointing = self._worker.checkpointing(key)
            start = checkpointing.resume or start
            if start and not np.array_equal(start.rows, dual.rows):
                raise ValueError("the snapshot is of another problem")
            found = self._whole(dual, start, checkpointing)
        tolerance, endings = self._worker.settings.tolerance, found.endings
        if len(lost := unresolved(self._kernel, self.stock, self._rows[dual.rows], found.beta, tolerance)):
            parts = dual.parts[lost]
            endings[parts[endings[parts] == 0]] = ENDINGS.index("stalled")
        self._worker.cut_short |= any(ENDINGS[x].endswith("limit") for x in found.endings[found.endings > 0])
        return found

    def _whole(self, dual: Dual, start: Snapshot | None, checkpointing: Checkpointing) -> Solutions:
        """Each way but the last may hand on the point that it has reached."""
        worker, checkpointing = self._worker, replace(checkpointing, resume=start)
        if self.stock.comm.size > 1:
            return Solutions.of(dual, self._together(dual, checkpointing))
        ways = [] if worker.settings.steered else [self._in_bundle, self._in_block]
        if worker.device.name == "cpu" and by_weights(self._kernel, worker.settings):
            tiny = not dual.primal and len(dual.rows) <= _TINY and not self._is_stiff(dual)
            ways.insert(2 * tiny, self._by_weights)
        for way in ways:
            if isinstance(outcome := way(dual, checkpointing), Solutions):
                return outcome
            checkpointing = replace(checkpointing, resume=outcome)
        return Solutions.of(dual, self._loop.solve(dual, self._settings(), checkpointing))

    def _in_parts(self, dual: Dual, start: Vector) -> Solutions:
        """Solve them as a bundle and then, while there is time, one by one what that leaves."""
        worker = self._worker
        if bundled := self.stock.comm.size == 1 and not (worker.settings.steered or self._is_stiff(dual)):
            checkpointing = replace(worker.checkpointing(None), resume=Snapshot.at(dual.rows, start))
            found = self._bundle.solve(dual, worker.settings.tolerance, worker.deadline, checkpointing)
            assert isinstance(found, Solutions)
        else:
            found = Solutions.at(dual, start.copy(), np.zeros(len(start)), 0, "time-limit")
        for part in found.endings.nonzero()[0].tolist():
            if bundled and perf_counter() > worker.deadline:
                break
            own = slice(*dual.parts.searchsorted([part, part + 1]).tolist())
            alone = dual.some(own)
            alone.start = found.beta[own]
            found.put(part, own, Bench(worker, self.stock, self._kernel, self._rows[own]).solve(alone))
        return found

    def _in_bundle(self, dual: Dual, checkpointing: Checkpointing) -> Solutions | Snapshot | None:
        worker = self._worker
        if (
            self._given_up
            or worker.device.name != "cpu"
            or not fits_bundle(len(dual.rows), self.stock, self._kernel)
        ):
            return checkpointing.resume
        outcome = self._bundle.solve(dual, worker.settings.tolerance, worker.deadline, checkpointing)
        self._given_up = not isinstance(outcome, Solutions)
        return outcome

    def _in_block(self, dual: Dual, checkpointing: Checkpointing) -> Solutions | Snapshot | None:
        worker, (rows, engine) = self._worker, self._ground
        tolerance, memory = worker.settings.tolerance, worker.budget.cache_bytes
        if self._decomposing or not fits_block(len(dual.rows), self._solves, engine.profile, memory):
            return checkpointing.resume
        if self._block is None:
            radius, once = squared_radius(self._kernel, self.stock), self._solves == 1
            self._block = Block(rows[dual.rows], engine, radius, tolerance, once, worker.telemetry)
        outcome = self._block.solve(dual, tolerance, worker.deadline, checkpointing)
        if not isinstance(outcome, Solutions):
            self._block, self._decomposing = None, True
        return outcome

    def _by_weights(self, dual: Dual, checkpointing: Checkpointing) -> Solutions | Snapshot | None:
        worker, (rows, _) = self._worker, self._ground
        form = Form(dual, Design(rows.samples, worker.device), rows.index[dual.rows])
        return solve_linear(form, worker.settings, worker.deadline, checkpointing, worker.telemetry)

    def _is_stiff(self, dual: Dual) -> bool:
        """Whether samples are so long that even a tiny problem needs weights, or is quicker by them."""
        if not by_weights(self._kernel, self._worker.settings):
            return False
        norm, parts = self._ground[1].profile.largest_norm, dual.part_count
        narrow = self.stock.shard.samples.shape[1] * parts < len(dual.rows)
        return norm > COARSE**2 or (narrow and norm * (dual.upper - dual.lower).max() > _STIFF * parts**2)

    def _together(self, dual: Dual, checkpointing: Checkpointing) -> Solution:
        stock, held = self.stock, self._places >= 0
        ids, own = np.flatnonzero(held), held[dual.rows]
        every = np.array_equal(self._places[ids], np.arange(len(stock.shard.rows)))
        shard = Shard(stock.shard.samples if every else stock.shard.samples[self._places[ids]], ids)
        part = dual.some(own, ids.searchsorted(dual.rows[own]))
        return solve(
            part, shard, self._kernel, self._settings(), stock.comm, self._worker.telemetry, checkpointing
        )

    def _settings(self) -> Settings:
        worker = self._worker
        if worker.deadline == math.inf:
            return worker.settings
        return replace(worker.settings, time_limit=worker.deadline - perf_counter())

    @cached_property
    def _ground(self) -> tuple[Rows, Engine]:
        samples, profile = self.stock.arranged(self._kernel)
        device, shelves = self._worker.device, self._worker.shelves
        return Rows(samples, self._places), Engine(
            self._kernel, profile, shelves.serving(device) if shelves else device
        )

    @cached_property
    def _bundle(self) -> Bundle:
        return Bundle(self.stock, *self._ground, self._worker.budget.cache_bytes, self._worker.telemetry)

    @cached_property
    def _loop(self) -> Loop:
        worker, stock, (rows, engine) = self._worker, self.stock, self._ground
        # A class must have the same columns in each of its pairs, for its shelf to serve them all.
        first = stock.first_equal(self._places, worker.shelves.classes if worker.shelves else None)
        return Loop(rows, np.arange(len(rows)), first, engine, worker.budget, stock.comm, worker.telemetry)
