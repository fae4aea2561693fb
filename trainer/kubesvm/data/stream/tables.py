"""A table as a stream. Its pieces hold coded cells, since words and fills are known only at its end."""

from dataclasses import replace

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.data.base import Source
from kubesvm.data.blocks import deal_stream
from kubesvm.data.coding import Rows
from kubesvm.data.features import width_of
from kubesvm.data.peers import Peers
from kubesvm.data.schema import Reading
from kubesvm.data.stream import pieces as cutting
from kubesvm.data.stream.joining import join
from kubesvm.data.stream.medians import medians_of
from kubesvm.data.stream.pieces import Piece, Pieces
from kubesvm.data.stream.windows import Stream, windows_of
from kubesvm.data.svmlight import Dataset
from kubesvm.data.table import Table

_LEAST_PIECES = 64
"""For each reader in the first frame, so that a small table is dealt evenly too."""


def table_stream(
    table: Source, reading: Reading, pieces: Pieces, shares: Vector, peers: Peers, threads: int
) -> Stream:
    assert isinstance(table, Table)
    dealt = columns = 0

    def keep(rows: Rows, before: int) -> None:
        nonlocal dealt, columns
        assert rows.labels is not None
        count, columns = rows.cells.shape
        step = cutting.PIECE_BYTES // 8 // columns + 1
        if not before and len(shares) > 1:
            step = min(step, count // (_LEAST_PIECES * len(shares)) + 1)
        starts = range(0, count, step)
        for at in deal_stream(dealt, len(starts), shares, peers.rank).tolist():
            own = slice(starts[at], starts[at] + step)
            weights = None if rows.weights is None else rows.weights[own].copy()
            data = Dataset(rows.cells[own].copy(), rows.labels[own].copy(), 1, weights)
            pieces.add((0, before + starts[at]), data)
        dealt += len(starts)

    def cells(window: list[Piece]) -> Array:
        found: Array = join(window, None, columns, 0, dense=True)[0]
        return found

    def load(window: list[Piece], places: Indices | None) -> Dataset:
        return table.decoded(Rows(*join(window, places, columns, 0, dense=True)))

    table.scan(keep, shares, peers, threads)
    census, medians = pieces.census(peers), None
    if reading.impute == "median":
        medians = medians_of(lambda: map(cells, windows_of(pieces.all)), columns, peers)
    table.settle(medians)
    census = replace(census, labels=table.decoded_labels(census.labels))
    return Stream(pieces.all, load, table.schema, width_of(table.columns), census)
