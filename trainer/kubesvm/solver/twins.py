"""Merge repeated rows before a solve, and share the answer out afterwards.

Categorical data repeats many rows. Equal rows need one kernel column between them, and their variables, where
these also have the same linear term and group, act only through their sum.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse

from kubesvm.arrays import Array, Indices, Matrix, Vector
from kubesvm.backends.samples import read_only
from kubesvm.jit import compiled
from kubesvm.model.dual import Dual, fill
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.route import Route
from kubesvm.parallel.shard import Shard

_WORTH_UNITING = 0.01  # of the columns
_FEW_COPIES = 1000
_MIXER = np.uint64(0x9E3779B97F4A7C15)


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
        fill(shares, lower, upper, self.into, beta - np.bincount(self.into, shares))
        at_lower, at_upper = (beta == self.dual.lower)[self.into], (beta == self.dual.upper)[self.into]
        return np.select([at_lower, at_upper], [lower, upper], shares)  # sums round, and bounds must be exact

    def join(self, beta: Vector) -> Vector:
        """Return the merged variables, given the original ones."""
        return np.bincount(self.into, beta, len(self.dual.start)).astype(np.float64, copy=False)

    def join_in_box(self, beta: Vector) -> Vector:
        return np.clip(self.join(beta), self.dual.lower, self.dual.upper)


def unite_twins(dual: Dual, shard: Shard, comm: Communicator) -> tuple[Dual, Shard, Vector]:
    """Bring rows that look equal to one rank, if that saves enough. Return each row's key too."""
    keys = row_keys(shard.samples)
    held = Route.to_all(comm, len(keys)).received
    if np.count_nonzero(held) < 2:
        return dual, shard, keys
    goals, columns = _meeting_places(keys, held, comm)
    before, after = comm.total(np.array(columns))
    if after > (1 - _WORTH_UNITING) * before:
        return dual, shard, keys
    order = np.argsort(goals, kind="stable")
    route = Route.to_each(comm, goals)
    ids, keys = route.carry(np.array([shard.rows, keys]).T[order]).T
    united = Shard(route.carry_matrix(shard.samples[order]), ids.astype(np.int64))

    table = np.array([shard.rows[dual.rows], dual.linear, dual.lower, dual.upper, dual.groups, dual.start]).T
    goals, by_id = goals[dual.rows], np.argsort(ids)
    rows, linear, lower, upper, groups, start = (
        Route.to_each(comm, goals).carry(table[np.argsort(goals, kind="stable")]).T
    )
    return (
        Dual(linear, lower, upper, by_id[ids[by_id].searchsorted(rows)], groups, start),
        united,
        keys.copy(),
    )


def _meeting_places(keys: Vector, held: Indices, comm: Communicator) -> tuple[Indices, tuple[int, int]]:
    """Return a rank for each row, and this rank's part of the count of columns before and after.

    Each key is judged by a rank that its bits choose. It goes where one of its copies is, taken at random,
    so ranks keep their shares. A key with so many copies that it could upset them stays where it is.
    """
    own, which, copies = np.unique(keys, return_inverse=True, return_counts=True)
    holders = np.flatnonzero(held)
    judges = holders[_scrambled(own) % len(holders)]
    order, route = np.argsort(judges, kind="stable"), Route.to_each(comm, judges)
    heard, copies = route.carry(np.array([own, copies]).T[order]).T
    by_key = np.argsort(heard, kind="stable")
    distinct, first, counts = np.unique(heard[by_key], return_index=True, return_counts=True)
    before, sources = np.concatenate([[0], copies[by_key].cumsum()]), route.sources[by_key]
    totals = before[first + counts] - before[first]
    picks = before.searchsorted(before[first] + (_scrambled(distinct) >> 8) % totals, "right") - 1
    stay = np.repeat(totals > max(_FEW_COPIES, _WORTH_UNITING * held.sum()), counts)
    answers, goals = np.empty(len(heard), np.int64), np.empty(len(own), np.int64)
    answers[by_key] = np.where(stay, sources, np.repeat(sources[picks], counts))
    goals[order] = route.back().carry(answers)
    return goals[which], (len(heard), int(np.count_nonzero(answers == route.sources)))


def _scrambled(keys: Vector) -> Indices:
    bits = keys.view(np.uint64)
    return ((bits ^ (bits >> np.uint64(32))) * _MIXER >> np.uint64(32)).astype(np.int64)


def merge_twins(dual: Dual, first: Indices, last: Merged | None = None) -> Merged:
    """`first` is as `first_equal` gives it. The `last` merging of the same rows may save the sorting."""
    distinct = np.flatnonzero(first == np.arange(len(first)))
    if len(distinct) == len(first):
        return Merged(dual, distinct, dual, np.arange(len(dual.linear)))
    if (
        last
        and np.array_equal(last.original.linear, dual.linear)
        and np.array_equal(last.original.groups, dual.groups)
    ):
        into, linear, groups, rows = last.into, last.dual.linear, last.dual.groups, last.dual.rows
    else:
        keys = np.array([dual.linear, dual.groups, np.searchsorted(distinct, first)[dual.rows]])
        order = np.lexsort(keys)
        leads = np.concatenate([[True], (keys[:, order[1:]] != keys[:, order[:-1]]).any(axis=0)])
        into = np.empty_like(order)
        into[order] = np.cumsum(leads) - 1
        linear, groups, rows = keys[:, order[leads]]
    lower, upper, start = (np.bincount(into, x) for x in (dual.lower, dual.upper, dual.start))
    return Merged(Dual(linear, lower, upper, rows, groups, start), distinct, dual, into)


def row_keys(samples: Matrix) -> Vector:
    """Return a random projection, which is the same for equal rows."""
    if scipy.sparse.issparse(samples):
        keys = np.empty(samples.shape[0])
        lists = samples.indptr.astype(np.int64), samples.indices, samples.data.astype(float, copy=False)
        starts, indices, values = (read_only(np.ascontiguousarray(x)) for x in lists)
        _sparse_keys(starts, indices.view(np.int32), values, indices.itemsize // 4, keys)
        return keys
    with np.errstate(all="ignore"):
        return np.asarray(
            np.einsum("ij,j->i", samples, np.random.default_rng(0).random(samples.shape[1])), float
        )


@compiled
def _sparse_keys(starts: Indices, halves: Array, values: Vector, step: int, keys: Vector) -> None:
    """An index of 64 bits is read by its lower half."""
    for row in range(len(keys)):
        key = 0.0
        for k in range(starts[row], starts[row + 1]):
            mixed = np.uint64(halves[step * k] + 1) * _MIXER
            key += values[k] * np.int64((mixed ^ (mixed >> np.uint64(29))) * mixed >> np.uint64(32))
        keys[row] = key


def first_equal(samples: Matrix, keys: Vector) -> Indices:
    """Return each row's first equal. Its key finds it, and a comparison confirms it."""
    first, ordered = np.arange(len(keys)), np.sort(keys)
    if (ordered[1:] != ordered[:-1]).all():
        return first
    order = keys.argsort()
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    first[order] = np.minimum.reduceat(order, starts).repeat(np.diff(starts, append=len(keys)))
    claimed = np.flatnonzero(first != np.arange(len(first)))
    if len(claimed):
        mistaken = claimed[np.ravel((samples[claimed] != samples[first[claimed]]).sum(axis=1)) > 0]
        first[mistaken] = mistaken
    return first
