"""What each rank does for a plan: load, solve, score and report."""

import time
import zlib
from dataclasses import dataclass, replace

import numpy as np

from kubesvm.arrays import Vector
from kubesvm.backends.cpu.compiling import on_first_compile
from kubesvm.data.scaling import Scaling, fit_scaling
from kubesvm.data.sources import read_test_data, read_training_data
from kubesvm.data.svmlight import Dataset, format_number
from kubesvm.data.uri import redacted
from kubesvm.errors import InputError
from kubesvm.job import scoring
from kubesvm.job.plan import Plan
from kubesvm.job.report import RankReport, Report, Seconds, counted
from kubesvm.job.world import together
from kubesvm.learners.svc import libsvm_classes, svc_dual, svc_model
from kubesvm.model.dual import Dual
from kubesvm.model.files import check_format_holds, encode_model
from kubesvm.model.kernel import Kernel
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.shard import Shard, equal_share
from kubesvm.solver.loop import solve
from kubesvm.telemetry.display import Display
from kubesvm.telemetry.record import PHASES, Telemetry

_SHIFT_MATTERS = ("polynomial", "sigmoid")
"""Shifting the samples leaves an RBF kernel as it is, and the intercept absorbs it in a linear one."""

_COUNTERS = ("rows", "threads", "kernel_evaluations", "cache_hits", "cache_misses", "cache_bytes")


@dataclass(frozen=True)
class _Problem:
    """One rank's part of the data, and what it knows of the whole."""

    dual: Dual
    shard: Shard
    test: Dataset | None
    kernel: Kernel
    classes: Vector
    scaling: Scaling | None
    first_index: int
    shape: tuple[int, int]
    fingerprint: int


def train(plan: Plan, comm: Communicator, display: Display) -> tuple[bytes, Report]:
    """Return the content of the model file, which only rank 0 gets, and the report."""
    with on_first_compile(display.compiling):
        telemetry = Telemetry(on_round=display.progress)
        with together(comm):
            problem = _load(plan, comm, display)
        _check_same_data(problem.fingerprint, plan, comm)
        telemetry.lap("load")

        started = time.perf_counter()
        solution = solve(problem.dual, problem.shard, problem.kernel, plan.solver.settings(), comm, telemetry)
        seconds = time.perf_counter() - started

        with together(comm):
            model, _ = svc_model(solution, problem.kernel, problem.classes)
            model = replace(model, scaling=problem.scaling, first_index=problem.first_index)
            content = encode_model(model, plan.model_path) if comm.rank == 0 else b""
            if problem.test:
                predictions = scoring.predict(model, problem.test, telemetry.threads)
    return content, Report(
        converged=solution.converged,
        ending=solution.ending,
        objective=solution.objective,
        rho=-model.intercept,
        gap=solution.gap,
        support_vectors=len(solution.support),
        bounded_support_vectors=solution.bounded,
        rounds=solution.rounds,
        algorithm=solution.algorithm,
        precision=solution.precision,
        type=plan.model.type,
        c=plan.model.c,
        kernel=problem.kernel,
        rows=problem.shape[0],
        features=problem.shape[1],
        test=scoring.score(predictions, problem.test.labels, comm) if problem.test else None,
        ranks=_rank_reports(telemetry, comm),
        seconds=Seconds(load=telemetry.seconds["load"], train=seconds, total=time.time() - plan.started),
    )


def _load(plan: Plan, comm: Communicator, display: Display) -> _Problem:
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
    fingerprint = zlib.crc32(data.labels.data, zlib.crc32(np.ascontiguousarray(data.samples.data).data))
    display.note(f"Read {rows:,} samples of {counted(features, 'feature')} from {name}")
    dual = svc_dual(labels == classes[0], plan.model.c, weights)
    return _Problem(
        dual, shard, test, kernel, classes, scaling, data.first_index, (rows, features), fingerprint
    )


def _check_same_data(fingerprint: int, plan: Plan, comm: Communicator) -> None:
    fingerprints = comm.concatenate(np.array([fingerprint], np.int64))
    with together(comm):
        if fingerprint != fingerprints[0]:
            raise InputError(f"{redacted(plan.train)} differs from what rank 0 read there")


def _rank_reports(telemetry: Telemetry, comm: Communicator) -> list[RankReport]:
    counts = comm.concatenate(np.array([[getattr(telemetry, name) for name in _COUNTERS]], np.int64))
    seconds = comm.stack(np.array([telemetry.seconds[phase] for phase in PHASES]))
    return [
        RankReport(
            rank=rank,
            seconds=dict(zip(PHASES, seconds[rank].tolist(), strict=True)),
            **dict(zip(_COUNTERS, counts[rank].tolist(), strict=True)),
        )
        for rank in range(comm.size)
    ]
