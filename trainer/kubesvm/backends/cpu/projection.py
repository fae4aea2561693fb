"""Gradient projection on a working set, with Barzilai–Borwein steps.

Two step rules share the iteration: Dai and Fletcher's (2006), with its non-monotone line search, and GVPM
(Serafini, Zanghirati and Zanni, 2005), which alternates between the two Barzilai–Borwein lengths.
"""

from typing import Any

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.cpu.simd import (
    REGISTER,
    fma,
    if_less,
    lanes,
    largest,
    load,
    maximum,
    minimum,
    pointer,
    store,
    total,
    zeros,
)
from kubesvm.backends.cpu.tables import add_rows
from kubesvm.jit import compiled, inlined

DIRECTION, PRODUCT, STATE, SCRATCH_ROWS = 3, 4, 5, 7
"""Rows of the scratch table."""
_BYTES = 2 * REGISTER
_FAR = 1e300
_REFERENCE_PATIENCE = 2  # Dai–Fletcher: iterations with no new best before the reference value moves
_FEWEST, _MOST, _SHORT, _LONG = 3, 10, 0.1, 5.0  # GVPM: iterations on one rule, and poor line minima


@inlined
def _extremes(gradient: Any, fall: Any, rise: Any, member: Any, size: int) -> tuple[float, float]:
    """Return a group's least gradient where it can rise, and greatest where it can fall."""
    least = greatest = zeros(gradient, _BYTES) - _FAR
    for t in range(0, size, lanes(least)):
        g, inside = load(gradient + t, _BYTES), load(member + t, _BYTES)
        least = maximum(least, if_less(0.0, load(rise + t, _BYTES) * inside, 0.0 - g, -_FAR))
        greatest = maximum(greatest, if_less(load(fall + t, _BYTES) * inside, 0.0, g, -_FAR))
    return -largest(least), largest(greatest)


@inlined
def _balance(direction: Any, member: Any, size: int) -> None:
    """Make a group's direction sum to zero by shortening its heavier side, which keeps it in the box."""
    rising = falling = 0.0
    for t in range(size):
        rising += max(direction[t], 0.0) * member[t]
        falling -= min(direction[t], 0.0) * member[t]
    for t in range(size):
        if member[t] and direction[t] * (1 if rising > falling else -1) > 0:
            direction[t] *= min(rising, falling) / max(rising, falling)


@inlined
def _project(
    arrays: Any, member: Any, length: float, low: float, high: float, guess: float, size: int
) -> float:
    """Write a group's direction, clip(length · (μ − gradient)), and return the μ at which it sums to zero.

    The sum is piecewise linear in μ and changes sign in [low, high]. Newton's method ends on the right piece,
    unless the step is so long that no float64 lies on it.
    """
    gradient, fall, rise, direction = arrays
    multiplier = guess if low < guess < high else 0.5 * (low + high)
    for attempt in range(100):
        sums = sizes = free = zeros(gradient, _BYTES)
        for t in range(0, size, lanes(sums)):
            inside, down, up = load(member + t, _BYTES), load(fall + t, _BYTES), load(rise + t, _BYTES)
            wanted = (multiplier - load(gradient + t, _BYTES)) * length * inside
            move = minimum(maximum(wanted, down), up)
            store(direction + t, if_less(0.0, inside, move, load(direction + t, _BYTES)))
            sums, sizes = sums + move, sizes + maximum(move, 0.0)
            free = free + if_less(down, wanted, if_less(wanted, up, inside, 0.0), 0.0)
        excess, slope = total(sums), total(free) * length
        if abs(excess) <= 1e-12 * total(sizes):
            return multiplier
        low, high = (low, multiplier) if excess > 0 else (multiplier, high)
        after = multiplier - excess / slope
        if not (low < after < high and attempt < 20):
            after = 0.5 * (low + high)
        if not low < after < high:
            break
        multiplier = after
    _balance(direction, member, size)
    return multiplier


@inlined
def _dot(a: Any, b: Any, size: int) -> float:
    sums = zeros(a, _BYTES)
    for t in range(0, size, lanes(sums)):
        sums = fma(load(a + t, _BYTES), load(b + t, _BYTES), sums)
    result: float = total(sums)
    return result


@compiled
def project(
    block: Array,
    gradient: Vector,
    beta: Vector,
    lower: Vector,
    upper: Vector,
    groups: Indices,
    tolerance: float,
    limit: int,
    gvpm: bool,
    outside: bool,
    scratch: Vector,
    moving: Indices,
    weights: Array,
) -> bool:
    """Improve `beta` in place for at most `limit` iterations. The objective's change is `scratch[STATE, 0]`.

    `gradient` is centred in each group. `scratch` is zeros as wide as the block, with `SCRATCH_ROWS` rows and
    one for each group. `moving` and `weights` are as long as `beta`, and `weights` has the block's dtype.

    With `outside`, it returns True whenever it needs a product. The caller then puts
    `scratch[DIRECTION] @ block` in `scratch[PRODUCT]`, and calls again.
    """
    count, size, group_count = len(beta), block.shape[1], len(scratch) - SCRATCH_ROWS
    g = pointer(scratch)
    fall, rise, direction, curved = g + size, g + 2 * size, g + DIRECTION * size, g + PRODUCT * size
    state, multipliers, members = g + STATE * size, g + 6 * size, g + SCRATCH_ROWS * size
    change, scale, length, best, candidate = state[0], state[1], state[2], state[3], state[4]
    reference, last_squared, last_curvature = state[5], state[6], state[7]
    start, since_best, on_rule, first_rule = int(state[8]), int(state[9]), int(state[10]), state[11] == 0
    answered = scale > 0
    if not answered:
        scale = 1e-30
        for t in range(count):
            g[t], fall[t], rise[t] = gradient[t], lower[t] - beta[t], upper[t] - beta[t]
            members[groups[t] * size + t] = 1.0
            scale = max(scale, abs(block[t, t] - block[t, 0]))
        length = 1 / scale

    for iteration in range(start, limit):
        if not answered:
            worst = 0.0
            for group in range(group_count):
                member = members + group * size
                low, high = _extremes(g, fall, rise, member, size)
                worst = max(worst, high - low)
                if low < high:
                    arrays, guess = (g, fall, rise, direction), multipliers[group]
                    multipliers[group] = _project(arrays, member, length, low, high, guess, size)
            if worst < tolerance and change <= 0:
                break
            if outside:
                state[0], state[1], state[2], state[3], state[4] = change, scale, length, best, candidate
                state[5], state[6], state[7] = reference, last_squared, last_curvature
                state[8], state[9], state[10], state[11] = iteration, since_best, on_rule, not first_rule
                return True

        moved = 0
        for t in range(count):
            moving[moved], weights[moved] = t, direction[t]
            moved += direction[t] != 0
        if not answered:
            for t in range(size):
                curved[t] = 0.0
            add_rows(pointer(block), size, pointer(moving), pointer(weights), moved, size, curved)
        answered = False
        slope, curvature = _dot(g, direction, size), _dot(direction, curved, size)
        squared = _dot(direction, direction, size)
        if not slope < 0:
            break

        minimum_at = -slope / curvature if curvature > 0 else np.inf
        must_descend = gvpm or iteration == limit - 1 or change + slope + 0.5 * curvature >= reference
        share = min(1.0, minimum_at) if must_descend else 1.0
        change += share * (slope + 0.5 * share * curvature)
        for t in range(size):
            g[t] += share * curved[t]
        curved_sum = curved_squared = 0.0
        for k in range(moved):
            t = moving[k]
            move, direction[t] = share * direction[t], 0.0
            inside = min(max(beta[t] + move, lower[t]), upper[t])
            beta[t] = upper[t] if move == rise[t] else lower[t] if move == fall[t] else inside
            fall[t], rise[t] = lower[t] - beta[t], upper[t] - beta[t]
            curved_sum, curved_squared = curved_sum + curved[t], curved_squared + curved[t] ** 2

        if not curvature > 0:
            length = 1e10 / scale
        elif gvpm:
            spread = curved_squared - curved_sum**2 / moved  # the equality absorbs the mean
            long = squared / curvature
            short = curvature / spread if spread * long > curvature else long
            on_rule += 1
            poor = minimum_at < _SHORT if first_rule else minimum_at > _LONG
            if on_rule >= _MOST or (on_rule >= _FEWEST and (poor or short < length < long)):
                first_rule, on_rule = not first_rule, 0
            length = long if first_rule else short
        else:
            squared, curvature = share * share * squared, share * share * curvature
            length = (squared + last_squared) / (curvature + last_curvature)
            last_squared, last_curvature = squared, curvature
            best, candidate, since_best = (
                (change, change, 0) if change < best else (best, max(candidate, change), since_best + 1)
            )
            if since_best == _REFERENCE_PATIENCE:
                reference, candidate, since_best = candidate, change, 0
        length = min(length, 1e10 / scale)
    state[0] = change
    return False
