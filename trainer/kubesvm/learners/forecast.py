"""Say early that an exact solve will take hours.

Each support vector costs a row of the kernel matrix, so two small samples show how the time will grow.
"""

import math
from dataclasses import replace

import numpy as np

from kubesvm.arrays import Indices
from kubesvm.errors import InputError
from kubesvm.learners.fitting import fit
from kubesvm.learners.folds import stratified_folds
from kubesvm.learners.questions import Questions, Truth
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import DUALS, Task
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.shard import Shard
from kubesvm.solver.settings import Settings
from kubesvm.solver.workshop import Workshop
from kubesvm.telemetry.record import Telemetry

LONG_SECONDS = 3600.0
_SAMPLE_ROWS, _SAMPLE_SECONDS = 8000, 5.0
_ROWS_EACH = 1.5  # that are computed for a support vector
_DEAREST_SECONDS = 1e-6  # of a kernel value; with that bound, a small problem is not even looked at
_CALIBRATED = 3  # solves that a function with probabilities costs as much as


def long_run_warning(task: Task, kernel: Kernel, truth: Truth, workshop: Workshop) -> str | None:
    """Every rank calls this, and rank 0 gets the warning, if one is due."""
    settings, comm, rows = workshop.settings, workshop.stock.comm, len(truth.targets)
    solves = _ROWS_EACH * (_CALIBRATED if task.probability else 1)
    if (
        settings.algorithm != "auto"
        or task.type not in DUALS
        or kernel.type in ("linear", "precomputed")
        or (settings.time_limit or math.inf) < LONG_SECONDS
        or solves * rows**2 * _DEAREST_SECONDS < LONG_SECONDS
    ):
        return None
    size, questions = workshop.stock.shard.samples.size, Questions(task, truth)
    cores, entries, gpus = comm.total(np.array([workshop.threads, size, settings.device != "cpu"]))
    cycles = 1 + entries / rows / 16
    most = solves * questions.costs.sum() * cycles / 3e9 / cores
    if gpus or most < LONG_SECONDS:
        return None
    folds = stratified_folds(questions.classes, max(4, 4 * rows // _SAMPLE_ROWS), settings.seed)
    chosen = np.flatnonzero(folds < 4)
    samples = workshop.stock.fetch(chosen, comm.rank == 0)
    if comm.rank:
        return None
    trial = Settings(threads=workshop.threads, time_limit=_SAMPLE_SECONDS, seed=settings.seed)
    shares = []
    for own in np.flatnonzero(folds[chosen] == 0), np.arange(len(chosen)):
        known = _sample(truth, chosen[own])
        small = Workshop(
            Shard(samples[own], np.arange(len(own))), len(own), trial, Communicator(), Telemetry()
        )
        try:
            fitted = fit(replace(task, probability=False), kernel, known, small)
        except InputError:  # the sample cannot pose the task
            return None
        sizes = Questions(task, known).sizes
        shares.append(max(1.0, float(fitted.figures.support @ sizes)) / float(sizes @ sizes))
    fall = min(1.0, max(0.25, shares[1] / shares[0]))  # with each fourfold of the rows
    seconds = most * shares[1] * fall ** math.log(rows / len(chosen), 4)
    if seconds < LONG_SECONDS:
        return None
    return (
        f"an exact solve of {rows:,} rows looks like taking {seconds / 3600:,.1f} hours or more here. "
        "More workers or a GPU would shorten it, and sgd gives an approximate model in minutes"
    )


def _sample(truth: Truth, rows: Indices) -> Truth:
    """It leaves out the classes that are too rare to be in it, unless one alone remains."""
    sample = replace(truth, targets=truth.targets[rows], weights=truth.weights[rows])
    present, places = np.unique(sample.targets, return_inverse=True)
    if not len(truth.labels) or len(present) < 2:
        return sample
    return replace(sample, targets=places.astype(np.float64), labels=truth.labels[present.astype(np.int64)])
