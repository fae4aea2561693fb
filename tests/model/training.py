"""Small models of any kind, trained in this process."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from kubesvm.backends.precomputed import Precomputed
from kubesvm.learners.fitting import fit
from kubesvm.learners.questions import Truth
from kubesvm.model.files import encode_model
from kubesvm.model.task import CLASSIFIERS
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.shard import equal_share
from kubesvm.solver.settings import Settings
from kubesvm.solver.workshop import Workshop
from kubesvm.telemetry.record import Telemetry


def train(samples, targets, task, kernel):
    """Classes are in the order in which they first appear, as in LIBSVM."""
    weights, comm = np.ones(len(targets)), Communicator()
    truth = Truth(np.array(targets, float), weights)
    if task.type in CLASSIFIERS:
        labels = list(dict.fromkeys(targets))
        places = np.array([labels.index(target) for target in targets], float)
        truth = Truth(places, weights, np.array(labels, float), list(map(str, labels)))
    if kernel.type == "precomputed":
        kernel = Precomputed.of(samples)
        samples = kernel.samples()
    workshop = Workshop(equal_share(samples, comm), len(targets), Settings(threads=1), comm, Telemetry())
    return fit(task, kernel, truth, workshop).model


def save(model, path, **changes):
    Path(path).write_bytes(encode_model(replace(model, **changes), Path(path)))
    return str(path)
