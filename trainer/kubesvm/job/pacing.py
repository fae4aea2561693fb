"""How many rows each rank learns from in a round of sgd, after which all combine their updates."""

import math

import numpy as np

from kubesvm.arrays import Indices, Vector

ROUND_ROWS = 2**16
_LEAST_ROWS = 256
_MOST_WORK = 2**31  # products in a rank's round: about a second's, so that a wish to stop is soon heard
_FEWEST_ROUNDS = 4  # in an epoch of several ranks
_COMBINING = 4  # a round's products for each weight that is then exchanged
_UNEVEN, _EVIDENCE_SECONDS, _MEMORY = 1.5, 0.25, 0.95
_LEAST_PART = 1 / 16  # of its own rows that a slow rank still takes


def rounds_in_epoch(held: Indices, row_work: float, weights: float) -> int:
    """`held` are each rank's rows. A row takes `row_work` products, and the model has so many `weights`."""
    most, exchanged = int(held.max()), _COMBINING * len(held) * weights / row_work
    rows = max(min(ROUND_ROWS, most / _FEWEST_ROUNDS), exchanged) if len(held) > 1 else ROUND_ROWS
    return math.ceil(most / max(min(rows, _MOST_WORK / row_work), _LEAST_ROWS))


class Pacer:
    """Every rank keeps a copy, and feeds it the same facts.

    An epoch is a pass of each rank over its own rows. But where ranks are slow and `adaptive`, they take
    fewer, and the others make up for it. Each holds a fair sample of the data, so little is lost.
    """

    def __init__(self, held: Indices, rounds: int, adaptive: bool) -> None:
        self._held, self.rounds = held, rounds
        self._adaptive = adaptive and len(held) > 1 and held.min() >= ROUND_ROWS
        self._rows, self._seconds = np.zeros((2, len(held)))

    def before(self, step: int) -> Indices:
        """Return each rank's rows in the first so many rounds, at an even pace."""
        return self._held * step // self.rounds

    def quotas(self, step: int) -> Indices:
        even = self.before(step + 1) - self.before(step)
        if not self._adaptive or self._seconds.max() < _EVIDENCE_SECONDS:
            return even
        speeds = self._rows / self._seconds
        if speeds.max() < _UNEVEN * speeds.min():
            return even
        speeds = np.maximum(speeds, _LEAST_PART * speeds.max())
        ends = np.rint(even.sum() * speeds.cumsum() / speeds.sum()).astype(np.int64)
        return np.diff(np.append(0, ends))

    def note(self, rows: Indices, seconds: Vector) -> None:
        kept = _MEMORY ** (seconds.max() / _EVIDENCE_SECONDS * 4)
        self._rows, self._seconds = kept * self._rows + rows, kept * self._seconds + seconds
