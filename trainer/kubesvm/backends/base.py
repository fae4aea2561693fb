"""The seam between the solver's loop and the hardware.

A back end holds one rank's live variables, their samples, their gradient and their cached kernel rows. It
never talks to other ranks. In a round, nothing crosses the seam but the working set and parts of its block.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self, TypeAlias

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.precision import Arithmetic
from kubesvm.backends.samples import Rows
from kubesvm.backends.variables import Variables

PADDING = 64

Method: TypeAlias = Literal["smo", "dai-fletcher", "gvpm"]
Multiplier: TypeAlias = Callable[[Array], Callable[[Vector], Vector] | None]
"""Given a projection's matrix, it returns a faster way to compute `vector @ matrix`, if it has one."""


@dataclass(frozen=True)
class Subproblem:
    """Minimise ½ dᵀKd + gradientᵀd over steps d that keep β + d in the box and each group's sum fixed."""

    gradient: Vector
    """Less a constant in each group, so that the values that matter are near zero."""
    beta: Vector
    lower: Vector
    upper: Vector
    groups: Indices
    group_count: int
    tolerance: float
    method: Method
    pairs: int
    """The most SMO steps. A projection method solves for the variables that so many steps would move."""
    iterations: int
    """The most iterations of a projection method."""


class Backend(Protocol):
    variables: Variables
    arithmetic: Arithmetic

    def candidates(self, kept: Indices, count: int, among: slice) -> tuple[Vector, Indices]:
        """Return scores and variables, a row for each queue: the `count` best `among` some, or more.

        Queue 2g holds those of group g that can rise, scored by −gradient. Queue 2g + 1 holds those that
        can fall, scored by gradient. Those `kept` are left out. An empty place has a score of −∞.
        """

    def cached(self, own: Indices) -> Array:
        """Mark the variables whose part of a block is better cut from the cache than computed."""

    def slab(self, rows: Rows, ids: Indices, cached: Array, own: Indices, at: slice) -> Array:
        """Return the columns `at` of the kernel matrix of `rows`, padded to a multiple of `PADDING`.

        Where any row is `cached`, those columns are this back end's variables `own`, ascending. Entries in
        a row that is not `cached` and a column that is are then left to `block`.
        """

    def block(self, slabs: list[Array], widths: Indices, cached: Array) -> Any:
        """Join slabs into the kernel matrix, in whatever form `solve_block` takes."""

    def solve_block(self, block: Any, problem: Subproblem, shared: Multiplier | None) -> tuple[Vector, float]:
        """Return the new β and the change in the objective."""

    def multiply(self, table: Array, weights: Vector) -> Vector:
        """Return `weights @ table`, for some rows of a matrix that a `Multiplier` was given."""

    def update(self, rows: Rows, ids: Indices, steps: Vector, lasting: Array) -> None:
        """Add `steps @ K[rows]` to the gradient.

        `ids` are the rows' distinct places in the whole data set. `lasting` marks those likely to move again.
        """

    def updates_parts(self) -> bool:
        """Whether `update_part` can be used."""

    def update_part(self, rows: Rows, steps: Vector, columns: slice) -> None:
        """As `update`, for some columns from a multiple of `PADDING` on, and without the cache."""

    def expand(self, rows: Rows, weights: Vector, samples: Rows, exact: bool) -> Vector:
        """Return `weights @ K[rows, samples]`, in float64 if `exact`."""

    def shrink(self, live: Indices, live_in_all: int) -> Self:
        """Return a back end for the `live` variables. Do not use this one until that one is dropped."""

    def shed(self, count: int) -> None:
        """Give up the last `count` columns, with their variables."""

    def gain(self, more: Variables) -> None:
        """Take on more columns, after the others."""

    def cached_ids(self) -> Indices:
        """Return the rows that are cached for every column."""

    def cached_rows(self, ids: Indices, columns: Indices) -> Array:
        """Return some ascending columns of some of those rows."""

    def preload(self, ids: Indices, parts: list[Array]) -> None:
        """Offer the cache other ranks' `cached_rows`. Side by side, they span the columns last gained."""
