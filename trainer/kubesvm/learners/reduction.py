"""A trained model with fewer support vectors: so many, or the fewest that lose little."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from kubesvm.arrays import Indices, Matrix
from kubesvm.backends.base import Device
from kubesvm.backends.devices import open_cpu
from kubesvm.backends.gram import Gram, gram_of
from kubesvm.backends.layout import arrange
from kubesvm.backends.products import products_on
from kubesvm.backends.samples import every_row
from kubesvm.errors import InputError
from kubesvm.learners.judging import Evidence, Judge
from kubesvm.model.linear import linear_model, weights_of
from kubesvm.model.task import Multiclass, Target
from kubesvm.model.trained import Model, class_pairs
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.host import usable_threads
from kubesvm.solver.reduction import AT_ONCE, Reduced, Reducer

MAX_PAIRED_CLASSES = 256


@dataclass(frozen=True)
class Reduction:
    model: Model
    kept: Indices
    """Where its vectors stood in the full model. It is empty for a linear model's weights."""
    shortfall: str | None = None
    """Why it is not as small as was wanted."""
    loss: float | None = None
    """In points, where that chose the size."""
    basis: str | None = None
    """What the loss was measured in, and on."""


def check_target(target: Target, classes: int, multiclass: Multiclass) -> None:
    """Refuse what no model of so many classes could be reduced to."""
    if multiclass == "pairs" and classes > MAX_PAIRED_CLASSES:
        raise InputError(
            f"cannot reduce the pairs of {classes:,} classes: the limit is {MAX_PAIRED_CLASSES}. "
            "Train each class against the rest."
        )
    if target.count is not None and target.count < _fewest(classes, multiclass):
        raise InputError(
            f"cannot reduce to {target.count:,}: the pairs of {classes} classes need a support vector of "
            f"each class. Ask for {classes} or more."
        )


def reduce_model(
    model: Model,
    target: Target,
    evidence: Evidence | None = None,
    threads: int | None = None,
    seed: int = 0,
    kernel_rows: Matrix | None = None,
) -> Reduction:
    """`evidence` measures a loss, and serves nothing else.

    A precomputed kernel needs `kernel_rows`: the samples that it was trained on, as it would predict them.
    """
    if model.forest:
        raise InputError(
            "a tree-committee has no support vectors to reduce; train one with fewer or shallower trees"
        )
    if model.task == "structured":
        raise InputError("a structured model holds weights, and has no support vectors to reduce")
    size, fewest = model.coefficients.shape[1], _fewest(len(model.labels), model.multiclass)
    wanted = target.count or math.floor((target.share or 1) * size + 1e-9)
    count = min(size, max(wanted, fewest))
    if model.kernel.type == "linear" and 0 < len(model.intercepts) <= min(size, max(1, wanted)):
        return Reduction(_collapsed(model), np.arange(0))
    check_target(target, len(model.labels), model.multiclass)
    whole = Reduction(model, np.arange(size))
    if size <= fewest or (target.max_loss is None and count == size):
        return replace(whole, shortfall=f"the model has only {size:,} support vectors, and is left as it was")
    threads = threads or usable_threads(Communicator())
    with open_cpu(threads) as device, products_on(threads) as multiply:
        weights = model.terms().matrix(len(model.intercepts), size)
        owners = _owners(model) if fewest > 1 else None
        reducer = Reducer(_gram(model, kernel_rows, device), weights, count, seed, owners, multiply)
        if target.max_loss is not None:
            judge = Judge(model, evidence, device, seed)
            return _smallest(lambda x: _rebuilt(model, reducer.at(x)), whole, fewest, judge, target.max_loss)
        reduction = _rebuilt(model, reducer.at(count))
    if wanted < len(reduction.model.coefficients.T):
        shortfall = f"that share is {wanted:,} support vectors, but the model needs at least {fewest:,}"
        return replace(reduction, shortfall=shortfall)
    return reduction


def _fewest(classes: int, multiclass: Multiclass) -> int:
    return classes if classes > 2 and multiclass == "pairs" else 1


def _owners(model: Model) -> Indices:
    return np.repeat(np.arange(len(model.labels)), model.counts)


def _collapsed(model: Model) -> Model:
    plain = linear_model(
        model.task, weights_of(model), model.intercepts, model.labels, model.multiclass, True
    )
    return replace(model, vectors=plain.vectors, coefficients=plain.coefficients, counts=plain.counts)


def _smallest(
    at: Callable[[int], Reduction], whole: Reduction, fewest: int, judge: Judge, allowed: float
) -> Reduction:
    """Climb until the loss is allowed, and then halve the last step. Large counts are dear to try."""
    shortfall = f"no fewer support vectors keep the loss within {allowed:g} points, so all are kept"
    best = replace(whole, shortfall=shortfall, loss=0.0)
    low, high = fewest - 1, whole.model.coefficients.shape[1]
    while high - low > max(1, high * (0.02 if low < AT_ONCE else 0.15)):
        step = min(AT_ONCE, max(low + 8, low * 3 // 2)) if low < AT_ONCE else 2 * low
        count = min(step, (low + high) // 2)
        found = at(count)
        if (loss := judge.loss(found.model)) <= allowed:
            best, high = replace(found, loss=loss), count
        else:
            low = count
    return replace(best, basis=judge.basis)


def _rebuilt(model: Model, reduced: Reduced) -> Reduction:
    (lines, vectors, weights), classes = reduced.terms, len(model.labels)
    kept, places = np.unique(vectors, return_inverse=True)
    if model.by_pairs:
        first, second = class_pairs(classes)
        lines = np.where(_owners(model)[vectors] == first[lines], second[lines] - 1, first[lines])
    coefficients = np.zeros((len(model.coefficients), len(kept)))
    coefficients[lines, places] = weights
    smaller = replace(
        model,
        vectors=model.vectors[kept],
        coefficients=coefficients,
        intercepts=model.intercepts + reduced.constants,
        counts=np.bincount(_owners(model)[kept], minlength=classes) if classes else model.counts,
    )
    if not (np.isfinite(coefficients).all() and np.isfinite(smaller.intercepts).all()):
        raise InputError("the kernel overflows as the model is reduced; scale the features, and train again")
    return Reduction(smaller, kept)


def _gram(model: Model, kernel_rows: Matrix | None, device: Device) -> Gram:
    if model.kernel.type != "precomputed":
        samples, _ = arrange(model.vectors, model.kernel, Communicator())
        return gram_of(every_row(samples), model.kernel, device)
    among = None if kernel_rows is None else _among_vectors(model, kernel_rows)
    if among is None or not np.allclose(among, among.T, rtol=1e-3, atol=1e-4 * np.abs(among).max()):
        raise InputError(
            "a model with a precomputed kernel does not hold the kernel values among its support vectors; "
            "give the matrix that it was trained on as the data"
        )
    return lambda down, across: among[np.ix_(down, across)]


def _among_vectors(model: Model, table: Matrix) -> Matrix | None:
    """Feature 0, if the data has one, is a row's number."""
    first, serials = model.schema.first_index, _dense(model.vectors[:, [0]])[:, 0].astype(np.int64)
    numbers = np.arange(1, table.shape[0] + 1) if first else _dense(table[:, [0]])[:, 0]
    if not np.isin(serials, numbers).all() or serials.max() - first >= table.shape[1]:
        return None
    order = np.argsort(numbers, kind="stable")
    return _dense(table[order[numbers.searchsorted(serials, sorter=order)]][:, serials - first])


def _dense(matrix: Matrix) -> Matrix:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, np.float64)
