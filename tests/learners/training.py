"""Short ways to train and search on whole data, and the peer's answers."""

from dataclasses import replace

import numpy as np
from sklearn import svm

from kubesvm.learners.fitting import fit
from kubesvm.learners.folds import folds_of
from kubesvm.learners.grid import Cell, axes_of, cells_of
from kubesvm.learners.prediction import Predictor, unchanged
from kubesvm.learners.questions import Truth
from kubesvm.learners.tuning import Search
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import CLASSIFIERS, Task
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.shard import equal_share
from kubesvm.solver.settings import Settings
from kubesvm.solver.workshop import Workshop
from kubesvm.telemetry.record import Telemetry
from tests.solver import reference

RBF = Kernel("rbf", 0.2)
TASKS = {
    "c-svc": Task(c=3),
    "nu-svc": Task("nu-svc", nu=0.4),
    "one-class": Task("one-class", nu=0.2),
    "epsilon-svr": Task("epsilon-svr", c=2, epsilon=0.2),
    "nu-svr": Task("nu-svr", c=2, nu=0.3),
}


def data(task, rows, classes=3, features=5, seed=0):
    """Overlapping classes, or a wave with noise. One class is marked 1 near the middle and −1 elsewhere."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(rows) % classes
    X = rng.normal(size=(rows, features)) + rng.normal(size=(classes, features))[y] * 2 / features**0.5
    if task.type == "one-class":
        return X, np.where(np.abs(X).max(axis=1) < 2.5, 1.0, -1.0)
    return X, y if task.type in CLASSIFIERS else np.sin(X).sum(axis=1) + 0.2 * rng.normal(size=rows)


def truth_of(task, y, weights=None):
    weights = np.ones(len(y)) if weights is None else weights
    if task.type not in CLASSIFIERS:
        return Truth(y, weights)
    labels, classes = np.unique(y, return_inverse=True)
    return Truth(classes.astype(float), weights, labels.astype(float), [str(label) for label in labels])


def workshop_of(X, comm=None, telemetry=None, keeping=None, **settings):
    comm, settings = comm or Communicator(), Settings(**{"device": reference.DEVICE, **settings})
    return Workshop(equal_share(X, comm), X.shape[0], settings, comm, telemetry or Telemetry(), keeping)


def train(task, X, y, kernel=RBF, weights=None, **others):
    return fit(task, kernel, truth_of(task, y, weights), workshop_of(X, **others))


def search(task, X, y, grid, kernel=RBF, metric=None, scale="none", **others):
    """Return the cells, each row's fold of three, and the scores."""
    truth, base = truth_of(task, y), Cell(task, kernel)
    cells, folds = cells_of(base, axes_of(base, grid)), folds_of(truth, None, 3, 0)
    return cells, folds, Search(cells, folds, truth, metric, scale).run(workshop_of(X, **others))


def values(model, X, **others):
    return Predictor(model).apply(unchanged, X, device=reference.DEVICE, **others)


def peer(task, kernel=RBF, tol=1e-6):
    shared = {"kernel": kernel.type, "gamma": kernel.gamma, "tol": tol}
    return {
        "c-svc": lambda: svm.SVC(C=task.c, decision_function_shape="ovo", **shared),
        "nu-svc": lambda: svm.NuSVC(nu=task.nu, decision_function_shape="ovo", **shared),
        "one-class": lambda: svm.OneClassSVM(nu=task.nu, **shared),
        "epsilon-svr": lambda: svm.SVR(C=task.c, epsilon=task.epsilon, **shared),
        "nu-svr": lambda: svm.NuSVR(C=task.c, nu=task.nu, **shared),
    }[task.type]()


def peer_values(task, X, y, kernel=RBF, weights=None):
    fitted = peer(task, kernel).fit(X, y, sample_weight=weights)
    found = getattr(fitted, "decision_function", fitted.predict)(X).reshape(len(X), -1)
    return -found if len(getattr(fitted, "classes_", ())) == 2 else found


def with_probability(task):
    return replace(task, probability=True)
