"""The problem that a plan poses, as one rank holds it."""

from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Matrix, Vector
from kubesvm.backends.devices import check_device
from kubesvm.backends.precomputed import Precomputed
from kubesvm.data.base import Part
from kubesvm.data.fingerprint import fingerprint
from kubesvm.data.peers import Peers
from kubesvm.data.scaling import Scaling, fit_scaling
from kubesvm.data.schema import Schema
from kubesvm.data.sources import open_source
from kubesvm.data.uri import redacted
from kubesvm.errors import InputError
from kubesvm.job.classes import classified, partly_classified, weighted
from kubesvm.job.conference import conference
from kubesvm.job.plan import Plan
from kubesvm.job.report import counted
from kubesvm.job.testing import labelled_part, warn_of_unknown_labels, with_whole_sequences
from kubesvm.job.world import together
from kubesvm.learners.questions import Truth
from kubesvm.model.files import check_format_holds
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import CLASSIFIERS, NUMERIC
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.host import usable_threads
from kubesvm.parallel.shard import Shard
from kubesvm.solver.probe import first_shares
from kubesvm.solver.stock import Stock
from kubesvm.telemetry.display import Display


@dataclass(frozen=True)
class Outline:
    """What every rank knows of the whole data."""

    class_weights: dict[float, float]
    """By label, as the user gave them."""
    kernel: Kernel
    scaling: Scaling | None
    schema: Schema
    shape: tuple[int, int]
    fingerprint: str
    """Names the training data before scaling. It is the same for any ranks and shares."""


@dataclass(frozen=True)
class Problem(Outline):
    """One rank's part of the data."""

    shard: Shard
    """Scaled."""
    unscaled: Shard
    """What a search starts from. With no search, it is `shard`."""
    truth: Truth
    test: Part | None
    serials: Vector | None = None
    """With a precomputed kernel, the feature that holds each row's kernel values."""


def load_problem(plan: Plan, comm: Communicator, display: Display) -> Problem:
    """Read this rank's share of the data. Every rank must call this, and if one fails, all do."""
    precomputed = plan.model.kernel.type == "precomputed"
    with ExitStack() as stack:
        with conference(comm) as peers:
            settings = plan.settings(comm.rank, comm.size)
            check_device(settings.device)
            threads, reading = settings.threads or usable_threads(comm), plan.data.reading(plan.model.type)
            source = stack.enter_context(open_source(plan.data.train, reading, threads=threads))
            survey = source.survey(peers) if comm.size > 1 else None
        shares = first_shares(survey.samples, survey.rows, settings, comm) if survey else np.ones(1)
        with conference(comm) as peers:
            problem = _pose(source.read(shares, peers), shares, plan, peers, display, threads)
    if problem.test and plan.model.structure == "sequence":
        problem = replace(problem, test=with_whole_sequences(problem.test, comm))
    if not precomputed:
        return problem
    table = Stock(problem.shard, problem.shape[0], comm).fetch(np.arange(problem.shape[0]))
    with together(comm):
        return _looking_up(problem, table, redacted(plan.data.train))


def _pose(part: Part, shares: Vector, plan: Plan, peers: Peers, display: Display, threads: int) -> Problem:
    """Test data is read now, so that its faults show early."""
    name, data, schema, spec = redacted(plan.data.train), part.data, part.schema, plan.model

    def whole(values: Array) -> Array:
        rows, parts = map(np.concatenate, peers.gather(part.rows, values))
        ordered = np.empty_like(parts)
        ordered[rows] = parts
        return ordered

    weights = np.ones(part.total_rows) if data.weights is None else whole(data.weights)
    truth, class_weights = Truth(whole(data.labels), weights), dict[float, float]()
    if spec.type == "transductive":
        truth = partly_classified(truth, schema, name, display)
    elif spec.type in CLASSIFIERS:
        truth, class_weights = weighted(classified(truth, schema, name), spec, schema, name)
    if plan.model_path:
        scaled = plan.data.scale != "none"
        check_format_holds(plan.model_path, truth.labels, spec.multiclass, schema, scaled, spec.type)
    test = None
    if plan.data.test:
        with open_source(plan.data.test, plan.data.reading(spec.type), schema, threads) as source:
            test = source.read(shares, peers)
        test = labelled_part(test, peers, display) if spec.type == "transductive" else test
        if test and spec.type not in NUMERIC:
            known = np.array([1.0, -1.0]) if spec.type == "one-class" else truth.labels
            seen = np.concatenate(peers.gather(np.unique(test.data.labels))[0])
            warn_of_unknown_labels(seen, known, test.schema, display)

    rows, features = part.total_rows, data.samples.shape[1]
    kernel, scaling = spec.kernel.kernel(features), None
    shard = unscaled = Shard(data.samples, part.rows)
    if plan.data.scale != "none":
        scaling = fit_scaling(data.samples, plan.data.scale, kernel.minds_shift, peers)
        shard = Shard(scaling.apply(data.samples), part.rows)
    display.note(reading_note(rows, features, name))
    return Problem(
        shard=shard,
        unscaled=unscaled if plan.tune else shard,
        truth=replace(truth, groups=None if data.groups is None else whole(data.groups)),
        class_weights=class_weights,
        test=test,
        kernel=kernel,
        scaling=scaling,
        schema=schema,
        shape=(rows, features),
        fingerprint=fingerprint(part, peers),
    )


def reading_note(rows: int, features: int, name: str) -> str:
    return f"Read {rows:,} samples of {counted(features, 'feature')} from {name}"


def _looking_up(problem: Problem, table: Matrix, name: str) -> Problem:
    """Take the samples for kernel rows. Feature 0, if the data has one, is a row's own number among them."""
    (rows, width), first = table.shape, problem.schema.first_index
    serials = np.arange(1.0, rows + 1) if first else sparse.csr_array(table[:, [0]]).toarray()[:, 0]
    if first and width != rows:
        raise InputError(
            f"{name} has {rows:,} rows of {width:,} values, but a precomputed kernel is square; or start "
            "each row with 0:its number, as LIBSVM does"
        )
    if (wrong := (serials < 1) | (serials >= width + first) | (serials % 1 > 0)).any():
        raise InputError(
            f"{name}: sample {wrong.argmax() + 1:,} starts with 0:{serials[wrong.argmax()]:g}, but with a "
            f"precomputed kernel that is its number, from 1 to {width - 1:,}"
        )
    table = table.toarray() if sparse.issparse(table) else table
    kernel = Precomputed.of(table if first else table.take(serials.astype(np.int64), axis=1))
    shard = Shard(kernel.samples()[problem.shard.rows], problem.shard.rows)
    return replace(problem, shard=shard, unscaled=shard, kernel=kernel, serials=serials)
