"""A node's weight in each bin and class of a feature, as a list of masses in the order of their bins."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from kubesvm.arrays import Array, Indices
from kubesvm.jit import inlined
from kubesvm.learners.trees.loops.state import CLASS_BITS, CLASS_MASK, Node, Scratch, Table

_SEARCH_STEPS = 12  # entries of a column that can be scanned in the time of one search in it


@inlined
def is_sparse(table: Table) -> bool:
    return len(table.column_starts) > 0


@inlined
def count_classes(masses: Indices, s: Scratch) -> int:
    """Fill `totals` and `present`, and return how many classes there are. `forget_classes` undoes it."""
    classes = 0
    if len(masses) > 4 * len(s.totals):
        if len(s.totals) == 2:  # these sums stay in registers
            both = second = 0
            for i in range(len(masses)):
                both += masses[i] >> CLASS_BITS
                second += masses[i] >> CLASS_BITS if masses[i] & 1 else 0
            s.totals[0], s.totals[1] = both - second, second
        else:
            for mass in masses:
                s.totals[mass & CLASS_MASK] += mass >> CLASS_BITS
        for label in range(len(s.totals)):
            s.present[classes] = label
            classes += s.totals[label] > 0
        return classes
    for mass in masses:
        s.present[classes] = label = mass & CLASS_MASK
        classes += s.totals[label] == 0
        s.totals[label] += mass >> CLASS_BITS
    return classes


@inlined
def forget_classes(classes: int, s: Scratch) -> None:
    for k in range(classes):
        s.totals[s.present[k]] = 0


@inlined
def locate(node: Node, s: Scratch) -> None:
    for i in range(len(node.rows)):
        s.where[node.rows[i]] = i


@inlined
def look_up(table: Table, feature: int, node: Node, s: Scratch) -> bool:
    """Put each row's bin of a dense feature in `codes`. Return whether they differ."""
    column, rows, codes, some, every = table.dense[feature], node.rows, s.codes, 0, 255
    for i in range(len(rows)):
        codes[i] = code = column[rows[i]]
        some, every = some | code, every & code
    return some != every


@inlined
def find(table: Table, feature: int, node: Node, s: Scratch) -> int:
    """Put the `codes` and `places` of a sparse feature's entries in a located node. Return their number."""
    first, last = table.column_starts[feature], table.column_starts[feature + 1]
    rows, codes, size, count = (
        table.column_rows[first:last],
        table.column_codes[first:last],
        len(node.rows),
        0,
    )
    if len(rows) < _SEARCH_STEPS * size:
        for k in range(len(rows)):
            place = s.where[rows[k]]
            if place < size and node.rows[place] == rows[k]:
                s.codes[count], s.places[count] = codes[k], place
                count += 1
        return count
    for place in range(size):
        k, span = 0, len(rows)
        while span > 1:
            k += (span >> 1) * (rows[k + (span >> 1)] <= node.rows[place])
            span -= span >> 1
        s.codes[count], s.places[count] = codes[k], place
        count += rows[k] == node.rows[place]
    return count


@inlined
def with_zeros(zero: int, found: int, classes: int, node: Node, s: Scratch) -> int:
    """Give what was found its `masses`, and add what is left of each class. Return the entries in all."""
    for k in range(found):
        s.masses[k] = mass = node.masses[s.places[k]]
        s.moved[mass & CLASS_MASK] += mass >> CLASS_BITS
    for k in range(classes):
        label = s.present[k]
        rest, s.moved[label] = s.totals[label] - s.moved[label], 0
        s.codes[found], s.masses[found] = zero, rest << CLASS_BITS | label
        found += rest > 0
    return found


@inlined
def count_rows(found: int, zero: int, size: int, s: Scratch) -> None:
    """Put the rows of each bin in `counts`, which the caller must clear."""
    for k in range(found):
        s.counts[s.codes[k]] += 1
    s.counts[zero] += size - found


@inlined
def by_histogram(masses: Indices, bins: int, classes: int, s: Scratch) -> int:
    """Sum the masses of each bin and class into the sorted lists. Return their length."""
    codes, histogram, width, count = s.codes, s.histogram, np.uint32(len(s.totals)), 0
    for i in range(len(masses)):
        histogram[codes[i] * width + np.uint32(masses[i] & CLASS_MASK)] += masses[i] >> CLASS_BITS
    for code in range(bins):
        for k in range(classes):
            cell, at = np.uint32(code * width + s.present[k]), np.uint64(count)
            weight, histogram[cell] = histogram[cell], 0
            s.sorted_codes[at], s.sorted_masses[at] = code, weight << CLASS_BITS | s.present[k]
            count += weight > 0
    return count


@inlined
def two_by_two(masses: Indices, s: Scratch) -> int:
    """As `by_histogram`, for two bins and two classes. So few sums are kept in registers."""
    codes, label, above, own_above, count = s.codes, s.present[0], 0, 0, 0
    for i in range(len(masses)):
        weight = masses[i] >> CLASS_BITS if codes[i] else 0
        above += weight
        own_above += weight if masses[i] & CLASS_MASK == label else 0
    for code in range(2):
        for k in range(2):
            weight = above - own_above if k else own_above
            weight = weight if code else s.totals[s.present[k]] - weight
            s.sorted_codes[count], s.sorted_masses[count] = code, weight << CLASS_BITS | s.present[k]
            count += weight > 0
    return count


@inlined
def by_sorting(masses: Indices, bins: int, s: Scratch) -> int:
    """As `by_histogram`, for masses that are too few to be worth summing."""
    codes, counts, start = s.codes, s.counts, 0
    for i in range(len(masses)):
        counts[codes[i]] += 1
        s.occupied[codes[i] >> 6] |= np.uint64(1) << np.uint64(codes[i] & 63)
    for word in range((bins + 63) >> 6):
        bits, s.occupied[word] = s.occupied[word], 0
        while bits:
            code = np.uint64(64 * word) + trailing_zeros(bits)
            counts[code], start = start, start + counts[code]
            bits &= bits - np.uint64(1)
    for i in range(len(masses)):
        at = np.uint64(counts[codes[i]])
        s.sorted_codes[at], s.sorted_masses[at] = codes[i], masses[i]
        counts[codes[i]] += 1
    for i in range(len(masses)):
        counts[codes[i]] = 0
    return len(masses)


@inlined
def bins_of(table: Table, feature: int) -> int:
    return table.cut_starts[feature + 1] - table.cut_starts[feature] + 1  # type: ignore[no-any-return]


@inlined
def divide(table: Table, feature: int, last_code: int, node: Node, s: Scratch) -> int:
    """Put the rows up to that bin first, with their order kept. Return how many they are."""
    rows, masses = node
    codes: Array = s.codes
    if is_sparse(table):
        found, codes = find(table, feature, node, s), s.sorted_codes
        for i in range(len(rows)):
            codes[i] = table.zeros[feature]
        for k in range(found):
            codes[s.places[k]] = s.codes[k]
    else:
        look_up(table, feature, node, s)
    first = 0
    for i in range(len(rows)):
        row, mass, kept, aside = rows[i], masses[i], np.uint64(first), np.uint64(i - first)
        rows[kept], masses[kept], s.places[aside], s.masses[aside] = row, mass, row, mass
        first += codes[i] <= last_code
    later_rows, later_masses = rows[first:], masses[first:]
    for i in range(len(later_rows)):
        later_rows[i], later_masses[i] = s.places[i], s.masses[i]
    return first
