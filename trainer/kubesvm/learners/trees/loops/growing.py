"""Growing a subtree whose rows are all here.

A tree is written in preorder: a node's feature and threshold, or `LEAF` and a class. Subtrees that were grown
apart are therefore joined by putting one after another.
"""

from kubesvm.arrays import Array, Indices
from kubesvm.jit import inlined, uncounted
from kubesvm.learners.trees.loops.chance import FIRST_CHILD, SECOND_CHILD, deal, mixed, put_back
from kubesvm.learners.trees.loops.histograms import (
    bins_of,
    by_histogram,
    by_sorting,
    count_classes,
    count_rows,
    divide,
    find,
    forget_classes,
    is_sparse,
    locate,
    look_up,
    two_by_two,
    with_zeros,
)
from kubesvm.learners.trees.loops.splits import allowed_cuts, choose, majority, may_split, offer
from kubesvm.learners.trees.loops.state import Limits, Node, Scratch, Table
from kubesvm.model.forest import LEAF


@uncounted
def grow(
    table: Table, root: Node, key: int, depth: int, limits: Limits, s: Scratch, stack: Indices, out: Array
) -> int:
    """Return how many nodes were written. `stack` needs a row for each of the root's, and `out` two."""
    waiting, count, first, last = 0, 0, 0, len(root.rows)
    for feature in range(len(s.settled)):
        s.settled[feature] = 0
    while True:
        node = Node(root.rows[first:last], root.masses[first:last])
        classes, offers = count_classes(node.masses, s), 0
        if may_split(classes, last - first, depth, limits):
            offers = _gather_offers(table, node, last, key, classes, limits, s)
        if offers:
            feature, code, threshold = choose(table, offers, s)
            out[count, 0], out[count, 1] = feature, threshold
            middle, later = first + divide(table, feature, code, node, s), stack[waiting]
            later[0], later[1], later[2] = last, mixed(key, SECOND_CHILD), depth + 1
            last, key, depth, waiting = middle, mixed(key, FIRST_CHILD), depth + 1, waiting + 1
        else:
            out[count, 0], out[count, 1] = LEAF, majority(classes, s)
        forget_classes(classes, s)
        count += 1
        if not offers:
            if not waiting:
                return count
            waiting -= 1
            first, last, key, depth = last, stack[waiting, 0], stack[waiting, 1], stack[waiting, 2]


@inlined
def _gather_offers(
    table: Table, node: Node, end: int, key: int, classes: int, limits: Limits, s: Scratch
) -> int:
    """Deal one hand of features after another, until one of them can be cut."""
    size, sparse, sifted = len(node.rows), is_sparse(table), False
    if sparse:
        locate(node, s)
        sifted = _sift(table, node, key, limits, s)
    dealt = offers = 0
    while not offers and dealt < len(s.deck):
        first, dealt = dealt, min(dealt + limits.features, len(s.deck))
        deal(s.deck, key, first, dealt)
        for slot in range(first, dealt):
            feature, found, masses = s.deck[slot], size, node.masses
            if end <= s.settled[feature]:
                continue
            if sparse:
                found = 0 if sifted and s.seen[feature] != key else find(table, feature, node, s)
            elif not look_up(table, feature, node, s):
                found = 0
            if not found:
                s.settled[feature] = end
                continue
            bins = bins_of(table, feature)
            allowed = 0, bins
            if limits.leaf > 1:
                count_rows(found, table.zeros[feature], size, s)
                allowed = allowed_cuts(bins, size, limits.leaf, s)
            if sparse:
                masses = s.masses[: with_zeros(table.zeros[feature], found, classes, node, s)]
            if bins == classes == 2 and len(masses) > 8:
                entries = two_by_two(masses, s)
            elif 5 * len(masses) > bins * classes:
                entries = by_histogram(masses, bins, classes, s)
            else:
                entries = by_sorting(masses, bins, s)
            offers = offer(feature, entries, allowed, classes, offers, s)
    put_back(s.deck, dealt)
    return offers


@inlined
def _sift(table: Table, node: Node, key: int, limits: Limits, s: Scratch) -> bool:
    """Mark the features that a node has, if that is quicker than looking for it in a hand of columns."""
    if len(node.rows) * len(s.deck) > 4 * limits.features * len(table.row_starts):
        return False
    for row in node.rows:
        for feature in table.row_features[table.row_starts[row] : table.row_starts[row + 1]]:
            s.seen[feature] = key
    return True


@uncounted
def link(preorder: Array, stack: Indices, features: Array, thresholds: Array, targets: Array) -> None:
    """Lay a tree out as a `Forest` has it."""
    place, free, waiting = 0, 1, 0
    for node in preorder:
        features[place] = node[0]
        if node[0] == LEAF:
            thresholds[place], targets[place] = 0, node[1]
            waiting -= 1
            place = stack[max(0, waiting)]
        else:
            thresholds[place], targets[place], stack[waiting] = node[1], free, free + 1
            place, free, waiting = free, free + 2, waiting + 1
