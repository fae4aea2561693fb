"""The seam between a `backend.Backend` and the hardware that it runs on.

A `Stored` array is in the device's memory. It can be sliced and reshaped as NumPy's are, and all else that is
done with it goes through an `Evaluator`. Every other array is NumPy's.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.formula import Formula
from kubesvm.backends.precision import Arithmetic
from kubesvm.backends.samples import Rows, Samples
from kubesvm.backends.variables import Variables
from kubesvm.model.kernel import Kernel

PADDING = 64
"""Every array by column is a multiple of this long."""

Stored: TypeAlias = Any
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


class Mixture(NamedTuple):
    """Row `targets[f]` of the sums gets the table's `slots` by their `weights`, from `starts[f]` on."""

    targets: Indices
    starts: Indices
    slots: Indices
    weights: Vector

    @property
    def totals(self) -> Vector:
        return np.add.reduceat(self.weights, self.starts[:-1])


class Source(NamedTuple):
    """Where single kernel rows come from."""

    matrix: Array
    """Samples or, if `looked_up`, kernel values less the offset. It is float64, contiguous and read-only."""
    looked_up: bool
    formula: Formula
    """One that needs no norms."""
    memory: int
    """Bytes in which rows may be kept."""


class Parts(NamedTuple):
    """Problems that do not touch. Each has up to 2¹⁶ variables, from its entry of `starts` on."""

    starts: Indices
    places: Indices
    """Each variable's row in the source."""
    linear: Vector
    lower: Vector
    upper: Vector
    groups: Indices
    beta: Vector
    lag: Vector
    """What of `beta` the `sums` do not yet hold."""
    sums: Vector
    middles: Vector
    """A constant to take from the gradient, by part and group."""
    tolerances: Vector
    steps: Indices


def padded(count: int, multiple: int = PADDING) -> int:
    return -(-count // multiple) * multiple


class Columns(Protocol):
    """Samples, packed for sweeps."""

    @property
    def source(self) -> Rows: ...

    @property
    def divisible(self) -> bool: ...

    def between(self, first: int, last: int) -> Self:
        """Return some of these, from a multiple of `PADDING` on, if they are `divisible`."""


class Gradient(Protocol):
    """A rank's variables, where the device can reach them."""

    sums: Stored
    """Padded. `Variables.sums` reads and writes it."""

    def candidates(self, kept: Indices, count: int, among: slice) -> tuple[Vector, Indices]:
        """Return scores and variables, a row for each queue, from which `count` good ones can be chosen.

        Queue 2g holds those of group g that can rise, scored by −gradient. Queue 2g + 1 holds those that
        can fall, scored by gradient. Each has its best `among` the variables that are not `kept`, and all
        of them if there are no more than `count`. An empty place has a score of −∞.
        """

    def live(self, rise_below: Vector, fall_above: Vector) -> Indices:
        """Return the variables that can move and whose gradient is past their group's limit for that move."""


class Evaluator(Protocol):
    """Kernel arithmetic in one precision. A table of kernel values holds them less the formula's offset."""

    dtype: np.dtype[Any]
    offset: float

    def allocate(self, count: int) -> Stored:
        """Return memory for so many kernel values."""

    def upload(self, array: Array | Stored) -> Stored: ...

    def download(self, array: Stored) -> Array: ...

    def hold(self, variables: Variables) -> Gradient: ...

    def columns(self, samples: Rows) -> Any:
        """Return `Columns`."""

    def add(
        self,
        rows: Rows,
        weights: Vector,
        columns: Any,
        sums: Stored,
        table: Stored | None = None,
        slots: Indices | None = None,
    ) -> None:
        """Add `weights @ K[rows, columns]` to `sums`, and keep each row whose slot is not negative."""

    def add_stored(self, table: Stored, slots: Indices, weights: Vector, sums: Stored) -> None:
        """As `add`, for rows that it kept."""

    def expand(self, rows: Rows, weights: Vector, samples: Rows) -> Vector:
        """Return `weights @ K[rows, samples]`."""

    def combine(self, table: Stored, mixture: Mixture, sums: Stored) -> None:
        """As `add_stored`, for several rows of `sums`."""

    def tabulate(self, rows: Rows, columns: Rows, table: Stored) -> None:
        """Put `K[rows, columns]` in a padded table."""

    def cut(
        self, wide: Stored, sources: Indices, places: Indices, table: Stored, slots: Indices, first: int
    ) -> None:
        """`table[slots, first:] = wide[sources][:, places]`, padded with zeros."""

    def mirror(self, block: Stored, fresh: Indices, known: Indices) -> None:
        """`block[fresh][:, known] = block[known][:, fresh].T`. The padding of those rows is left finite."""

    def solve(self, block: Stored, problem: Subproblem, shared: Multiplier | None) -> tuple[Vector, float]:
        """Return the new β and the change in the objective."""


class Device(Protocol):
    """A rank's processor and its memory. Leaving its context gives them up."""

    name: Literal["cpu", "cuda"]
    cores: int
    """About how many CPU cores' worth of work it needs to be kept busy."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *_: object) -> None: ...

    def evaluator(self, kernel: Kernel, arithmetic: Arithmetic) -> Evaluator: ...

    def multiply(self, table: Array, weights: Vector) -> Vector:
        """Return `weights @ table`, for some rows of a matrix that a `Multiplier` was given."""

    def solve_parts(self, source: Source, parts: Parts) -> int:
        """Improve each part's `beta` and `sums` in place by SMO. Return how many kernel values it made."""

    def room(self, like: Samples) -> float:
        """Return how many more such samples a memory of its own could train on."""

    def cache_bytes(self, rows: Rows, arithmetic: Arithmetic, on_host: int, asked: float) -> int:
        """Return the size of the cache beside `rows`, or refuse them. `on_host` is that in main memory."""
