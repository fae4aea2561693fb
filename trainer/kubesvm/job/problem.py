"""The problem that a plan poses, as one rank holds it."""

from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from kubesvm.arrays import Vector
from kubesvm.backends.devices import check_device
from kubesvm.data.base import Part
from kubesvm.data.fingerprint import fingerprint
from kubesvm.data.peers import Peers
from kubesvm.data.scaling import Scaling, fit_scaling
from kubesvm.data.sources import open_source
from kubesvm.data.svmlight import Dataset, format_number
from kubesvm.data.uri import redacted
from kubesvm.errors import InputError
from kubesvm.job.conference import conference
from kubesvm.job.plan import Plan
from kubesvm.job.report import counted
from kubesvm.job.scoring import warn_of_unknown_labels
from kubesvm.learners.svc import libsvm_classes, svc_dual
from kubesvm.model.dual import Dual
from kubesvm.model.files import check_format_holds
from kubesvm.model.kernel import Kernel
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.shard import Shard
from kubesvm.solver.probe import first_shares
from kubesvm.telemetry.display import Display

_SHIFT_MATTERS = ("polynomial", "sigmoid")
"""Shifting the samples leaves an RBF kernel as it is, and the intercept absorbs it in a linear one."""


@dataclass(frozen=True)
class Problem:
    """One rank's part of the data, and what it knows of the whole."""

    dual: Dual
    shard: Shard
    test: Dataset | None
    kernel: Kernel
    classes: Vector
    scaling: Scaling | None
    first_index: int
    shape: tuple[int, int]
    fingerprint: str
    """Names the training data before scaling. It is the same for any ranks and shares."""


def load_problem(plan: Plan, comm: Communicator, display: Display) -> Problem:
    """Read this rank's share of the data. Every rank must call this, and if one fails, all do."""
    with ExitStack() as stack:
        with conference(comm) as peers:
            settings = plan.settings(comm.rank, comm.size)
            check_device(settings.device)
            source = stack.enter_context(open_source(plan.train))
            survey = source.survey(peers) if comm.size > 1 else None
        shares = first_shares(survey.samples, survey.rows, settings, comm) if survey else np.ones(1)
        with conference(comm) as peers:
            return _pose(source.read(shares, peers), shares, plan, peers, display)


def _pose(part: Part, shares: Vector, plan: Plan, peers: Peers, display: Display) -> Problem:
    """Test data is read now, so that its faults show early."""
    name, data = redacted(plan.train), part.data
    classes = libsvm_classes(part.all_labels, name)
    check_format_holds(plan.model_path, classes, scaled=plan.scale != "none")
    test = None
    if plan.test:
        with open_source(plan.test, schema=part.schema) as source:
            test = source.read(shares, peers)
        warn_of_unknown_labels(test.all_labels, classes, display)

    rows, features = part.total_rows, data.samples.shape[1]
    kernel = plan.model.kernel.kernel(features)
    samples, scaling = data.samples, None
    if plan.scale != "none":
        scaling = fit_scaling(samples, plan.scale, kernel.type in _SHIFT_MATTERS, peers)
        samples = scaling.apply(samples)

    weights = np.ones(len(data.labels))
    for label, weight in plan.class_weights.items():
        if label not in classes:
            raise InputError(f"the label {format_number(label)} has a weight, but is not in {name}")
        weights[data.labels == label] = weight
    display.note(f"Read {rows:,} samples of {counted(features, 'feature')} from {name}")
    return Problem(
        dual=svc_dual(data.labels == classes[0], plan.model.c, weights),
        shard=Shard(samples, part.rows),
        test=test.data if test else None,
        kernel=kernel,
        classes=classes,
        scaling=scaling,
        first_index=data.first_index,
        shape=(rows, features),
        fingerprint=fingerprint(part, peers),
    )
