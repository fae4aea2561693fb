"""The figures of a solution, gathered from all ranks."""

import numpy as np

from kubesvm.arrays import Indices, Matrix, Vector
from kubesvm.backends.variables import Variables
from kubesvm.model.dual import Dual
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.shard import Shard, join_rows
from kubesvm.solver.working_set import WorkingSet


def objective(variables: Variables, comm: Communicator) -> float:
    own = 0.5 * (variables.beta * (variables.gradient() + variables.linear)).sum()
    return float(comm.total(np.array([own]))[0])


def thresholds(variables: Variables, last: WorkingSet, comm: Communicator) -> Vector:
    """Return each group's mean gradient over free variables or, with none, the middle of its range."""
    free, size = variables.free(), variables.group_count
    sums = comm.total(np.bincount(variables.group[free], variables.gradient(free), size))
    counts = comm.total(np.bincount(variables.group[free], minlength=size))
    return np.where(counts > 0, sums / np.maximum(counts, 1), last.middle)


def support_of(dual: Dual, beta: Vector, shard: Shard, comm: Communicator) -> tuple[Indices, Matrix, Vector]:
    """Return the support vectors' places in the whole data set, their samples and their coefficients."""
    coefficients = np.bincount(dual.rows, beta, len(shard.rows)).astype(np.float64)
    own = np.flatnonzero(coefficients)
    support, vectors = comm.concatenate(shard.rows[own]), join_rows(shard.samples[own], comm)
    order = np.argsort(support)
    if (order != np.arange(len(order))).any():
        vectors = vectors[order]
    return support[order], vectors, comm.concatenate(coefficients[own])[order]
