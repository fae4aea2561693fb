"""Newton's method on the weights, whose steps do not mind how the features are scaled or correlated.

With z = x·w + offset + linear, each variable has its best value in closed form: β = clip(centre − reach · z).
For a squared loss the centre is 0 and the reach 1/D. For a hinge this is a proximal step from the last β,
whose reach grows from one stage to the next. The weights then minimise a convex, piecewise quadratic function
with the gradient w − Xᵀβ, and the Hessian I + Xᵀ reach X over the variables that are inside their bounds.
"""

from collections.abc import Generator, Iterator

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.design import GROUPS
from kubesvm.jit import compiled
from kubesvm.solver.linear.form import Form, Point

_MOST_FEATURES = 3000
_MOST_STEPS, _EASY_STEPS = 40, 24  # of a stage; the reach grows by what the second is a multiple of
_MOST_GROWTH, _WIDEST = 4, 8  # of the reach; the reach times the gap
_ROUGH = 0.2  # of the gap: the step in z that ends a stage which is not the last
_LEAST_LIVE = 5  # variables for each weight; with fewer, the weights run off between them
_DAMPING = 1e-14


def newton_cycles(form: Form) -> float:
    """Estimate what a whole solve costs a core."""
    design, count = form.design, len(form.rows)
    if design.width > _MOST_FEATURES:
        return np.inf
    step = 3e5 + count * design.row_cycles / 2 + design.width**2 * (20 + design.width / 20)
    return count * design.square_cycles + step * (8 if form.squared else 50)


class Newton:
    def __init__(self, form: Form, point: Point) -> None:
        self._form, self._point = form, point
        point.beta, point.weights = point.beta.copy(), point.weights.copy()
        size, width = len(point.weights), form.design.width
        self._pull = form.combined(support := point.beta.nonzero()[0], point.beta[support])
        self._free, self._squares = np.zeros(len(form.rows), bool), np.zeros((size, size))
        """Which variables the Hessian counts, and their part of it for a reach of their caps."""
        self._penalty = np.append(np.ones(width), np.full(GROUPS, 1 / form.bias if form.bias else 0))
        self._size = width + (form.dual.group_count if form.bias or form.sums is not None else 0)
        self._goal = np.append(np.zeros(width), np.zeros(GROUPS) if form.sums is None else form.sums)

    def rounds(self) -> Iterator[float]:
        """Improve the point, and yield a gap after each step. Only that of a stage's end can be small."""
        form, point, reach, doubt = self._form, self._point, 0.0, np.inf
        movable, wishes = np.flatnonzero(form.caps), np.empty(len(form.rows))
        fewest = min(len(movable), _LEAST_LIVE * (len(point.weights) + 20))
        while True:
            z = form.times(point.weights)
            gap = _survey(z, form.dual.linear, form.diagonal, point.beta, form.lower, form.upper, wishes)
            if not np.isfinite(gap):
                return
            if doubt < np.inf:
                yield gap + doubt
            gap, fine = max(gap, point.aim), 0.01 * point.aim
            if form.squared:
                doubt = (yield from self._stage(movable, z[movable], 2.0, fine, gap))[1]
                continue
            if len(live := np.flatnonzero(wishes >= -gap)) < fewest:
                live = np.flatnonzero(wishes >= np.partition(wishes, -fewest)[-fewest])
            # A gap that is wide for the last reach comes from variables that were wrongly left out.
            reach = min(reach or _MOST_GROWTH * self._first_reach(gap), _WIDEST / gap)
            enough = min(_ROUGH * min(gap, 1 / reach), np.inf if gap > 20 * point.aim else fine)
            before = point.beta[live]
            steps, doubt = yield from self._stage(live, z[live], reach, enough, gap)
            if doubt > enough:  # the weights have gained, but the variables that follow them mean nothing yet
                self._follow(live, before, form.lower[live], form.upper[live])
                reach, doubt = reach / 8, np.inf
            else:
                reach *= min(_MOST_GROWTH, max(1.0, _EASY_STEPS / steps))

    def _first_reach(self, gap: float) -> float:
        """It lets the worst variable move about as far as a support vector is from zero."""
        beta, caps = self._point.beta, self._form.caps
        return (float(np.abs(beta).sum() / caps[beta != 0].sum()) if beta.any() else 1.0) / gap

    def _stage(
        self, live: Indices, z: Vector, reach: float, enough: float, gap: float
    ) -> Generator[float, None, tuple[int, float]]:
        """Minimise over the weights as the `live` variables follow. Return the steps, and the last in z."""
        form, point = self._form, self._point
        lower, upper, reaches = form.lower[live], form.upper[live], reach * form.caps[live]
        wanted = (0 if form.squared else point.beta[live]) - reaches * z
        inside = self._follow(live, wanted, lower, upper)
        for steps in range(1, _MOST_STEPS + 1):
            self._count(live[inside])
            gradient = self._penalty * point.weights - self._pull + self._goal
            direction = self._direction(gradient, reach)
            change = form.times(direction, live)
            slope, curve = float(gradient @ direction), float(self._penalty @ direction**2)
            length = _search(wanted, change, reaches, lower, upper, slope, curve)
            point.weights += length * direction
            wanted -= length * reaches * change
            before, inside = inside, self._follow(live, wanted, lower, upper)
            doubt = float(np.abs(change).max(initial=0))
            if length == 1 and np.array_equal(before, inside) and inside.any():
                doubt *= 1e-4  # the step was exact, but for rounding
            if doubt <= enough:
                return steps, doubt
            yield gap + doubt
        return _MOST_STEPS, doubt

    def _follow(self, live: Indices, wanted: Vector, lower: Vector, upper: Vector) -> Array:
        """Move the variables, and mark those that are inside their bounds."""
        beta = np.minimum(np.maximum(wanted, lower), upper)
        steps = beta - self._point.beta[live]
        moved = steps.nonzero()[0]
        self._pull += self._form.combined(live[moved], steps[moved])
        self._point.beta[live] = beta
        inside: Array = beta == wanted
        return inside

    def _count(self, free: Indices) -> None:
        """Make the Hessian that of the `free` variables, from the last one if that is less work."""
        now = np.zeros(len(self._free), bool)
        now[free] = True
        changed, self._free = np.flatnonzero(now != self._free), now
        if len(changed) >= len(free):
            self._squares[:], changed = 0, free
        for sign, which in (1, changed[now[changed]]), (-1, changed[~now[changed]]):
            if len(which):
                self._add_squares(sign, which)

    def _add_squares(self, sign: int, which: Indices) -> None:
        form, squares, width = self._form, self._squares, self._form.design.width
        squares[:width, :width] += sign * form.design.squares(form.rows[which], form.caps[which])
        for group in range(self._size - width):
            own = which[form.dual.groups[which] == group]
            line = sign * form.combined(own, form.caps[own])
            squares[width + group] += line
            squares[:width, width + group] += line[:width]

    def _direction(self, gradient: Vector, reach: float) -> Vector:
        form, size, direction = self._form, self._size, np.zeros(len(gradient))
        hessian = reach * self._squares[:size, :size]
        diagonal = np.abs(hessian.diagonal()) * (1 + _DAMPING) + self._penalty[:size]
        if form.sums is not None:  # the offset of a group with no free variable has no curvature
            lacking = form.by_group(self._free) == 0
            diagonal[form.design.width :] += 1e-6 * reach * form.caps.max() * lacking[: form.dual.group_count]
        np.fill_diagonal(hessian, diagonal)
        scale = 1 / np.sqrt(diagonal)
        hessian *= scale
        hessian *= scale[:, None]
        direction[:size] = -scale * np.linalg.solve(hessian, scale * gradient[:size])
        return direction


@compiled
def _survey(
    z: Vector, linear: Vector, diagonal: Vector, beta: Vector, lower: Vector, upper: Vector, wishes: Vector
) -> float:
    """Add the linear term to `z`, say how much each variable wishes to move, and return the gap."""
    up = down = total = 0.0
    for v in range(len(z)):
        z[v] += linear[v]
        gradient = z[v] + diagonal[v] * beta[v]
        rising, falling = (
            -gradient if beta[v] < upper[v] else -np.inf,
            gradient if beta[v] > lower[v] else -np.inf,
        )
        up, down, total, wishes[v] = (
            max(up, rising),
            max(down, falling),
            total + gradient,
            max(rising, falling),
        )
    return up + down + 0 * total  # which is not a number if some gradient is not


@compiled
def _search(
    wanted: Vector, change: Vector, reaches: Vector, lower: Vector, upper: Vector, slope: float, curve: float
) -> float:
    """Return the length, up to 1, at which the objective stops falling along a step."""
    short, long, length = 0.0, 1.0, 1.0
    for _ in range(60):
        first, second = slope + length * curve, curve
        for v in range(len(wanted)):
            moved = wanted[v] - length * reaches[v] * change[v]
            beta = min(max(moved, lower[v]), upper[v])
            first -= (beta - min(max(wanted[v], lower[v]), upper[v])) * change[v]
            second += reaches[v] * change[v] ** 2 * (beta == moved)
        if abs(first) <= -0.01 * slope or (first < 0 and length == 1):
            break
        short, long = (length, long) if first < 0 else (short, length)
        length -= first / second
        if not short < length < long:
            length = (short + long) / 2 if short else long / 8
    return length
