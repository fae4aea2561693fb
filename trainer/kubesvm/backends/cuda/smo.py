"""Second-order SMO (Fan, Chen and Lin, 2005) on one thread block, with its scores in shared memory."""

from typing import Any

import cupy
import numpy as np
from cupyx import jit

from kubesvm.arrays import Vector
from kubesvm.backends.base import Stored, Subproblem
from kubesvm.backends.cuda import gpu
from kubesvm.backends.cuda.gpu import THREADS
from kubesvm.backends.cuda.kernels import device_rawkernel, rawkernel

MOST_VARIABLES = 4608
"""What fits in the 48 KiB of shared memory that every GPU gives a block."""
_BETA, _GRADIENT, _LOWER, _UPPER, _GROUP, _DIAGONAL = range(6)
_RISES, _FALLS = 1, 2


def solve_by_smo(block: Stored, problem: Subproblem) -> tuple[Vector, float]:
    count = len(problem.beta)
    facts = np.zeros((6, count + 1))
    facts[:5, :count] = problem.beta, problem.gradient, problem.lower, problem.upper, problem.groups
    stored = gpu.upload(facts)
    gpu.launch_block(smo, block, stored, problem.group_count, np.float64(problem.tolerance), problem.pairs)
    result = gpu.download(stored[_BETA])
    return result[:-1], float(result[-1])


@device_rawkernel
def _winner(values: Any, places: Any, value: Any, place: Any) -> Any:
    """Return, on every thread, the `place` of the one with the greatest `value`."""
    me = cupy.int64(jit.threadIdx.x)
    values[me] = value
    places[me] = place
    jit.syncthreads()
    half = cupy.int64(jit.blockDim.x) >> 1
    while half > 0:
        if me < half and values[me + half] > values[me]:
            values[me] = values[me + half]
            places[me] = places[me + half]
        jit.syncthreads()
        half >>= 1
    winner = places[0]
    jit.syncthreads()
    return winner


@device_rawkernel
def _ways(facts: Any, t: Any) -> Any:
    """Return a variable's group, above two bits for the ways that it can move."""
    rises = _RISES if facts[_BETA, t] < facts[_UPPER, t] else 0
    falls = _FALLS if facts[_BETA, t] > facts[_LOWER, t] else 0
    return cupy.uint8(4 * cupy.int64(facts[_GROUP, t]) + rises + falls)


@rawkernel
def smo(block: Any, facts: Any, group_count: Any, tolerance: Any, limit: Any) -> None:
    """Improve β in place. The objective's change goes after it. Groups take turns.

    A variable is written only by the thread that owns it, and read by another only between barriers.
    """
    score, ways = (
        jit.shared_memory(cupy.float64, MOST_VARIABLES),
        jit.shared_memory(cupy.uint8, MOST_VARIABLES),
    )
    values, places = jit.shared_memory(cupy.float64, THREADS), jit.shared_memory(cupy.int64, THREADS)
    me, team, count = cupy.int64(jit.threadIdx.x), cupy.int64(jit.blockDim.x), facts.shape[1] - 1
    for t in range(me, count, team):
        score[t] = -facts[_GRADIENT, t]
        ways[t] = _ways(facts, t)
        facts[_DIAGONAL, t] = block[t, t]

    change, group, settled, turn = 0.0, 0, 0, 0
    while turn < limit and settled < group_count:
        turn += 1
        group = group + 1 if group + 1 < group_count else 0
        best, place = -cupy.inf, -1
        for t in range(me, count, team):
            if cupy.int64(ways[t]) & ~_FALLS == 4 * group + _RISES and score[t] > best:
                best, place = score[t], t
        i = _winner(values, places, best, place)

        best, place = -cupy.inf, -1
        if i >= 0:
            for t in range(me, count, team):
                violation = score[i] - score[t]
                if cupy.int64(ways[t]) & ~_RISES == 4 * group + _FALLS and violation >= tolerance:
                    diagonal = facts[_DIAGONAL, i] + facts[_DIAGONAL, t]
                    curvature = max(
                        diagonal - 2.0 * cupy.float64(block[i, t]), 1e-12 * cupy.abs(diagonal) + 1e-30
                    )
                    if violation * violation / curvature > best:
                        best, place = violation * violation / curvature, t
        j = _winner(values, places, best, place)
        if j < 0:
            settled += 1
            continue

        settled = 0
        violation = score[i] - score[j]
        curvature = facts[_DIAGONAL, i] + facts[_DIAGONAL, j] - 2.0 * cupy.float64(block[i, j])
        room_i, room_j = facts[_UPPER, i] - facts[_BETA, i], facts[_BETA, j] - facts[_LOWER, j]
        step = min(room_i, room_j)
        if curvature * step > violation:
            step = violation / curvature
        change += step * (0.5 * step * curvature - violation)
        jit.syncthreads()
        for t in range(me, count, team):
            score[t] -= step * (cupy.float64(block[i, t]) - cupy.float64(block[j, t]))
            if t == i:
                facts[_BETA, t] = (
                    facts[_UPPER, t] if step == room_i else min(facts[_BETA, t] + step, facts[_UPPER, t])
                )
                ways[t] = _ways(facts, t)
            if t == j:
                facts[_BETA, t] = (
                    facts[_LOWER, t] if step == room_j else max(facts[_BETA, t] - step, facts[_LOWER, t])
                )
                ways[t] = _ways(facts, t)
    if me == 0:
        facts[_BETA, count] = change
