"""Train a committee of trees."""

import math
from time import perf_counter

import numpy as np
from scipy import sparse

from kubesvm.arrays import Indices, Vector
from kubesvm.errors import InputError
from kubesvm.learners.fitting import Fit
from kubesvm.learners.functions import Figures
from kubesvm.learners.questions import Truth
from kubesvm.learners.trees.bins import find_bins
from kubesvm.learners.trees.committee import Committee
from kubesvm.learners.trees.loops.chance import ONCE, hashed
from kubesvm.learners.trees.loops.growing import link
from kubesvm.learners.trees.loops.state import CLASS_BITS, Limits
from kubesvm.learners.trees.plot import Plot, root_of
from kubesvm.model.forest import LEAF, Forest
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import Multiclass, Task, Trees
from kubesvm.model.trained import Model, layout_of
from kubesvm.parallel.shard import bytes_of
from kubesvm.solver.solution import ENDINGS, Ending
from kubesvm.solver.workshop import Workshop

_TOTAL_WEIGHT = 2**34  # x log x must fit in 63 bits, with its fraction
_SURE_ROWS = 64  # of so many, a bootstrap always takes one


def check(task: Task, truth: Truth) -> None:
    if not truth.weights.any():
        raise InputError("every sample has zero weight")
    if not np.isfinite(truth.weights).all():
        raise InputError("a sample's weight times its class's overflows; give smaller weights")


def fit(task: Task, kernel: Kernel, truth: Truth, workshop: Workshop, vectors_wanted: bool = True) -> Fit:
    """Every rank calls this."""
    check(task, truth)
    trees, settings, stock, threads = task.trees, workshop.settings, workshop.stock, workshop.threads
    deadline, samples = perf_counter() + (settings.time_limit or math.inf), stock.shard.samples
    (plot, masses), usable = plot_of(trees, truth, workshop), np.flatnonzero(truth.weights)

    def key_of(number: int) -> int:
        key = hashed(hashed(settings.seed % 2**63, 1), number)
        while len(usable) < _SURE_ROWS and not len(
            root_of(key, trees.bootstrap, usable, masses[usable]).rows
        ):
            key = hashed(key, 1)
        return key

    members = min(trees.members, settings.max_rounds or trees.members)
    committee = Committee(
        key_of, members, trees.bootstrap, masses, deadline, threads, stock.comm, *workshop.records
    )
    forest = _forest(committee.grow(plot, stock.shard.rows, bytes_of(samples)), plot.bins.columns)
    ending: Ending = "converged" if len(forest) == trees.members else "round-limit"
    ending = "time-limit" if len(forest) < members else ending
    figures = dict.fromkeys(Figures._fields, 0) | {
        "rounds": len(forest),
        "ending": ENDINGS.index(ending),
        "exact": 1,
    }
    return Fit(
        _model(forest, truth.labels, samples.shape[1], ending == "converged"),
        np.empty(0, np.int64),
        Figures(*np.array([[*figures.values()]], np.float64).T),
        {
            "trees": len(forest),
            "leaves": int(np.count_nonzero(forest.features == LEAF)),
            "algorithm": "gain-ratio",
            "problems": 1,
            "rho": None,
            "multiclass": None,
            "probability": True,
        },
    )


def plot_of(trees: Trees, truth: Truth, workshop: Workshop) -> tuple[Plot, Indices]:
    """Return this rank's rows in bins, and every row's mass. Every rank calls this."""
    classes, stock, threads = truth.targets.astype(np.int64), workshop.stock, workshop.threads
    bins = find_bins(stock, classes, np.flatnonzero(truth.weights), threads)
    hand = max(1, min(len(bins.columns), trees.split_features or math.isqrt(len(bins.columns))))
    limits = Limits(trees.max_depth or len(classes), trees.leaf_size, hand)
    plot = Plot(bins.encoded(stock.shard.samples, threads), bins, len(truth.labels), limits)
    weights = _whole(truth.weights)
    if trees.bootstrap:  # weights would hardly move the votes of pure leaves, so they decide who is drawn
        weights = np.ceil(weights * (np.count_nonzero(weights) / weights.sum() * ONCE)).astype(np.int64)
    return plot, weights << CLASS_BITS | classes


def _whole(weights: Vector) -> Indices:
    """Return whole numbers in proportion to the weights. None that is positive becomes zero."""
    shares = weights / weights.max()
    scale = _TOTAL_WEIGHT // (int(np.ceil(shares * 2**20).astype(np.int64).sum()) // 2**20 + 1)
    if (least := weights[weights > 0].min()) >= weights.max() / scale and not (weights / least % 1).any():
        return np.asarray(weights / least, np.int64)  # small numbers are quicker to work with
    return np.asarray(np.maximum(np.rint(shares * scale), weights > 0), np.int64)


def _forest(trees: list[Vector], columns: Indices) -> Forest:
    bounds = np.cumsum([0, *(len(tree) // 2 for tree in trees)])
    (features, targets), thresholds = np.empty((2, bounds[-1]), np.int32), np.empty(bounds[-1])
    for tree, own in zip(trees, map(slice, bounds, bounds[1:]), strict=True):
        link(
            tree.reshape(-1, 2),
            np.empty(len(tree) // 2, np.int64),
            features[own],
            thresholds[own],
            targets[own],
        )
    features[:] = np.append(columns, LEAF).astype(np.int32)[features]
    return Forest(features, thresholds, targets, bounds)


def _model(forest: Forest, labels: Vector, width: int, converged: bool) -> Model:
    multiclass: Multiclass = "rest" if len(labels) > 2 else "pairs"
    rows, functions = layout_of(len(labels), multiclass)
    return Model(
        "tree-committee",
        Kernel("linear"),
        sparse.csr_array((0, width)),
        np.empty((rows, 0)),
        np.zeros(functions),
        labels,
        np.zeros(len(labels), np.int64),
        multiclass,
        converged=converged,
        forest=forest,
    )
