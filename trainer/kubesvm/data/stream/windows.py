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
_PIECES_A_CLASS, _MOST_CUTS = 8, 32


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

    def mixed(self, rng: np.random.Generator) -> Iterator[list[Piece]]:
        """Yield windows that each take one piece of every run of neighbours, and so have the whole's labels.

        With many classes the pieces are cut smaller for that, since the data may be sorted by class.
        """
        pieces, count = self.pieces, window_count(self.pieces)
        wanted = _PIECES_A_CLASS * len(self.census.labels) * count / len(pieces)
        cuts = min(max(1, math.ceil(wanted)), count, _MOST_CUTS)
        starts = np.arange(0, len(pieces) * cuts, count)
        turns = rng.integers(count, size=len(starts))
        for turn in rng.permutation(count):
            chosen = (divmod(at, cuts) for at in (starts + (turns + turn) % count).tolist())
            window = (pieces[at].cut(number, cuts) for at, number in chosen if at < len(pieces))
            yield [piece for piece in window if piece.rows]

    def scan(self, work: Callable[[Dataset], T], threads: int) -> Iterator[T]:
        """Yield what `work` makes of each window, in several threads."""
        threads = min(threads, MOST_LOADERS)
        return in_order(
            lambda window: work(self.load(window, None)), windows_of(self.pieces), threads, threads - 1
        )


def window_count(pieces: list[Piece]) -> int:
    return min(len(pieces), math.ceil(sum(piece.size for piece in pieces) / WINDOW_BYTES))


def windows_of(pieces: list[Piece]) -> Iterator[list[Piece]]:
    count = window_count(pieces)
    return (pieces[first::count] for first in range(count))
