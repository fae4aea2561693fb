"""The seam between the solver's loop and the hardware.

A back end holds one rank's live variables, their samples, their gradient and their cached kernel rows. It
never talks to other ranks. In a round, nothing longer than the working set crosses the seam.
"""

from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self, TypeAlias

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.precision import Arithmetic
from kubesvm.backends.samples import Rows
from kubesvm.backends.variables import Variables

Method: TypeAlias = Literal["smo", "dai-fletcher", "gvpm"]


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

    def candidates(self, kept: Indices, count: int) -> Indices:
        """Return, ascending, the `kept` variables and at least the `count` best others of each queue."""

    def block(self, rows: Rows, own: Indices) -> Any:
        """Return the kernel matrix of `rows`, in whatever form `solve_block` takes.

        `own` are this back end's variables among them. If that is all of them, cached rows can be used.
        """

    def solve_block(self, block: Any, problem: Subproblem) -> tuple[Vector, float]:
        """Return the new β and the change in the objective."""

    def update(self, rows: Rows, ids: Indices, steps: Vector, lasting: Array) -> None:
        """Add `steps @ K[rows]` to the gradient.

        `ids` are the rows' distinct places in the whole data set. `lasting` marks those likely to move again.
        """

    def shrink(self, live: Indices, live_in_all: int) -> Self:
        """Return a back end for the `live` variables. Do not use this one until that one is dropped."""

    def exact(self, rows: Rows, weights: Vector, samples: Rows) -> Vector:
        """Return `weights @ K[rows, samples]` in float64, whatever this back end's own precision."""
