"""The rows that one rank grows trees on."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Indices, Matrix
from kubesvm.learners.trees.bins import Bins
from kubesvm.learners.trees.loops.chance import draw_rows
from kubesvm.learners.trees.loops.growing import grow
from kubesvm.learners.trees.loops.state import Limits, Node, Scratch, Table
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.route import Route


@dataclass(frozen=True)
class Plot:
    """Threads may share one."""

    codes: Matrix
    bins: Bins
    classes: int
    limits: Limits
    _local: threading.local = field(default_factory=threading.local, init=False)

    @cached_property
    def table(self) -> Table:
        bins, codes, none = self.bins, self.codes, np.empty(0, np.uint32)
        rest: tuple[Array, Array, Array] = bins.zeros, bins.starts, bins.cuts
        if not sparse.issparse(codes):
            starts = np.empty(0, np.int64)
            return Table(
                np.ascontiguousarray(codes.T), starts, none, np.empty(0, np.uint8), starts, none, *rest
            )
        lists = codes.tocsc()
        by_column = lists.indptr.astype(np.int64), lists.indices.astype(np.uint32), lists.data
        by_row = codes.indptr.astype(np.int64), codes.indices.astype(np.uint32)
        return Table(np.empty((0, 0), np.uint8), *by_column, *by_row, *rest)

    @property
    def scratch(self) -> Scratch:
        """The calling thread's."""
        if not hasattr(self._local, "scratch"):
            self._local.scratch = Scratch.of(self.codes.shape[0], self.classes, len(self.bins.columns))
        scratch: Scratch = self._local.scratch
        return scratch

    def grow(self, node: Node, key: int, depth: int = 0) -> Array:
        """Return the subtree, in preorder, of a node that has rows, and has them all here."""
        stack, out = np.empty((len(node.rows), 3), np.int64), np.empty((2 * len(node.rows), 2))
        return out[: grow(self.table, node, key, depth, self.limits, self.scratch, stack, out)].copy()

    def moved(
        self, comm: Communicator, rows: Array, destinations: Indices, facts: Sequence[Array]
    ) -> tuple["Plot", list[Array]]:
        """Send some rows, each with its facts, and return those that arrive. All ranks call this."""
        route, order = Route.to_each(comm, destinations), np.argsort(destinations, kind="stable")
        codes = route.carry_matrix(self.codes[rows[order]])
        codes = codes if sparse.issparse(codes) else np.asfortranarray(codes)
        return replace(self, codes=codes), [route.carry(fact[order]) for fact in facts]


def root_of(key: int, bootstrap: bool, rows: Indices, masses: Indices) -> Node:
    """Return what a tree takes of some rows of the whole data, which have those masses."""
    root = Node(np.empty(len(rows), np.uint32), np.empty(len(rows), np.int64))
    count = draw_rows(key, bootstrap, rows, masses, root)
    return Node(root.rows[:count], root.masses[:count])
