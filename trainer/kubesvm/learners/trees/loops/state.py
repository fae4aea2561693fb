"""What the loops work on. Compiled code checks no bounds, so the sizes here are all that keeps it inside."""

from typing import NamedTuple

import numpy as np

from kubesvm.arrays import Array, Indices, Vector

BINS = 255
CLASS_BITS = 11
CLASS_MASK = (1 << CLASS_BITS) - 1
"""A mass is a whole weight with a class in its low bits. No class has this number, so it marks row counts."""
CODE_BITS = 8
"""A cell of a histogram is named by a feature's slot, a bin's code and a class, in that order of bits."""


class Table(NamedTuple):
    """The bin of each feature of some rows, by column: either `dense`, or as lists that leave zeros out."""

    dense: Array
    column_starts: Indices
    column_rows: Array
    column_codes: Array
    row_starts: Indices
    row_features: Array
    zeros: Array
    """The bin that holds zero, for each feature."""
    cut_starts: Indices
    cuts: Vector
    """A feature's bin b holds the values above its cut b − 1, up to its cut b."""


class Limits(NamedTuple):
    depth: int
    leaf: int
    features: int


class Node(NamedTuple):
    """The rows that have reached a node, and the mass of each."""

    rows: Array
    masses: Indices


class Scratch(NamedTuple):
    """One thread's."""

    totals: Indices
    """The node's weight in each class."""
    present: Array
    """The classes in which it has any."""
    moved: Indices
    terms: Indices
    codes: Array
    places: Array
    masses: Indices
    sorted_codes: Array
    sorted_masses: Indices
    counts: Indices
    histogram: Indices
    occupied: Array
    where: Array
    """A row's place in the node, if it is there."""
    seen: Array
    """The key of the last small node in which each sparse feature had an entry."""
    settled: Indices
    """Where the rows end of the last node in which each feature was constant. It is so in those below too."""
    deck: Array
    """The features. Between nodes they are in order."""
    offers: Indices
    """Each candidate's feature, gain, split information, and the occupied bins on either side of its cut."""

    @classmethod
    def of(cls, rows: int, classes: int, features: int) -> "Scratch":
        entries = max(rows + classes, BINS * classes)
        return cls(
            totals=np.zeros(classes, np.int64),
            present=np.empty(classes + 1, np.uint32),
            moved=np.zeros(classes, np.int64),
            terms=np.empty(classes, np.int64),
            codes=np.empty(entries, np.uint8),
            places=np.empty(entries, np.uint32),
            masses=np.empty(entries, np.int64),
            sorted_codes=np.empty(entries + 1, np.uint8),
            sorted_masses=np.empty(entries + 1, np.int64),
            counts=np.zeros(BINS, np.int64),
            histogram=np.zeros(BINS * classes, np.int64),
            occupied=np.zeros(4, np.uint64),
            where=np.zeros(rows, np.uint32),
            seen=np.zeros(features, np.int64),
            settled=np.empty(features, np.int64),
            deck=np.arange(features, dtype=np.uint32),
            offers=np.empty((features, 5), np.int64),
        )
