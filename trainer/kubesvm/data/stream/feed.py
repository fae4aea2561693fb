"""A reader's rows without end, in a new order at every pass."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Matrix
from kubesvm.data.ahead import in_order
from kubesvm.data.stream.pieces import Piece
from kubesvm.data.stream.windows import MOST_LOADERS, Stream, window_count
from kubesvm.data.svmlight import Dataset


class Feed:
    """Other threads load, `prepare` and shuffle the next windows. The order follows from `seed` alone."""

    def __init__(
        self, stream: Stream, prepare: Callable[[Dataset], Dataset], seed: list[int], start: int, threads: int
    ) -> None:
        """The first `start` rows are passed over."""
        self._stream, self._prepare, self._seed = stream, prepare, seed
        self._whole = prepare(stream.load(stream.pieces, None)) if window_count(stream.pieces) == 1 else None
        loaders = min(threads, MOST_LOADERS)
        self._windows = in_order(self._shuffled, self._orders(start), loaders, loaders)
        self._window: Dataset | None = None
        self._used = 0

    def take(self, rows: int) -> Iterator[Dataset]:
        """Yield the next so many rows, in one batch or more."""
        while rows:
            if self._window is None:
                self._window, self._used = next(self._windows), 0
            start, size = self._used, len(self._window.labels)
            self._used = min(start + rows, size)
            rows -= self._used - start
            yield _chosen(self._window, slice(start, self._used))
            if self._used == size:
                self._window = None

    def close(self) -> None:
        self._windows.close()

    def _orders(self, start: int) -> Iterator[tuple[list[Piece], list[int], int]]:
        first, skip = divmod(start, self._stream.rows)
        for number in count(first):
            for at, window in enumerate(self._stream.mixed(np.random.default_rng([*self._seed, number]))):
                if skip < (rows := sum(piece.rows for piece in window)):
                    yield window, [*self._seed, number, at + 1], skip
                skip = max(0, skip - rows)

    def _shuffled(self, order: tuple[list[Piece], list[int], int]) -> Dataset:
        window, seed, skip = order
        places = np.random.default_rng(seed).permutation(sum(piece.rows for piece in window))
        if self._whole:
            return _chosen(self._whole, places[skip:])
        return _chosen(self._prepare(self._stream.load(window, places)), slice(skip, len(places)))


def _chosen(data: Dataset, rows: Array | slice) -> Dataset:
    weights = None if data.weights is None else data.weights[rows]
    return replace(data, samples=_rows_of(data.samples, rows), labels=data.labels[rows], weights=weights)


def _rows_of(samples: Matrix, rows: Array | slice) -> Matrix:
    """SciPy would copy a slice of rows value by value, and NumPy's indexing is slower than `take`."""
    if not sparse.issparse(samples):
        return samples[rows] if isinstance(rows, slice) else samples.take(rows, axis=0)
    if not isinstance(rows, slice):
        return samples[rows]
    bounds = samples.indptr[rows.start : rows.stop + 1]
    span = slice(bounds[0], bounds[-1])
    shape = len(bounds) - 1, samples.shape[1]
    return sparse.csr_array((samples.data[span], samples.indices[span], bounds - bounds[0]), shape)
