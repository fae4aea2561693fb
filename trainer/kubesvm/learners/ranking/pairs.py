"""The dual's variables, one for each pair. Row i has `below[i]` of them, with the first rows of its query."""

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.cpu.simd import pointer
from kubesvm.jit import compiled, inlined

Layout = tuple[Indices, Indices, Indices, Vector]
"""For each row: its query's first row, its pairs, the number of the first, and its weight times √C."""


@inlined
def wish_of(alpha: float, bound: float, shortfall: float) -> float:
    """How much a variable violates optimality. It is negative for one that is held at a bound."""
    return max(shortfall if alpha < bound else -np.inf, -shortfall if alpha > 0 else -np.inf)


@compiled
def scan(
    layout: Layout, alphas: Vector, scores: Vector, wishes: Vector, partners: Indices
) -> tuple[float, int]:
    """Raise each row's wish to that of its worst pair. Return Σα, and the number of variables at C."""
    firsts, below, offsets, roots = layout
    total, bounded = 0.0, 0
    for i in range(len(scores)):
        for j in range(firsts[i], firsts[i] + below[i]):
            alpha, bound = alphas[offsets[i] + j - firsts[i]], roots[i] * roots[j]
            wish = wish_of(alpha, bound, 1 - (scores[i] - scores[j]))
            total, bounded = total + alpha, bounded + (alpha >= bound)
            if wish > wishes[i]:
                wishes[i], partners[i] = wish, j
            if wish > wishes[j]:
                wishes[j], partners[j] = wish, i
    return total, bounded


@compiled
def among(layout: Layout, alphas: Vector, scores: Vector, rows: Indices, least: float, out: Array) -> int:
    """List the number and the rows' places of each pair of ascending `rows` that wishes at least so much."""
    firsts, below, offsets, roots = layout
    count = start = 0
    for a in range(len(rows)):
        i = rows[a]
        while rows[start] < firsts[i]:
            start += 1
        for b in range(start, a):
            j = rows[b]
            if j >= firsts[i] + below[i]:
                break
            pair = offsets[i] + j - firsts[i]
            if wish_of(alphas[pair], roots[i] * roots[j], 1 - (scores[i] - scores[j])) >= least:
                out[count, 0], out[count, 1], out[count, 2] = pair, a, b
                count += 1
    return count


@compiled
def descend(
    block: Array,
    listed: Array,
    roots: Vector,
    alphas: Vector,
    scores: Vector,
    target: float,
    steps: int,
    seed: int,
) -> None:
    """Optimise `listed` pairs one at a time, in random order. `block` is the kernel among their rows.

    A step moves the rows' `scores` by two rows of that block, so it serves far more pairs than it has rows.
    Pairs that are held firmly at a bound drop out, and the list is left in disorder.
    """
    live, last, state, score = len(listed), np.inf, np.uint64(seed), pointer(scores)
    while steps > 0 and last >= target:
        worst, at = 0.0, 0
        while at < live and steps > 0:
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            drawn = at + (np.int64(state >> np.uint64(33)) * (live - at) >> 31)
            pair, i, j = listed[drawn, 0], listed[drawn, 1], listed[drawn, 2]
            alpha, bound, shortfall = alphas[pair], roots[i] * roots[j], 1 - (score[i] - score[j])
            wish = wish_of(alpha, bound, shortfall)
            for k in range(3):
                listed[drawn, k] = listed[at, k]
            if wish < -last:
                live -= 1
                for k in range(3):
                    listed[at, k] = listed[live, k]
                continue
            listed[at, 0], listed[at, 1], listed[at, 2] = pair, i, j
            at, worst = at + 1, max(worst, wish)
            if wish > max(target, 0.0 if last == np.inf else last / 2) / 4:
                curve = max(block[i, i] + block[j, j] - 2 * block[i, j], 1e-300)
                alphas[pair] = min(max(alpha + shortfall / curve, 0.0), bound)
                change, steps = alphas[pair] - alpha, steps - 1
                upper, lower = pointer(block) + i * block.shape[1], pointer(block) + j * block.shape[1]
                for k in range(len(scores)):
                    score[k] += change * (upper[k] - lower[k])
        last, steps = worst, steps - 1 - live // 100


@compiled
def coefficients(layout: Layout, alphas: Vector) -> Vector:
    firsts, below, offsets, _ = layout
    beta = np.zeros(len(firsts))
    for i in range(len(beta)):
        for k in range(below[i]):
            beta[i] += alphas[offsets[i] + k]
            beta[firsts[i] + k] -= alphas[offsets[i] + k]
    return beta
