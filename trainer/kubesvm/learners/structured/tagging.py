"""Sequences of rows, and their best classes under a tagger."""

import numpy as np

from kubesvm.arrays import Array, Indices
from kubesvm.backends.cpu.cells import LANES, whole_lanes
from kubesvm.backends.cpu.chains import decode
from kubesvm.errors import InputError


def sequences_of(groups: Indices | None, source: str) -> Indices:
    """Return each sequence's first row, and then the number of rows."""
    if groups is None:
        raise InputError(
            f"{source} has no qid, and a tagger needs to know its sequences; give all rows of a sequence "
            "the same qid"
        )
    firsts = np.flatnonzero(np.append(len(groups) > 0, groups[1:] != groups[:-1]))
    _, earliest, which = np.unique(groups[firsts], return_index=True, return_inverse=True)
    if len(earliest) < len(firsts):
        again = int((earliest[which] != np.arange(len(firsts))).argmax())
        raise InputError(
            f"in {source}, the rows of a qid are not adjacent: the one of sample "
            f"{firsts[earliest[which[again]]] + 1:,} comes back after others; keep each sequence's rows "
            "together, or give each sequence its own qid"
        )
    return np.append(firsts, len(groups))


def best_paths(scores: Array, transitions: Array, firsts: Indices) -> Indices:
    """Return each sequence's classes with the highest sum of `scores` and `transitions`."""
    rows, classes = scores.shape
    table, paths = np.zeros((rows, whole_lanes(classes))), np.empty(rows, np.int64)
    table[:, :classes] = scores
    decode(table, firsts, classes, np.append(transitions.reshape(classes**2), np.zeros(LANES)), paths)
    return paths


def in_context(values: Array, transitions: Array, firsts: Indices) -> Array:
    """Add to the rows' decision values the transitions from and to their neighbours on the best path.

    That path's class is then the highest of each row, so the values are used as any classifier's are.
    """
    two = values.shape[1] == 1
    scores = np.column_stack([values, np.zeros(len(values))]) if two else values.copy()
    paths, later = best_paths(scores, transitions, firsts), np.delete(np.arange(len(values)), firsts[:-1])
    scores[later] += transitions[paths[later - 1]]
    scores[later - 1] += transitions.T[paths[later]]
    scores[np.arange(len(scores)), paths] = np.nextafter(scores.max(axis=1), np.inf)  # it wins a tie too
    return scores[:, :1] - scores[:, 1:] if two else scores
