"""Slow, obvious versions of what the solver computes, and a short way to call it."""

from types import SimpleNamespace

import numpy as np
import scipy.sparse
from scipy.spatial.distance import cdist
from sklearn.svm import SVC

from kubesvm.learners.duals import pose
from kubesvm.learners.prediction import Predictor, unchanged
from kubesvm.model.dual import Dual
from kubesvm.model.task import Task
from kubesvm.model.trained import Model
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.shard import equal_share
from kubesvm.solver.loop import solve
from kubesvm.solver.settings import Settings
from kubesvm.solver.solution import Solutions
from kubesvm.telemetry.record import Telemetry

DEVICE = "cpu"
"""Where solves and predictions run unless a test says otherwise."""
METHODS = {
    "smo": {"algorithm": "smo"},
    "dai-fletcher": {"algorithm": "pgpdt", "projection": "dai-fletcher"},
    "gvpm": {"algorithm": "pgpdt", "projection": "gvpm"},
}


def dense(X):
    return np.asarray(X.toarray() if scipy.sparse.issparse(X) else X, np.float64)


def gram(kernel, X, Z):
    if kernel.type == "rbf" and all(
        scipy.sparse.issparse(x) and abs(x.data).max(initial=0) <= 1 for x in (X, Z)
    ):
        X, Z = (scipy.sparse.csr_array(x, dtype=np.float64) for x in (X, Z))  # so small, nothing cancels
        squares = X.power(2).sum(axis=1)[:, None] + Z.power(2).sum(axis=1) - 2 * (X @ Z.T).toarray()
        return np.exp(-kernel.gamma * squares)
    X, Z = dense(X), dense(Z)
    if kernel.type == "rbf":
        return np.exp(-kernel.gamma * cdist(X, Z, "sqeuclidean"))
    if kernel.type == "linear":
        return X @ Z.T
    inner = kernel.gamma * X @ Z.T + kernel.coef0
    return np.tanh(inner) if kernel.type == "sigmoid" else inner**kernel.degree


def svc_dual(positive, C, weights):
    return pose(Task(c=C), np.where(positive, 1.0, -1.0), weights)


def expand(kernel, vectors, coefficients, intercept, X, device="cpu"):
    model = Model("epsilon-svr", kernel, vectors, coefficients[None], np.array([intercept]))
    return Predictor(model).apply(unchanged, X, device=device)[:, 0]


def solve_dual(dual, X, kernel, telemetry=None, comm=None, keeping=None, **settings):
    """Deal out the rows of a whole problem, with their variables, and solve it. Add its support vectors."""
    comm = comm or Communicator()
    own = dual.rows % comm.size == comm.rank
    box, rows = (x[own] for x in (dual.linear, dual.lower, dual.upper)), dual.rows[own] // comm.size
    part = Dual(*box, rows, dual.groups[own], dual.start[own])
    solution = solve(
        part,
        equal_share(X, comm),
        kernel,
        Settings(**{"device": DEVICE, **settings}),
        comm,
        telemetry or Telemetry(),
        keeping,
    )
    coefficients = np.bincount(solution.rows, solution.beta)
    support = np.flatnonzero(coefficients)
    more = {"support": support, "vectors": X[support], "coefficients": coefficients[support]}
    found = Solutions.of(dual.some(order := np.argsort(dual.rows, kind="stable"), dual.rows[order]), solution)
    more |= {"thresholds": found.thresholds[0], "objective": found.objectives.item()}
    return SimpleNamespace(**vars(solution), **more, converged=solution.converged)


def train(X, y, C, kernel, comm=None, telemetry=None, **settings):
    """Solve C-SVC for labels of ±1."""
    return solve_dual(svc_dual(y > 0, C, np.ones(len(y))), X, kernel, telemetry, comm, **settings)


def decisions(solution, kernel, X):
    return expand(kernel, solution.vectors, solution.coefficients, -solution.thresholds[0], X, device=DEVICE)


def libsvm(X, y, C, kernel, **options):
    name = "poly" if kernel.type == "polynomial" else kernel.type
    settings = {"gamma": kernel.gamma, "degree": kernel.degree, "coef0": kernel.coef0}
    return SVC(C=C, kernel=name, **settings, **options).fit(dense(X), y)


def assert_optimal(solution, X, y, C, kernel, tolerance=1e-3):
    """Check feasibility, the gap and the reported objective, from the definition and in float64."""
    beta = np.zeros(len(y))
    beta[solution.support] = solution.coefficients
    alpha = y * beta
    assert solution.converged
    assert alpha.min() >= 0
    assert alpha.max() <= C
    assert abs(beta.sum()) <= 1e-9 * alpha.sum()
    parts = (X[first : first + 5000] for first in range(0, len(y), 5000))
    gradient = (
        np.concatenate([gram(kernel, x, X[solution.support]) @ solution.coefficients for x in parts]) - y
    )
    can_rise, can_fall = np.where(y > 0, alpha < C, alpha > 0), np.where(y > 0, alpha > 0, alpha < C)
    assert gradient[can_fall].max() - gradient[can_rise].min() < tolerance
    np.testing.assert_allclose(solution.objective, beta @ (gradient - y) / 2, rtol=1e-4)


def blobs(rows, features, seed=0, overlap=1.0):
    rng = np.random.default_rng(seed)
    y = np.where(np.arange(rows) % 2 == 0, 1.0, -1.0)
    return rng.normal(size=(rows, features)) + y[:, None] / (overlap * features**0.5), y


def words(rows, features, seed=0, entries=12):
    """Unit rows with a few common features and many rare ones, as text has."""
    rng = np.random.default_rng(seed)
    places = np.repeat(np.arange(rows), entries), (features ** rng.random(entries * rows)).astype(int) - 1
    X = scipy.sparse.csr_array((rng.random(entries * rows), places), (rows, features))
    X = scipy.sparse.csr_array(X.multiply(1 / np.sqrt(X.multiply(X).sum(axis=1))[:, None]))
    score = X @ rng.normal(size=features) + 0.2 * rng.normal(size=rows)
    return X, np.where(score > np.median(score), 1.0, -1.0)
