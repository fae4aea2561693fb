"""The best classes for a sequence of samples, by Viterbi's recursion. One sample is the shortest sequence."""

from typing import Any

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.cpu.cells import BYTES, LANES, Frame, score
from kubesvm.backends.cpu.rowwise import Data
from kubesvm.backends.cpu.simd import load, maximum, pointer, store
from kubesvm.backends.cpu.team import Work, claim
from kubesvm.jit import compiled, inlined

_RUN = 32  # sequences


@inlined
def _viterbi(table: Any, stride: int, length: int, classes: int, transitions: Any, path: Any) -> float:
    """Write the best path through a table of scores, which is used up, and return the path's score."""
    for t in range(1, length):
        before, now = table + (t - 1) * stride, table + t * stride
        for column in range(0, classes, LANES):
            even = odd = load(transitions + column, BYTES) + before[0]
            for j in range(1, classes):  # two maxima hide each other's latency
                even, odd = odd, maximum(even, load(transitions + (j * classes + column), BYTES) + before[j])
            store(now + column, load(now + column, BYTES) + maximum(even, odd))
    total = 0.0
    for t in range(length - 1, -1, -1):
        best, top, last = 0, -np.inf, t == length - 1
        for j in range(classes):
            value = table[t * stride + j] + (0.0 if last else transitions[j * classes + path[t + 1]])
            if value > top:
                best, top = j, value
        path[t], total = best, top if last else total
    return total


@compiled
def decode(table: Array, firsts: Indices, classes: int, transitions: Vector, paths: Indices) -> None:
    """`table` has the scores of each row, in whole `LANES`. `transitions` ends with as many spare values."""
    for i in range(len(firsts) - 1):
        own, length = pointer(table) + firsts[i] * table.shape[1], firsts[i + 1] - firsts[i]
        _viterbi(own, table.shape[1], length, classes, pointer(transitions), pointer(paths) + firsts[i])


@compiled
def search(
    work: Work,
    data: Data,
    frame: Frame,
    longest: int,
    weights: Vector,
    truth: Indices,
    paths: Indices,
    slacks: Vector,
) -> None:
    """Find the path of each sequence whose score plus Hamming loss most exceeds the true one's score.

    The plain weights are the transitions, which only sequences of several rows need.
    """
    firsts, classes, plain, w = frame.firsts, frame.classes, frame.plain, pointer(weights)
    stride = -(-classes // LANES) * LANES
    table = np.zeros((longest, stride))
    while True:
        run = _RUN * claim(work)
        if run >= len(slacks):
            break
        for i in range(run, min(run + _RUN, len(slacks))):
            first, length, true_score = firsts[i], firsts[i + 1] - firsts[i], 0.0
            for t in range(length):
                own, right = pointer(table) + t * stride, truth[first + t]
                score(data, first + t, w + plain, classes, own)
                true_score += own[right] - 1 + (w[truth[first + t - 1] * classes + right] if t else 0.0)
                own[right] -= 1  # as good as adding 1 to every other class
            best = _viterbi(pointer(table), stride, length, classes, w, pointer(paths) + first)
            slacks[i] = best - true_score
    table[0, 0] = 0  # which keeps it alive


@compiled
def differences(
    frame: Frame,
    truth: Indices,
    paths: Indices,
    starts: Indices,
    cells: Indices,
    values: Vector,
    losses: Vector,
) -> None:
    """List the true path's joint features less those of each path. A row takes up to four entries."""
    firsts, classes, plain, at = frame.firsts, frame.classes, frame.plain, 0
    for i in range(len(losses)):
        starts[i], losses[i] = at, 0
        for row in range(firsts[i], firsts[i + 1]):
            wrong = paths[row] != truth[row]
            if wrong:
                own = plain + ((row - firsts[i]) << frame.bits)
                cells[at], cells[at + 1] = own + truth[row], own + paths[row]
                values[at], values[at + 1], losses[i], at = 1, -1, losses[i] + 1, at + 2
            if row > firsts[i] and (wrong or paths[row - 1] != truth[row - 1]):
                cells[at] = truth[row - 1] * classes + truth[row]
                cells[at + 1] = paths[row - 1] * classes + paths[row]
                values[at], values[at + 1], at = 1, -1, at + 2
    starts[len(losses)] = at
