"""C4.5's choice: each feature offers its cut of most gain, and the best gain ratio of those wins."""

import numpy as np

from kubesvm.jit import inlined, uncounted
from kubesvm.learners.trees.loops.entropy import x_log_x
from kubesvm.learners.trees.loops.state import CLASS_BITS, CLASS_MASK, Limits, Scratch, Table

_NONE = -(2**62)


@inlined
def allowed_cuts(bins: int, size: int, leaf: int, s: Scratch) -> tuple[int, int]:
    """Return the range of bins after which a cut leaves `leaf` rows on each side. It clears `counts`."""
    below = first = last = 0
    for code in range(bins):
        below, s.counts[code] = below + s.counts[code], 0
        first += below < leaf
        last += size - below >= leaf
    return first, last


@inlined
def offer(feature: int, entries: int, allowed: tuple[int, int], classes: int, offers: int, s: Scratch) -> int:
    """Add the best cut of the sorted lists to so many offers, and return their number. The lowest wins a tie.

    With L(x) = x log x, a side of weight w has w times an entropy of L(w) − Σ L(its weight in a class).
    """
    codes, masses, (first, last) = s.sorted_codes, s.sorted_masses, allowed
    total = terms = 0
    for k in range(classes):
        label = s.present[k]
        s.terms[label] = term = x_log_x(s.totals[label])
        total, terms = total + s.totals[label], terms + term
    whole = x_log_x(total)
    before, best, best_entry, best_sides, weight = terms - whole, _NONE, 0, 0, 0
    for i in range(entries - 1):
        label = masses[i] & CLASS_MASK
        s.moved[label] = moved = s.moved[label] + (masses[i] >> CLASS_BITS)
        term = x_log_x(moved) + x_log_x(s.totals[label] - moved)
        terms, s.terms[label] = terms + term - s.terms[label], term
        weight += masses[i] >> CLASS_BITS
        sides = x_log_x(weight) + x_log_x(total - weight)
        if (terms - sides > best) & (codes[i] != codes[i + 1]) & (codes[i] >= first) & (codes[i] < last):
            best, best_entry, best_sides = terms - sides, i, sides
    for k in range(classes):
        s.moved[s.present[k]] = 0
    if best == _NONE:
        return offers
    row = s.offers[offers]
    row[0], row[1], row[2] = feature, max(0, best - before), max(1, whole - best_sides)
    row[3], row[4] = codes[best_entry], codes[best_entry + 1]
    return offers + 1


@inlined
def choose(table: Table, offers: int, s: Scratch) -> tuple[int, int, float]:
    """Return a feature, the last bin of the first child, and a threshold midway between the children.

    The ratio favours cutting off a few rows, so only offers of at least average gain count.
    """
    gains, best, best_ratio = 0.0, 0, -1.0
    for k in range(offers):
        gains += s.offers[k, 1]
    for k in range(offers):
        ratio = s.offers[k, 1] / s.offers[k, 2]
        if s.offers[k, 1] * (offers * (1 + 2.0**-20)) >= gains and ratio > best_ratio:
            best, best_ratio = k, ratio
    feature, below, above = s.offers[best, 0], s.offers[best, 3], s.offers[best, 4]
    low, high = (
        table.cuts[table.cut_starts[feature] + below],
        table.cuts[table.cut_starts[feature] + above - 1],
    )
    return feature, below, min(high, max(low, low / 2 + high / 2))


@inlined
def majority(classes: int, s: Scratch) -> int:
    """Of classes with equal weight, the first wins."""
    best = np.int64(s.present[0])
    for k in range(1, classes):
        label = np.int64(s.present[k])
        if s.totals[label] > s.totals[best] or (s.totals[label] == s.totals[best] and label < best):
            best = label
    return int(best)


@uncounted
def may_split(classes: int, size: int, depth: int, limits: Limits) -> bool:
    return classes > 1 and size >= 2 * limits.leaf and depth < limits.depth
