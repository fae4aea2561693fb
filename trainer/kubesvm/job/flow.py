"""The stream that a plan for sgd poses, as one rank holds it."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kubesvm.arrays import Vector
from kubesvm.data.peers import Peers
from kubesvm.data.scaling import fit_scaling_in_batches
from kubesvm.data.schema import Schema
from kubesvm.data.stream.opening import open_stream
from kubesvm.data.stream.windows import Stream
from kubesvm.data.svmlight import Dataset
from kubesvm.data.uri import redacted
from kubesvm.job.classes import classified, weighted
from kubesvm.job.conference import conference
from kubesvm.job.plan import Plan
from kubesvm.job.problem import Outline, reading_note
from kubesvm.job.testing import warn_of_unknown_labels
from kubesvm.learners.evaluation import Marker
from kubesvm.learners.questions import Questions, Truth
from kubesvm.model.files import check_format_holds
from kubesvm.model.task import CLASSIFIERS
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.host import usable_bytes
from kubesvm.telemetry.display import Display

KEPT_BYTES = 2**27
"""The most parsed training data that a host keeps in memory. Test data has a quarter as much."""


@dataclass(frozen=True)
class Flow(Outline):
    train: Stream
    test: Stream | None
    labels: Vector
    """Those of the classes, in the model's order. A regression has none."""
    factors: Vector
    """What each class's weights are multiplied by."""
    weight: float
    """That of all rows."""

    @cached_property
    def _marker(self) -> Marker:
        return Marker("c-svc", self.labels)

    def prepared(self, data: Dataset) -> Dataset:
        """Return scaled samples, with a target and a weight each."""
        targets, weights = data.labels, np.ones(len(data.labels)) if data.weights is None else data.weights
        if len(self.labels):
            classes = self._marker.classes(targets)
            targets, weights = classes.astype(np.float64), weights * self.factors[classes]
        samples = self.scaling.apply(data.samples) if self.scaling else data.samples
        return replace(data, samples=samples, labels=targets, weights=weights)


def load_flow(plan: Plan, comm: Communicator, display: Display, threads: int, stack: ExitStack) -> Flow:
    """Parse this rank's share of the data. Every rank must call this, and if one fails, all do."""
    with conference(comm) as peers:
        reading, shares = plan.data.reading(plan.model.type), np.full(comm.size, 1 / comm.size)
        memory = min(KEPT_BYTES // comm.ranks_on_host, usable_bytes(comm) // 4)

        def opened(location: str, schema: Schema | None, memory: int) -> Stream:
            return stack.enter_context(open_stream(location, reading, schema, shares, peers, threads, memory))

        flow = _pose(opened(plan.data.train, None, memory), plan, peers, threads)
        if plan.data.test:  # it is read now, so that its faults show early
            flow = replace(flow, test=(test := opened(plan.data.test, flow.schema, memory // 4)))
            warn_of_unknown_labels(test.census.labels, flow.labels, test.schema, display)
    display.note(reading_note(*flow.shape, redacted(plan.data.train)))
    return flow


def _pose(stream: Stream, plan: Plan, peers: Peers, threads: int) -> Flow:
    """Each class stands as one row, with the weight of all of its own."""
    name, census, schema, spec = redacted(plan.data.train), stream.census, stream.schema, plan.model
    plain = truth = Truth(np.zeros(1), np.array([census.weight]))
    class_weights, factors = dict[float, float](), np.empty(0)
    if spec.type in CLASSIFIERS:
        plain = classified(Truth(census.labels, census.totals), schema, name)
        truth, class_weights = weighted(plain, spec, schema, name)
    task = replace(plan.task(), multiclass="rest")
    Questions(task, truth).check(task)
    if len(truth.labels):
        factors = (truth.weights / plain.weights)[np.argsort(truth.targets)]
    assert plan.model_path
    check_format_holds(plan.model_path, truth.labels, task.multiclass, schema, plan.data.scale != "none")
    kernel, scaling = spec.kernel.kernel(stream.width), None
    if plan.data.scale != "none":
        scaling = fit_scaling_in_batches(
            lambda work: stream.scan(lambda data: work(data.samples), threads),
            plan.data.scale,
            kernel.minds_shift,
            peers,
        )
    return Flow(
        class_weights=class_weights,
        kernel=kernel,
        scaling=scaling,
        schema=schema,
        shape=(census.rows, stream.width),
        fingerprint=stream.fingerprint,
        train=stream,
        test=None,
        labels=truth.labels,
        factors=factors,
        weight=float(truth.weights.sum()),
    )
