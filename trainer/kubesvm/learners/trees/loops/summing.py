"""The steps of splitting a node whose rows are on several ranks. They choose as `growing` does."""

from kubesvm.arrays import Array, Indices
from kubesvm.jit import uncounted
from kubesvm.learners.trees.loops.chance import deal, put_back
from kubesvm.learners.trees.loops.histograms import (
    bins_of,
    by_histogram,
    count_classes,
    count_rows,
    divide,
    find,
    forget_classes,
    is_sparse,
    locate,
    look_up,
    with_zeros,
)
from kubesvm.learners.trees.loops.splits import allowed_cuts, choose, offer
from kubesvm.learners.trees.loops.state import CLASS_BITS, CLASS_MASK, CODE_BITS, Node, Scratch, Table
from kubesvm.model.forest import LEAF


@uncounted
def shuffled(key: int, deck: Array, out: Indices) -> None:
    """Write the first features of a node's shuffle."""
    deal(deck, key, 0, len(out))
    for i in range(len(out)):
        out[i] = deck[i]
    put_back(deck, len(out))


@uncounted
def tabulate(table: Table, node: Node, hand: Indices, counting: bool, s: Scratch, out: Indices) -> int:
    """Write the name and the weight of each cell that is not empty, and return their number."""
    classes, size, count = count_classes(node.masses, s), len(node.rows), 0
    locate(node, s)
    for slot in range(len(hand) if size else 0):
        feature, found, masses = hand[slot], size, node.masses
        bins, zero = bins_of(table, feature), table.zeros[feature]
        if is_sparse(table):
            found = find(table, feature, node, s)
            masses = s.masses[: with_zeros(zero, found, classes, node, s)]
        else:
            look_up(table, feature, node, s)
        for k in range(by_histogram(masses, bins, classes, s)):
            name = (slot << CODE_BITS | s.sorted_codes[k]) << CLASS_BITS | s.sorted_masses[k] & CLASS_MASK
            out[count, 0], out[count, 1] = name, s.sorted_masses[k] >> CLASS_BITS
            count += 1
        if counting:
            count_rows(found, zero, size, s)
            for code in range(bins):
                out[count, 0], out[count, 1] = (
                    (slot << CODE_BITS | code) << CLASS_BITS | CLASS_MASK,
                    s.counts[code],
                )
                count, s.counts[code] = count + (s.counts[code] > 0), 0
    forget_classes(classes, s)
    return count


@uncounted
def decide(
    table: Table, cells: Indices, hand: Indices, totals: Indices, size: int, leaf: int, s: Scratch
) -> tuple[int, int, float]:
    """Return what `choose` makes of summed cells in order of name, or `LEAF`. `totals` are masses."""
    classes, offers, k = count_classes(totals, s), 0, 0
    for slot in range(len(hand)):
        entries, bins = 0, bins_of(table, hand[slot])
        while k < len(cells) and cells[k, 0] >> CODE_BITS + CLASS_BITS == slot:
            code, label = cells[k, 0] >> CLASS_BITS & (1 << CODE_BITS) - 1, cells[k, 0] & CLASS_MASK
            if label == CLASS_MASK:
                s.counts[code] = cells[k, 1]
            else:
                s.sorted_codes[entries], s.sorted_masses[entries] = code, cells[k, 1] << CLASS_BITS | label
                entries += 1
            k += 1
        allowed = allowed_cuts(bins, size, leaf, s) if leaf > 1 else (0, bins)
        offers = offer(hand[slot], entries, allowed, classes, offers, s)
    forget_classes(classes, s)
    return choose(table, offers, s) if offers else (LEAF, 0, 0.0)


@uncounted
def partition(table: Table, feature: int, last_code: int, node: Node, s: Scratch) -> int:
    locate(node, s)
    return divide(table, feature, last_code, node, s) if len(node.rows) else 0
