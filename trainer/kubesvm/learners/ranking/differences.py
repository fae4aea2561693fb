"""Compiled steps on pairs of samples, whose difference is never stored."""

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.backends.cpu.rowwise import Data, add, dot, fetch
from kubesvm.jit import compiled
from kubesvm.learners.ranking.pairs import wish_of


@compiled
def sample_short(
    starts: Indices, order: Indices, scores: Vector, levels: Indices, seed: int, out: Indices
) -> int:
    """Write the keys of the pairs that fall short of the margin or, if too many do, of an even sample."""
    stride, count = 0, 0
    for _ in range(2):
        due, seen, count = seed % max(1, stride), 0, 0
        for query in range(len(starts) - 1):
            first, end = starts[query], starts[query + 1]
            ranked = levels[order[first:end]]
            entering = 0
            for i in order[first:end]:
                while entering < len(ranked) and 1 - (scores[i] - scores[order[first + entering]]) <= 0:
                    entering += 1
                own, after = levels[i], seen
                for at in range(entering, len(ranked) if own else 0):
                    after += ranked[np.uint64(at)] < own
                for at in range(entering, len(ranked) if stride and due < after else 0):
                    if ranked[at] < own:
                        if seen == due and count < len(out):
                            out[count], count, due = (
                                i * len(order) + order[first + at],
                                count + 1,
                                due + stride,
                            )
                        seen += 1
                seen = after
        stride = seen // len(out) + 1
    return count


@compiled
def squared_lengths(data: Data, upper: Indices, lower: Indices, zeros: Vector, out: Vector) -> None:
    """The difference comes first, since the samples' own norms may be far larger."""
    for k in range(len(out)):
        for sign in 1.0, -1.0:
            add(data, upper[k], sign, zeros)
            add(data, lower[k], -sign, zeros)
            if sign > 0:
                out[k] = max(dot(data, upper[k], zeros) - dot(data, lower[k], zeros), 1e-300)


@compiled
def relax(
    data: Data,
    pairs: tuple[Indices, Indices, Vector, Vector],
    order: Indices,
    heft: float,
    alphas: Vector,
    weights: Vector,
    wishes: Vector,
) -> None:
    """Optimise some pairs' variables in turn. A step moves the weights `heft` times as far as it should."""
    upper, lower, bounds, lengths = pairs
    for at in range(len(order)):
        k, ahead = order[at], order[min(at + 2, len(order) - 1)]
        fetch(data, upper[ahead])
        fetch(data, lower[ahead])
        alpha, shortfall = alphas[k], 1 - (dot(data, upper[k], weights) - dot(data, lower[k], weights))
        wishes[k] = wish_of(alpha, bounds[k], shortfall)
        if wishes[k] > 0:
            alphas[k] = min(max(alpha + shortfall / (heft * lengths[k]), 0.0), bounds[k])
            add(data, upper[k], heft * (alphas[k] - alpha), weights)
            add(data, lower[k], heft * (alpha - alphas[k]), weights)
