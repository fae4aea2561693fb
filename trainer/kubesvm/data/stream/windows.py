"""A reader's pieces as data again, a window of them at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from kubesvm.arrays import Indices
from kubesvm.data.ahead import in_order
from kubesvm.data.fingerprint import digest
from kubesvm.data.schema import Schema
from kubesvm.data.stream.pieces import Census, Piece
from kubesvm.data.svmlight import Dataset

T = TypeVar("T")

WINDOW_BYTES = 2**25
MOST_LOADERS = 2
"""Each holds a few copies of a window."""


@dataclass(frozen=True)
class Stream:
    """One reader's rows, and what it knows of the whole data."""

    pieces: list[Piece]
    """In the data's order. A reader may have none."""
    load: Callable[[list[Piece], Indices | None], Dataset]
    """Gives some pieces' rows as reading the whole data would: in order, or each at its place among some."""
    schema: Schema
    width: int
    census: Census

    @property
    def rows(self) -> int:
        return sum(piece.rows for piece in self.pieces)

    @property
    def fingerprint(self) -> str:
        """It is the same however the rows are divided between readers."""
        return digest((self.census.sums, self.census.rows, self.width, self.schema))

    def windows(self, rng: np.random.Generator | None = None) -> list[list[Piece]]:
        return windows_of(self.pieces, rng)

    def scan(self, work: Callable[[Dataset], T], threads: int) -> Iterator[T]:
        """Yield what `work` makes of each window, in several threads."""
        threads = min(threads, MOST_LOADERS)
        return in_order(lambda window: work(self.load(window, None)), self.windows(), threads, threads - 1)


def windows_of(pieces: list[Piece], rng: np.random.Generator | None = None) -> list[list[Piece]]:
    """Each window takes one piece of every run of neighbours, so it has the whole data's mix of labels."""
    count = min(len(pieces), math.ceil(sum(piece.size for piece in pieces) / WINDOW_BYTES))
    if not count:
        return []
    runs = np.arange(math.ceil(len(pieces) / count) * count).reshape(-1, count)
    runs = rng.permuted(runs, axis=1) if rng else runs
    return [[pieces[at] for at in window if at < len(pieces)] for window in runs.T.tolist()]
