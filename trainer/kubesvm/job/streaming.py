"""What each rank does for a plan whose algorithm is sgd."""

import math
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from kubesvm.arrays import Indices, Matrix, Vector
from kubesvm.data.stream.feed import Feed
from kubesvm.errors import InputError
from kubesvm.job.census import serve_metrics
from kubesvm.job.checkpoints import resumed_fields
from kubesvm.job.descending import Descent, Place
from kubesvm.job.figures import model_figures
from kubesvm.job.flow import Flow, load_flow
from kubesvm.job.pacing import Pacer, rounds_in_epoch
from kubesvm.job.report import Results, Score
from kubesvm.job.resumable import resumably
from kubesvm.job.rules import SGD_ON_CPUS
from kubesvm.job.spreads import advice_on
from kubesvm.job.testing import mark_batches
from kubesvm.job.trainer import Trainer
from kubesvm.job.world import together
from kubesvm.learners.sgd.learner import LANDMARKS, Learner, sample_size
from kubesvm.model.trained import Model
from kubesvm.parallel.host import usable_threads
from kubesvm.parallel.route import Route
from kubesvm.solver.settings import Settings

_MOST_SCORES = 2**21  # that are ranked for the AUC
_SAMPLE_VALUES, _LEAST_SAMPLE = 2**22, 256
_FINISHED = "converged", "epochs"


class StreamTrainer(Trainer):
    def run(self) -> Results | None:
        plan, comm, telemetry = self._plan, self._comm, self._telemetry
        with together(comm):
            if not SGD_ON_CPUS.holds(plan):  # as it may not after --device
                raise InputError(SGD_ON_CPUS.message)
            settings = replace(plan.settings(comm.rank, comm.size), device="cpu")
            threads = settings.threads or usable_threads(comm)
        serve_metrics(telemetry, self._course, comm, self._display)
        with ExitStack() as stack:
            flow = load_flow(plan, comm, self._display, threads, stack)
            telemetry.rows = flow.train.rows
            telemetry.lap("load")
            telemetry.watch(comm.traffic)
            started = time.perf_counter()
            model, fields, unscaled = self._descend(flow, settings, threads, started)
            seconds = time.perf_counter() - started
            fields["test"] = self._mark(model, flow, threads)
        return self._results(model, flow, fields, started, seconds, unscaled)

    def _descend(
        self, flow: Flow, settings: Settings, threads: int, started: float
    ) -> tuple[Model, dict[str, Any], str | None]:
        plan, comm, task = self._plan, self._comm, self._plan.task()
        held = comm.stack(np.array(flow.train.rows)).astype(np.int64)
        pacer = Pacer(held, rounds_in_epoch(held, *_sizes(flow, settings)), settings.shares == "speed")
        with resumably(plan, flow, comm, self._display) as keeping:
            resumed, sample = resumed_fields(keeping.ledger), self._sample(flow, held, settings)
            posed = task, flow.kernel, 1 / (task.c * flow.weight), len(flow.labels)
            learner = Learner(*posed, settings, self._telemetry, *sample, comm)
            self._telemetry.threads = threads
            descent = Descent(flow, learner, pacer, comm, keeping)
            ending = descent.run(threads, started)
        model = learner.model(flow.labels, ending in _FINISHED)
        model, last = replace(model, scaling=flow.scaling, schema=flow.schema), descent.progress()
        self._course.finish(replace(last, support_vectors=model.vectors.shape[0]), model.converged)
        fields = self._figures(model, descent.place) | resumed | {"ending": ending, "gap": last.gap}
        return model, fields, None if flow.scaling else advice_on(sample[0], flow.kernel, flow.schema)

    def _sample(self, flow: Flow, held: Indices, settings: Settings) -> tuple[Matrix, Vector]:
        """Give rank 0 some prepared rows of every rank, in random order, and their targets."""
        comm, stream, size = self._comm, flow.train, sample_size(flow.kernel, settings)
        if flow.kernel.type == "linear":
            size = min(size, max(_LEAST_SAMPLE, _SAMPLE_VALUES * flow.shape[0] // (stream.census.values + 1)))
        counts = np.minimum(held, np.ceil(size * held / held.sum()).astype(np.int64))
        with together(comm):
            parts = [flow.prepared(stream.load([], None))]
            if stream.rows:
                with closing(
                    Feed(stream, flow.prepared, [settings.seed, comm.size + comm.rank], 0, 1)
                ) as feed:
                    parts = list(feed.take(int(counts[comm.rank])))
        own, route = [part.samples for part in parts], Route.to_one(comm, counts)
        samples = route.carry_matrix(sparse.vstack(own, "csr") if sparse.issparse(own[0]) else np.vstack(own))
        targets = route.carry(np.concatenate([part.labels for part in parts]))
        order = np.random.default_rng(settings.seed).permutation(len(targets))
        return samples[order], targets[order]

    def _figures(self, model: Model, place: Place) -> dict[str, Any]:
        task = self._plan.task()
        return model_figures(model, task) | {
            "approximate": True,
            "objective": place.running_cost,
            "cost": place.running_cost,
            "loss": task.loss,
            "epochs": len(place.costs),
            "rows_seen": place.rows,
            "rounds": place.rounds,
            "support_vectors": model.vectors.shape[0],
            "bounded_support_vectors": 0,
            "precision": "float32",
            "probability": model.calibration is not None,
        }

    def _mark(self, model: Model, flow: Flow, threads: int) -> Score | None:
        if not (test := flow.test):
            return None
        ranked = _MOST_SCORES / (test.census.rows * max(1, len(flow.labels)))
        means = threads, self._telemetry.device, self._plan.solver.cache_mb
        batches = test.scan(lambda data: data, threads)
        return mark_batches(model, batches, test.census.labels, test.schema, self._comm, means, ranked)


def _sizes(flow: Flow, settings: Settings) -> tuple[float, float]:
    """Return roughly the products that a row takes, and the model's weights."""
    (rows, width), values = flow.shape, flow.train.census.values
    functions, row = len(flow.labels) if len(flow.labels) > 2 else 1, math.ceil(values / rows)
    if flow.kernel.type == "linear":
        return functions * (row + 8), functions * min(width, values)
    landmarks = min(rows, settings.sgd.landmarks or LANDMARKS)
    return landmarks * (row + functions + 16 + functions * landmarks / 256), landmarks * functions
