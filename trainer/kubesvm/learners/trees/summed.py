"""Splitting a node whose rows are on several ranks, by the sum of their histograms."""

from typing import NamedTuple

import numpy as np

from kubesvm.arrays import Array, Indices
from kubesvm.learners.trees.loops.chance import FIRST_CHILD, SECOND_CHILD, hashed
from kubesvm.learners.trees.loops.splits import may_split
from kubesvm.learners.trees.loops.state import BINS, CLASS_BITS, CLASS_MASK, Node
from kubesvm.learners.trees.loops.summing import decide, partition, shuffled, tabulate
from kubesvm.learners.trees.plot import Plot
from kubesvm.model.forest import LEAF
from kubesvm.parallel.communicator import Communicator

_MESSAGE_BYTES = 2**14  # what the delay of a node's messages is worth


class Bud(NamedTuple):
    """A node that is yet to be split. Only `own` differs among the ranks."""

    path: bytes
    """A 0 or a 1 for each step from the root."""
    key: int
    size: int
    totals: Indices
    own: Node


def bud_of(path: bytes, key: int, own: Node, classes: int, comm: Communicator) -> Bud:
    weights = np.bincount(own.masses & CLASS_MASK, own.masses >> CLASS_BITS, classes)
    sums = comm.total(np.append(weights, len(own.rows))).astype(np.int64)  # exact, being whole and below 2⁵³
    return Bud(path, key, int(sums[-1]), sums[:-1], own)


def split_together(plot: Plot, bud: Bud, comm: Communicator) -> tuple[Array, list[Bud], int]:
    """Return the bud as a node, its children, and the bytes that it cost a rank. All ranks call this."""
    (feature, code, threshold), cost = _summed_choice(plot, bud, comm)
    if feature == LEAF:
        return np.array([[LEAF, bud.totals.argmax()]], np.float64), [], cost
    middle, children = partition(plot.table, feature, code, bud.own, plot.scratch), []
    for step, name, span in (b"\0", FIRST_CHILD, slice(middle)), (b"\1", SECOND_CHILD, slice(middle, None)):
        own = Node(bud.own.rows[span], bud.own.masses[span])
        children.append(bud_of(bud.path + step, hashed(bud.key, name), own, plot.classes, comm))
    return np.array([[feature, threshold]]), children, cost


def _summed_choice(plot: Plot, bud: Bud, comm: Communicator) -> tuple[tuple[int, int, float], int]:
    limits, table, scratch, count = plot.limits, plot.table, plot.scratch, len(plot.bins.columns)
    present, choice, cost = np.flatnonzero(bud.totals), (LEAF, 0, 0.0), _MESSAGE_BYTES
    if not may_split(len(present), bud.size, len(bud.path), limits):
        return choice, cost
    totals = bud.totals[present] << CLASS_BITS | present
    for first in range(0, count, limits.features):
        dealt = np.empty(min(count, first + limits.features), np.int64)
        shuffled(bud.key, scratch.deck, dealt)
        hand = dealt[first:]
        room = np.empty((len(hand) * min(2 * len(bud.own.rows), BINS * (len(present) + 1)) + 1, 2), np.int64)
        cells = comm.concatenate(room[: tabulate(table, bud.own, hand, limits.leaf > 1, scratch, room)])
        cost += cells.nbytes
        choice = decide(table, _summed(cells), hand, totals, bud.size, limits.leaf, scratch)
        if choice[0] != LEAF:
            break
    return choice, cost


def _summed(cells: Indices) -> Indices:
    names, weights = cells[np.argsort(cells[:, 0], kind="stable")].T
    firsts = np.flatnonzero(np.diff(names, prepend=-1))
    return np.column_stack([names[firsts], np.add.reduceat(weights, firsts)])
