"""The dual over the planes found so far, one example at a time.

An example's multipliers are a small problem with one equality over their Gram matrix, which is what `smo`
solves. As in `coordinates`, Nesterov's momentum carries them on where passes creep.
"""

from typing import Any

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.backends.cpu.cells import Frame, cell_add, cell_dot
from kubesvm.backends.cpu.coordinates import shuffle
from kubesvm.backends.cpu.planes import BEFORE, LOSS, Records, inner, opened
from kubesvm.backends.cpu.rowwise import Data, fetch
from kubesvm.backends.cpu.simd import pointer, prefetch
from kubesvm.backends.cpu.smo import smo
from kubesvm.jit import compiled, inlined

GAIN, OBJECTIVE, RUN = range(3)
"""The `state`: Σ α·loss, the dual objective at the last push, and the pushes since that last fell."""
_AHEAD = 3  # examples
_WIDTH = 16  # of float64, in which `smo` reads a row
_CELL_FACTORS = 32  # that cost as much as a cell
_DAMPING = 1.2


@compiled
def improve(
    data: Data,
    frame: Frame,
    records: Records,
    live: Indices,
    weights: Vector,
    earlier: Vector,
    state: Vector,
    rule: Vector,
    room: Indices,
    seed: int,
) -> float:
    """Pass over the `live` examples, and return the work done, in cells.

    `earlier` are the weights at the last push.
    `rule` has the gap and the work that are enough, the work and the passes that repay a push, the share
    of the worst violation within which an unused plane keeps its example in play, and the share of its
    violation that a visit leaves.
    `room` starts with the most planes and cells of a record.
    """
    most = -(-room[0] // _WIDTH) * _WIDTH
    block, scratch, groups = np.zeros(most * most), np.zeros(4 * most), np.zeros(most, np.int64)
    gradient, beta, lower, upper = np.zeros(most), np.zeros(most), np.zeros(most), np.full(most, np.inf)
    spare, starts, values = np.zeros(room[1]), pointer(records.starts), pointer(records.values)
    order, w, sums, g, after = (
        pointer(live),
        pointer(weights),
        pointer(spare),
        pointer(gradient),
        pointer(beta),
    )
    count = moved = len(live)
    bits, work, pushed, passes, gap, band = np.uint64(seed), 0.0, 0.0, 0, np.inf, np.inf
    while count and gap > rule[0] and work < rule[1]:
        bits, gap, kept, worst = shuffle(live, count, bits), 0.0, 0, 0.0
        for k in range(count):
            coming = values + starts[order[min(k + 2 * _AHEAD, count - 1)]]
            for line in range(4):
                prefetch(coming + 8 * line)
            fetch(data, frame.firsts[order[min(k + _AHEAD, count - 1)]])
            i = order[k]
            planes, size, cells, alpha, gram, factors = opened(values + starts[i])
            _read(data, frame, i, cells, size, w, sums)
            least, greatest, idle, used = np.inf, -np.inf, np.inf, 0
            for p in range(planes):
                value = inner(factors + p * size, sums, size) - alpha[LOSS * planes + p]
                g[p], after[p], least = value, alpha[p], min(least, value)
                if alpha[p] > 0:
                    greatest, used = max(greatest, value), used + 1
                else:
                    idle = min(idle, value)
            for p in range(planes):
                g[p] -= least
                gap += alpha[p] * g[p]
            work, violation = work + 2 + size + planes * size // _CELL_FACTORS, greatest - least
            order[kept], order[k], worst = i, order[kept], max(worst, violation)
            kept += used > 1 or idle < greatest + band
            if not violation > 0:
                continue
            if planes == 2:
                step = (g[1] - g[0]) / max(gram[0] + gram[3] - 2 * gram[1], 1e-300)
                step = min(max(step, -alpha[0]), alpha[1])
                after[0], after[1] = alpha[0] + step, alpha[1] - step
            else:
                width = -(-planes // _WIDTH) * _WIDTH
                for p in range(planes):
                    for q in range(planes):
                        block[p * width + q] = gram[p * planes + q]
                table, rows = block[: planes * width].reshape(-1, width), scratch[: 4 * width].reshape(4, -1)
                smo(
                    table,
                    gradient,
                    beta[:planes],
                    lower,
                    upper,
                    groups,
                    rule[5] * violation,
                    2 * planes,
                    rows,
                )
            state[GAIN] += _move(data, frame, i, values + starts[i], after, sums, w)
        count, band, passes = kept, rule[4] * worst, passes + 1
        if passes >= rule[3] and work - pushed >= rule[2] and gap > rule[0] and work < rule[1]:
            objective = state[GAIN] - inner(w, w, len(weights)) / 2
            state[RUN] = state[RUN] + 1 if objective > state[OBJECTIVE] else 0
            state[OBJECTIVE], share = objective, state[RUN] / (state[RUN] + _DAMPING)
            for k in range(len(weights)):
                weights[k], earlier[k] = weights[k] + share * (weights[k] - earlier[k]), weights[k]
            for k in range(moved):
                gain, stopped = _push(values + starts[order[k]], share, after)
                state[GAIN] += gain
                if stopped:
                    _add(data, frame, order[k], values + starts[order[k]], after, sums, w)
            moved, pushed, passes = count, work, 0
    spare[0] = gradient[0] + beta[0]  # which keeps them alive
    return work


@inlined
def _read(data: Data, frame: Frame, i: int, cells: Any, size: int, w: Any, out: Any) -> None:
    for c in range(size):
        cell = int(cells[c]) - frame.plain
        if cell < 0:
            out[c] = w[cell + frame.plain]
        else:
            row = frame.firsts[i] + (cell >> frame.bits)
            out[c] = cell_dot(data, row, w + frame.plain, cell & ((1 << frame.bits) - 1), frame.classes)


@inlined
def _move(data: Data, frame: Frame, i: int, record: Any, after: Any, steps: Any, w: Any) -> float:
    """Give an example the multipliers `after`. Return the change in Σ α·loss."""
    planes, _, _, alpha, _, _ = opened(record)
    gain = 0.0
    for p in range(planes):
        alpha[p], after[p] = after[p], after[p] - alpha[p]
        gain += after[p] * alpha[LOSS * planes + p]
    _add(data, frame, i, record, after, steps, w)
    return gain


@inlined
def _add(data: Data, frame: Frame, i: int, record: Any, amounts: Any, steps: Any, w: Any) -> None:
    """Add so much of each of an example's planes to the weights."""
    planes, size, cells, _, _, factors = opened(record)
    for c in range(size):
        steps[c] = 0
    for p in range(planes):
        amount = amounts[p]
        for c in range(size if amount else 0):
            steps[c] += amount * factors[p * size + c]
    for c in range(size):
        cell = int(cells[c]) - frame.plain
        if cell < 0:
            w[cell + frame.plain] += steps[c]
        elif steps[c]:
            row = frame.firsts[i] + (cell >> frame.bits)
            cell_add(data, row, w + frame.plain, cell & ((1 << frame.bits) - 1), frame.classes, steps[c])


@inlined
def _push(record: Any, share: float, excess: Any) -> tuple[float, bool]:
    """Repeat a `share` of the move since the last push. Multipliers stop at zero, and keep their sum.

    Return the change in Σ α·loss, and whether they differ from the full move, by the `excess`.
    """
    planes, _, _, alpha, _, _ = opened(record)
    before, falls, rises, gain, stopped = alpha + BEFORE * planes, 0.0, 0.0, 0.0, False
    for p in range(planes):
        wanted = share * (alpha[p] - before[p])
        falls, rises = falls + min(max(-wanted, 0.0), alpha[p]), rises + max(wanted, 0.0)
        stopped |= wanted < -alpha[p]
    for p in range(planes):
        wanted = share * (alpha[p] - before[p])
        step = wanted * falls / rises if stopped and wanted > 0 else max(wanted, -alpha[p])
        alpha[p], before[p], excess[p] = alpha[p] + step, alpha[p], step - wanted
        gain += step * alpha[LOSS * planes + p]
    return gain, stopped
