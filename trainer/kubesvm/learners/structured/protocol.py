"""A structure that the user defines, one example at a time."""

import math
from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from scipy import sparse

from kubesvm.arrays import Indices, Vector
from kubesvm.backends.cpu.cells import LANES, Frame
from kubesvm.backends.cpu.planes import Cuts
from kubesvm.backends.cpu.team import Team
from kubesvm.errors import InputError
from kubesvm.learners.structured.planes import Space


@runtime_checkable
class Structure(Protocol):
    """What `StructuredSVM` needs to know of a kind of output. An `x` and a `y` may be any objects."""

    def joint_features(self, x: Any, y: Any) -> Any:
        """Return Ψ(x, y), as a dense or sparse vector that always has the same length."""

    def loss(self, truth: Any, y: Any) -> float:
        """Return what it costs to say `y`. It is never negative, and is zero for the truth."""

    def most_violated(self, x: Any, truth: Any, w: Vector) -> Any:
        """Return the y with the highest loss(truth, y) + w·Ψ(x, y). That may be the truth."""

    def predict(self, x: Any, w: Vector) -> Any:
        """Return the y with the highest w·Ψ(x, y)."""


class Examples:
    """An `Oracle` on one rank, all of whose weights are plain."""

    unit = 1.0

    def __init__(self, structure: Structure, xs: Sequence[Any], ys: Sequence[Any], costs: Vector) -> None:
        self._structure, self._examples, self.costs = structure, list(zip(xs, ys, strict=True)), costs
        self.size = 0
        """The length of Ψ."""
        self._true = [self._features(number, y) for number, y in enumerate(ys)]
        for number, y in enumerate(ys):
            if loss := self._loss(number, y):
                raise InputError(f"loss: should be 0 for the true output, not {loss:g} (example {number})")
        frame = Frame(np.zeros(len(costs) + 1, np.int64), 0, self.size, 0)
        self.space, self.work = Space(np.zeros((1, LANES)), np.zeros(1), LANES, frame), 2000.0 * len(costs)

    def search(self, weights: Vector, team: Team) -> Vector:
        w, cells, factors, losses = weights[: self.size].copy(), [], [], np.empty(len(self.costs))
        w.flags.writeable = False
        for number, (x, truth) in enumerate(self._examples):
            y = self._structure.most_violated(x, truth, w)
            (own, values), (true, true_values) = self._features(number, y), self._true[number]
            cells += [true, own]
            factors += [true_values, -values]
            losses[number] = self._loss(number, y)
        starts = np.cumsum([0, *map(len, cells)])[::2].copy()
        self._cuts = cuts = Cuts(starts, np.concatenate(cells), np.concatenate(factors), losses)
        return np.asarray(
            losses - sparse.csr_array((cuts.factors, cuts.cells, starts), (len(losses), len(w))) @ w
        )

    def cuts(self) -> Cuts:
        return self._cuts

    def _features(self, number: int, y: Any) -> tuple[Indices, Vector]:
        """Return the places and the values of those that are not zero."""
        given: Any = self._structure.joint_features(self._examples[number][0], y)
        given = given.tocoo() if sparse.issparse(given) else np.asarray(given, np.float64)
        size = math.prod(given.shape)
        self.size = self.size or size
        if not size or size != self.size or size not in given.shape:
            wanted = "a vector" if size == self.size else f"a vector of {self.size:,} values"
            raise InputError(f"joint_features: should be {wanted}, not {given.shape} (example {number})")
        if not isinstance(given, np.ndarray):
            places, values = (
                np.ravel_multi_index(given.coords, given.shape),
                np.asarray(given.data, np.float64),
            )
        else:
            places = np.flatnonzero(given)
            values = given.ravel()[places]
        if not np.isfinite(values).all():
            raise InputError(f"joint_features: should be finite, and are not (example {number})")
        return places.astype(np.int64, copy=False), values

    def _loss(self, number: int, y: Any) -> float:
        loss = float(self._structure.loss(self._examples[number][1], y))
        if not 0 <= loss < math.inf:
            raise InputError(f"loss: should be a number from 0 up, not {loss:g} (example {number})")
        return loss
