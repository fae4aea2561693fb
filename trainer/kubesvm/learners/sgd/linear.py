"""Descent on the features themselves."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Indices, Matrix, Vector
from kubesvm.backends.base import padded
from kubesvm.backends.cpu.descent import descend
from kubesvm.backends.cpu.losses import Goal
from kubesvm.backends.cpu.memory import aligned
from kubesvm.backends.cpu.minibatch import descend_in_batches
from kubesvm.backends.cpu.numbering import Numbering
from kubesvm.backends.cpu.settling import Pace, State, settle
from kubesvm.backends.cpu.standard import HEAD_LANES, TAIL_LANES, Batch, Lens, Row, Weights
from kubesvm.backends.samples import read_only
from kubesvm.learners.sgd.frame import Frame
from kubesvm.parallel.communicator import Communicator

_DIRECT_CELLS = 2**23  # weights that may be stored for features whether or not they occur
_ENTRIES_A_CALL = 2**26  # so that Ctrl-C is heard


@dataclass
class LinearDescent:
    """The tail has a line for the intercept, and then one for each feature past the head.

    Where that would be mostly waste, or the head is not the first features, it has one for each feature
    that has occurred.
    """

    frame: Frame
    functions: int
    penalty: float

    def __post_init__(self) -> None:
        frame, self.clock, self.width = self.frame, np.zeros(4), len(self.frame.centre)
        self._head_width, lanes = self.width, padded(self.width, HEAD_LANES)
        self._numbering: Numbering | None = None
        self._heads = _zeros(2, self.functions, lanes)
        self._tails = _zeros(2, 1, 1 if self.functions == 1 else padded(self.functions, TAIL_LANES))
        self._lines, self._scales = 1, np.array([frame.intercept_scale], np.float64)
        self._turn, self._penalties = _zeros(lanes * bool(len(frame.turn)), lanes), _zeros(lanes)
        self._turn[: len(frame.turn), : len(frame.turn)] = frame.turn
        self._penalties[: self.width] = self.penalty * frame.head_penalties
        self.steepest = float(self._penalties.max(initial=0))
        if len(frame.head) or not self.width:
            self.steepest = max(self.steepest, self.penalty * float(frame.usual_scale) ** 2)
        if len(frame.head):
            self._numbering, self.width = Numbering(), int(frame.head[-1]) + 1
            self._numbering.numbers(frame.head)

    def learn(
        self, samples: Matrix, targets: Vector, weights: Vector, order: Indices, goal: Goal, pace: Pace
    ) -> float:
        batch = self._batch(samples)
        longest, lanes = min(self._lines, 1 + len(batch.values)), self._heads.shape[2]
        row = Row(_zeros(lanes), _zeros(lanes), np.empty(longest, np.int64), np.empty(longest, np.float32))
        lens = Lens(self.frame.centre, self.frame.scales, self._turn, self._scales)
        entries = (lanes + len(batch.values) // len(order) + 8) * self.functions
        step, summed = padded(_ENTRIES_A_CALL // entries + 1, pace.batch_size), 0.0
        state = self._state(self._heads, self._tails, self.clock)
        run = descend if pace.batch_size == 1 else descend_in_batches
        table = np.zeros((min(pace.batch_size, len(order)) + 1, self._tails.shape[2]), np.float32)
        for first in range(0, len(order), step):
            summed += run(
                batch, targets, weights, order[first : first + step], goal, pace, lens, state, row, table
            )
        return summed

    def combine(self, comm: Communicator, share: float) -> None:
        settle(self._state(self._heads, self._tails, self.clock), self._scales)
        widths, numbered = comm.stack(np.array([self.width, self._numbering is not None])).T
        self.width = int(widths.max())
        if numbered.any():
            numbering = self._numbered()
            lines = self._lines_of(np.unique(comm.concatenate(numbering.features[self._head_width :])))
        else:
            self._extend(self.width)
            lines = np.arange(self._lines)
        self._heads[:] = comm.total(share * self._heads)
        self._tails[:, lines, : self.functions] = comm.total(share * self._tails[:, lines, : self.functions])
        self.clock[:] = comm.total(share * self.clock)

    def progress(self) -> list[Array]:
        features = self._features()
        order = np.argsort(features)
        tails = self._tails[:, np.append(0, 1 + order), : self.functions]
        sizes = np.array([self.width, self._numbering is not None])
        return [self.clock, sizes, features[order], self._heads, tails]

    def resume(self, progress: list[Array]) -> None:
        self.clock, (width, numbered), features, self._heads[:], tails = progress
        self.width = int(width)
        if numbered:
            self._lines_of(features)
        else:
            self._extend(self.width)
        self._tails[:, : self._lines, : self.functions] = tails

    def solution(self, average: bool) -> tuple[Matrix, Vector]:
        """Return each function's weights on the features as given, and its intercept."""
        frame, heads, tails = self.frame, self._heads.copy(), self._tails[:, : self._lines].copy()
        settle(self._state(heads, tails, self.clock.copy()), self._scales)
        head = heads[int(average), :, : self._head_width].astype(np.float64)
        head = (head @ frame.turn.T if len(frame.turn) else head) * frame.scales
        tail = tails[int(average), :, : self.functions].T
        weights = np.empty((self.functions, self._head_width + self._lines - 1))
        weights[:, : self._head_width] = head
        np.multiply(tail[:, 1:], self._scales[1 : self._lines], out=weights[:, self._head_width :])
        intercepts = tail[:, 0] * self._scales[0] - head @ frame.centre
        if self._numbering is None:
            return weights, intercepts
        if self.functions * self.width <= _DIRECT_CELLS:
            placed = np.zeros((self.functions, self.width))
            placed[:, self._numbering.features] = weights
            return placed, intercepts
        order = np.argsort(self._numbering.features)
        kept = sparse.csr_array(weights[:, order])
        lists = kept.data, self._numbering.features[order][kept.indices], kept.indptr
        return sparse.csr_array(lists, (self.functions, self.width)), intercepts

    def _state(self, heads: Array, tails: Array, clock: Vector) -> State:
        weights, average = (Weights(heads[k], tails[k, : self._lines]) for k in range(2))
        return State(weights, average, self._penalties, self.penalty, self.steepest, clock)

    def _batch(self, samples: Matrix) -> Batch:
        dense, lists = np.empty((0, 0)), (np.zeros(1), np.empty(0), np.empty(0))
        if not sparse.issparse(samples) and samples.shape[1] == self._head_width > len(self.frame.head):
            dense = samples
        else:
            samples = samples if sparse.issparse(samples) else sparse.csr_array(samples)
            if not samples.has_canonical_format:
                samples = samples.copy()
                samples.sum_duplicates()
            lists = samples.indptr, self._admit(samples), samples.data
        kinds = np.float32 if dense.dtype == np.float32 else np.float64, np.int64, np.int32, np.float64
        arrays = zip((dense, *lists), kinds, strict=True)
        return Batch(*(read_only(np.require(x, kind, ["C", "A", "E"])) for x, kind in arrays))

    def _admit(self, samples: Matrix) -> Array:
        """Make room for a batch's features, and return their numbers."""
        wider, self.width = samples.shape[1] > self.width, max(self.width, samples.shape[1])
        affordable = max(_DIRECT_CELLS // self._tails.shape[2], samples.nnz, 2 * self._lines)
        if self._numbering is None and not (wider and self.width > affordable):
            self._extend(self.width)
            features: Array = samples.indices
            return features
        return self._numbers(samples.indices)

    def _numbered(self) -> Numbering:
        if self._numbering is None:
            self._numbering = Numbering()
            self._numbering.numbers(np.arange(self._head_width + self._lines - 1))
        return self._numbering

    def _numbers(self, features: Array) -> Array:
        numbering = self._numbered()
        numbers = numbering.numbers(features)
        self._extend(len(numbering.features))
        return numbers

    def _lines_of(self, features: Array) -> Indices:
        """Return the intercept's line, and that of each of some features of the tail."""
        return np.append(0, self._numbers(features) - self._head_width + 1)

    def _features(self, first_line: int = 1) -> Indices:
        first, last = self._head_width + first_line - 1, self._head_width + self._lines - 1
        return np.arange(first, last) if self._numbering is None else self._numbering.features[first:last]

    def _extend(self, numbers: int) -> None:
        """Have lines for so many features, those of the head included."""
        before, lines, frame = self._lines, numbers - self._head_width + 1, self.frame
        if lines <= before:
            return
        if lines > len(self._scales):
            room, tails = max(lines, 3 * before // 2), self._tails
            self._tails, self._scales = (
                _zeros(2, room, tails.shape[2]),
                np.append(self._scales[:before], np.empty(room - before)),
            )
            self._tails[:, :before] = tails[:, :before]
        self._lines = lines
        features, scales = self._features(before), self._scales[before:lines]
        scales[:] = frame.usual_scale
        if self._numbering is None:
            among = (frame.heavy >= features[0]) & (frame.heavy <= features[-1])
            scales[frame.heavy[among].astype(np.int64) - features[0]] = frame.heavy_scales[among]
        else:
            heavy = np.isin(features, frame.heavy)
            scales[heavy] = frame.heavy_scales[frame.heavy.searchsorted(features[heavy])]


def _zeros(*shape: int) -> Array:
    return aligned(math.prod(shape), np.float32, np.zeros).reshape(shape)
