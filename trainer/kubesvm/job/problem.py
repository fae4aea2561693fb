"""The problem that a plan poses, as one rank holds it."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from kubesvm.arrays import Vector
from kubesvm.data.scaling import Scaling, fit_scaling
from kubesvm.data.sources import read_test_data, read_training_data
from kubesvm.data.svmlight import Dataset, format_number
from kubesvm.data.uri import redacted
from kubesvm.errors import InputError
from kubesvm.job import scoring
from kubesvm.job.plan import Plan
from kubesvm.job.report import counted
from kubesvm.job.world import together
from kubesvm.learners.svc import libsvm_classes, svc_dual
from kubesvm.model.dual import Dual
from kubesvm.model.files import check_format_holds
from kubesvm.model.kernel import Kernel
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.shard import Shard, equal_share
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


def load_problem(plan: Plan, comm: Communicator, display: Display) -> Problem:
    """Return this rank's part of the problem. Every rank must call this."""
    with together(comm):
        problem = _load(plan, comm, display)
    _check_same_data(problem.fingerprint, plan, comm)
    return problem


def _load(plan: Plan, comm: Communicator, display: Display) -> Problem:
    """Read the data, and keep this rank's share. Test data is read now, so that its faults show early."""
    name = redacted(plan.train)
    data = read_training_data(plan.train)
    classes = libsvm_classes(data.labels, name)
    check_format_holds(plan.model_path, classes, scaled=plan.scale != "none")
    test = None
    if plan.test:
        test = read_test_data(plan.test, data.first_index)
        scoring.warn_of_unknown_labels(test, classes, display)
        part = equal_share(test.samples, comm)
        test = Dataset(part.samples, test.labels[part.rows], test.first_index)

    rows, features = data.samples.shape
    kernel = plan.model.kernel.kernel(features)
    shard, scaling = equal_share(data.samples, comm), None
    if plan.scale != "none":
        scaling = fit_scaling(data.samples, plan.scale, shift_matters=kernel.type in _SHIFT_MATTERS)
        shard = replace(shard, samples=scaling.apply(shard.samples))

    labels = data.labels[shard.rows]
    weights = np.ones(len(labels))
    for label, weight in plan.class_weights.items():
        if label not in classes:
            raise InputError(f"the label {format_number(label)} has a weight, but is not in {name}")
        weights[labels == label] = weight
    fingerprint = hashlib.sha256(data.labels.tobytes() + data.samples.data.tobytes()).hexdigest()
    display.note(f"Read {rows:,} samples of {counted(features, 'feature')} from {name}")
    dual = svc_dual(labels == classes[0], plan.model.c, weights)
    return Problem(
        dual, shard, test, kernel, classes, scaling, data.first_index, (rows, features), fingerprint
    )


def _check_same_data(fingerprint: str, plan: Plan, comm: Communicator) -> None:
    fingerprints = comm.concatenate(np.frombuffer(bytes.fromhex(fingerprint), np.uint8)[None])
    with together(comm):
        if fingerprint != fingerprints[0].tobytes().hex():
            raise InputError(f"{redacted(plan.train)} differs from what rank 0 read there")
