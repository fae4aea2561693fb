"""Newton's direction. The Hessian is I + stiffness · XᵀLX, where L is the Laplacian of the pairs inside."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Indices, Matrix, Vector
from kubesvm.backends.samples import Dense
from kubesvm.learners.ranking.linear import Holding, inner
from kubesvm.learners.ranking.queries import spread
from kubesvm.learners.ranking.standing import Standing
from kubesvm.learners.ranking.sweeps import subtract_partners

_MOST_FEATURES = 3000  # of a Hessian that is formed
_MOST_VALUES = 2**25  # of a sparse query that is made dense for it
_BLOCK_VALUES = 2**16
_USUAL_STEPS, _MOST_STEPS = 300, 1000  # of conjugate gradients
_REDUCTION = 0.1  # of their residual
_DAMPING = 1e-13


class Curvature:
    """Of the rows that are in some pair inside."""

    def __init__(self, holding: Holding, standing: Standing) -> None:
        self._design, self._comm = holding.design, holding.comm
        self._width, queries = standing.width, standing.queries
        places = np.flatnonzero(standing.degrees[standing.order])
        live, starts = standing.order[places], places.searchsorted(queries.starts)
        self._starts, self._heights = np.unique(starts), queries.heights[np.diff(starts) > 0]
        self._rows, self._degrees = holding.rows[live], standing.degrees[live]
        self._scores, self._levels = standing.scores[live], queries.levels[live]
        self._weights = queries.weights[live]

    def direction(self, gradient: Vector, stiffness: float, interrupted: Callable[[], bool]) -> Vector:
        """Every rank calls this, and gets the same."""
        design, comm, count = self._design, self._comm, len(self._rows)
        width, longest = design.width, np.diff(self._starts).max(initial=0)
        too_long = not isinstance(design.samples, Dense) and longest * width > _MOST_VALUES
        product = count * (2 * design.row_cycles + 100) + 10 * width + 1e5
        saving = _USUAL_STEPS * product - width**2 * (count / 6 + width / 12 + 20)
        saving, too_long = comm.total(np.array([saving, too_long]))
        if saving < 0 or too_long or width > _MOST_FEATURES:
            return self._by_products(gradient, stiffness, interrupted)
        half = np.zeros((width, width))
        for first, end, block in self._blocks():
            half += block.T @ self._laplacian(block, first, end, 1)
        hessian = stiffness * comm.total(half + half.T)
        diagonal = np.abs(hessian.diagonal()) * (1 + _DAMPING) + 1
        np.fill_diagonal(hessian, diagonal)
        scale, direction = diagonal**-0.5, np.empty(width)
        if comm.rank == 0:
            direction = -scale * np.linalg.solve(hessian * scale * scale[:, None], scale * gradient)
        comm.broadcast(direction)
        return direction

    def _laplacian(self, values: Array, first: int, end: int, sides: int) -> Array:
        """Return L @ values for some queries' rows. One side is a matrix that with its transpose makes L."""
        starts = self._starts[first : end + 1]
        own = slice(starts[0], starts[-1])
        out = values * (self._degrees[own, None] * (sides / 2))
        facts = self._scores[own], self._levels[own], self._weights[own]
        heights = self._heights[first:end]
        room = np.empty(values.shape[1] * heights.max(initial=0))
        subtract_partners(starts - starts[0], heights, *facts, self._width, sides, values, out, room)
        return out

    def _matrix(self, rows: Indices) -> Matrix:
        samples = self._design.samples
        if isinstance(samples, Dense):
            return samples.matrix.take(rows, axis=0).astype(np.float64, copy=False)
        whole = samples.values, samples.features, samples.starts
        return sparse.csr_array(whole, (len(samples.starts) - 1, samples.width))[rows]

    def _blocks(self) -> Iterator[tuple[int, int, Array]]:
        """Yield some queries' samples, each less its query's first, since a common part only costs digits."""
        starts, width = self._starts, self._design.width
        marks = np.arange(0, starts[-1], max(4 * width, _BLOCK_VALUES // width))
        matrix = None if isinstance(self._design.samples, Dense) else self._matrix(self._rows)
        for first, end in pairwise(np.unique(starts.searchsorted(np.append(marks, starts[-1]))).tolist()):
            rows, own = slice(starts[first], starts[end]), starts[first : end + 1] - starts[first]
            block = self._matrix(self._rows[rows]) if matrix is None else matrix[rows].toarray()
            block -= block[0].copy() if end == first + 1 else spread(block[own[:-1]], own)
            yield first, end, block

    def _diagonal(self) -> Vector:
        """Return roughly that of XᵀLX."""
        if not isinstance(self._design.samples, Dense):
            return np.asarray(self._degrees @ self._matrix(self._rows).power(2))
        total = np.zeros(self._design.width)
        for first, end, block in self._blocks():
            total += self._degrees[self._starts[first] : self._starts[end]] @ block**2
        return total

    def _by_products(self, gradient: Vector, stiffness: float, interrupted: Callable[[], bool]) -> Vector:
        """Conjugate gradients. The diagonal counts little, or it would spoil the many eigenvalues of 1."""
        design, comm, rows = self._design, self._comm, self._rows
        scale = 1 / (1 + 0.01 * stiffness * comm.total(self._diagonal()))
        direction, residual = np.zeros(len(gradient)), -gradient
        step = scale * residual
        first = size = inner(step, residual)
        for count in range(1, _MOST_STEPS):
            pulls = self._laplacian(design.times(rows, step)[:, None], 0, len(self._heights), 2)
            product = step + stiffness * comm.total(design.combined(rows, pulls[:, 0]))
            if not (curve := inner(step, product)) > 0:
                break
            direction += size / curve * step
            residual = residual - size / curve * product
            before, size = size, inner(scaled := scale * residual, residual)
            if size <= _REDUCTION**2 * first or (count % 16 == 0 and interrupted()):
                break
            step = scaled + size / before * step
        return direction
