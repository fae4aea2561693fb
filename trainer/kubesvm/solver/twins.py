"""Merge repeated rows before a solve, and share the answer out afterwards.

Categorical data repeats many rows. Equal rows need one kernel column between them, and their variables, where
these also have the same linear term and group, act only through their sum.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse

from kubesvm.arrays import Indices, Matrix, Vector
from kubesvm.jit import compiled
from kubesvm.model.dual import Dual


@dataclass(frozen=True)
class Merged:
    dual: Dual
    """Its `rows` count among `distinct`."""
    distinct: Indices
    """The first of each set of equal rows."""
    original: Dual
    into: Indices
    """The merged variable that each original one became part of."""

    def split(self, beta: Vector) -> Vector:
        """Return the original variables. Each set is filled in order, so at most one of it is left free."""
        if self.dual is self.original:
            return beta
        lower, upper = self.original.lower, self.original.upper
        shares = np.clip(0.0, lower, upper)
        _fill(self.into, beta - np.bincount(self.into, shares), lower, upper, shares)
        at_lower, at_upper = (beta == self.dual.lower)[self.into], (beta == self.dual.upper)[self.into]
        return np.select([at_lower, at_upper], [lower, upper], shares)  # sums round, and bounds must be exact


def merge_twins(dual: Dual, samples: Matrix) -> Merged:
    first = _first_equal(samples)
    distinct = np.flatnonzero(first == np.arange(len(first)))
    if len(distinct) == len(first):
        return Merged(dual, distinct, dual, np.arange(len(dual.linear)))
    keys = np.array([dual.linear, dual.groups, np.searchsorted(distinct, first)[dual.rows]])
    order = np.lexsort(keys)
    leads = np.concatenate([[True], (keys[:, order[1:]] != keys[:, order[:-1]]).any(axis=0)])
    into = np.empty_like(order)
    into[order] = np.cumsum(leads) - 1
    linear, groups, rows = keys[:, order[leads]]
    lower, upper, start = (np.bincount(into, x) for x in (dual.lower, dual.upper, dual.start))
    return Merged(Dual(linear, lower, upper, rows, groups, start), distinct, dual, into)


def _first_equal(samples: Matrix) -> Indices:
    """Return each row's first equal. A random projection finds it, and a comparison confirms it."""
    with np.errstate(all="ignore"):
        if scipy.sparse.issparse(samples):
            mixed = samples.indices.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
            weighted = samples.data * ((mixed ^ (mixed >> np.uint64(29))) * mixed >> np.uint64(32))
            keys = scipy.sparse.csr_array((weighted, samples.indices, samples.indptr), samples.shape).sum(
                axis=1
            )
        else:
            keys = np.einsum("ij,j->i", samples, np.random.default_rng(0).random(samples.shape[1]))
    _, leaders, which = np.unique(keys, return_index=True, return_inverse=True)
    first = leaders[which]
    claimed = np.flatnonzero(first != np.arange(len(first)))
    if len(claimed):
        mistaken = claimed[np.ravel((samples[claimed] != samples[first[claimed]]).sum(axis=1)) > 0]
        first[mistaken] = mistaken
    return first


@compiled
def _fill(into: Indices, left: Vector, lower: Vector, upper: Vector, shares: Vector) -> None:
    for v in range(len(into)):
        share = min(max(shares[v] + left[into[v]], lower[v]), upper[v])
        left[into[v]] = left[into[v]] - (share - shares[v]) if share in (lower[v], upper[v]) else 0.0
        shares[v] = share
