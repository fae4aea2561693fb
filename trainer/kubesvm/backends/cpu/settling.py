"""The state of a stochastic descent, and its upkeep.

The penalty and the average touch every weight, so they are settled only now and then: when the rows since the
last time have cost more than that does. A sparse row thus costs, in all, a multiple of its non-zeros.
"""

from typing import Any, NamedTuple

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.cpu.simd import pointer
from kubesvm.backends.cpu.standard import (
    Desk,
    Weights,
)
from kubesvm.jit import compiled, inlined

STEPS, SETTLED, OWED, WORK = range(4)
"""Places on the clock: steps in all; those at the last settling; the rates and entries summed since then."""
RECENCY = 4
"""The first t steps have a share of the average that grows as t to this power."""
_MOST_SHRINKAGE, AHEAD = 0.25, 6
LONGEST = 1e30  # squared length of a row, so that float32 holds whatever is made of it


class Pace(NamedTuple):
    rate: float
    offset: float
    batch_size: int
    unit: float
    """The mean weight of a row."""


class State(NamedTuple):
    weights: Weights
    average: Weights
    head_penalties: Array
    penalty: float
    """That of a feature of the tail is this times the square of its scale."""
    steepest: float
    """The largest penalty."""
    clock: Vector


@compiled
def shuffled(count: int, seed: int) -> Indices:
    order, state = np.empty(count, np.int64), np.uint64(seed)
    for k in range(count):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((state >> np.uint64(32)) * np.uint64(k + 1)) >> np.uint64(32)
        order[k] = order[other]
        order[other] = k
    return order


@inlined
def _blend(weights: Array, average: Array, at: int, kept: Any, share: float) -> None:
    """The average takes a weight half-way through its shrinking, as the steps saw it."""
    w, mean = pointer(weights), pointer(average)
    before = w[at]
    after = before * np.float32(kept)
    w[at] = after if abs(after) > np.float32(1e-30) else np.float32(0)  # denormal numbers are slow
    mean[at] += np.float32(share) * ((before + after) * np.float32(0.5) - mean[at])


@compiled
def settle(state: State, tail_scales: Vector) -> None:
    """Shrink the weights by the penalty that they owe, and add them to the average."""
    clock, weights, average = state.clock, state.weights, state.average
    if clock[STEPS] == clock[SETTLED]:
        return
    owed, share = np.float32(clock[OWED]), 1 - (clock[SETTLED] / clock[STEPS]) ** RECENCY
    (functions, width), (features, stride) = weights.head.shape, weights.tail.shape
    one, penalties, scales = np.float32(1), pointer(state.head_penalties), pointer(tail_scales)
    for function in range(functions):
        for k in range(width):
            _blend(weights.head, average.head, function * width + k, one / (one + owed * penalties[k]), share)
    for k in range(stride):
        _blend(weights.tail, average.tail, k, 1.0, share)
    owing = clock[OWED] * state.penalty
    if stride == 1:
        for k in range(1, features):
            _blend(weights.tail, average.tail, k, one / np.float32(1 + owing * scales[k] ** 2), share)
    else:
        for feature in range(1, features):
            kept = 1 / (1 + owing * scales[feature] ** 2)
            for k in range(stride):
                _blend(weights.tail, average.tail, feature * stride + k, kept, share)
    clock[SETTLED], clock[OWED], clock[WORK] = clock[STEPS], 0, 0


@inlined
def worth_settling(desk: Desk, state: State) -> int:
    return 64 * desk.width + 4 * len(state.weights.tail) + 256


@inlined
def due(shrinkage: float, repaid: bool, steps: float, settled: float) -> bool:
    """A thousandth of the steps is the least share that an average in float32 can take in."""
    return shrinkage > _MOST_SHRINKAGE or (repaid and steps > 1.001 * settled)
