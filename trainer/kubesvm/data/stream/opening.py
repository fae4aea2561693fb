"""Parsing a source into a stream."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.data.base import Source
from kubesvm.data.blocks import block_text
from kubesvm.data.content import open_content
from kubesvm.data.labels import adopt_numbers
from kubesvm.data.peers import Peers
from kubesvm.data.schema import Reading, Schema
from kubesvm.data.sources import open_source
from kubesvm.data.stream.joining import join
from kubesvm.data.stream.pieces import Piece, Pieces, is_dense
from kubesvm.data.stream.spool import Spool
from kubesvm.data.stream.windows import Stream
from kubesvm.data.svmlight import Dataset, LineFault, Parser, settled
from kubesvm.data.text import Block, Text
from kubesvm.data.uri import redacted, scheme
from kubesvm.errors import InputError


@contextmanager
def open_stream(
    location: str,
    reading: Reading,
    schema: Schema | None,
    shares: Vector,
    peers: Peers,
    threads: int,
    memory: int,
) -> Iterator[Stream]:
    """Read what `open_source` opens, with the same faults. Up to `memory` bytes of it stay in memory."""
    name, reading = redacted(location), Reading(reading.format, reading.labels) if schema else reading
    with closing(Spool(name, memory)) as spool:
        pieces = Pieces(name, spool, classes=reading.labels == "classes")
        with open_source(location, reading, schema, threads) as source:
            if isinstance(source, Text):
                stream = _of_text(source, schema, pieces, shares, peers, threads)
            elif scheme(location) == "example":
                stream = _of_example(source, pieces, shares, peers)
            else:
                from kubesvm.data.stream.tables import table_stream

                stream = table_stream(source, reading, pieces, shares, peers, threads)
        yield stream


def _of_text(
    source: Text, schema: Schema | None, pieces: Pieces, shares: Vector, peers: Peers, threads: int
) -> Stream:
    """Training's pieces count from index 0, since any block may yet use that."""
    base, ends = schema.first_index if schema else 0, set[int]()

    def parse(text: bytes) -> tuple[Dataset, Indices, int]:
        parser = Parser(base, grouped=source.grouped)
        lines = parser.add(text)[1]
        return replace(parser.dataset(parser.extent()), groups=None), parser.extent(), lines

    def again(location: str, start: int, stop: int) -> Dataset:
        with closing(open_content(location)) as content:
            try:
                return parse(block_text(content, start, stop))[0]
            except LineFault:
                raise InputError(f"{redacted(location)} changed while it was read") from None

    def keep(block: Block, text: bytes) -> tuple[int, int]:
        data, extent, lines = parse(text)
        ends.update(extent.tolist())
        reread = partial(again, block.location, block.start, block.stop) if block.seekable else None
        pieces.add((block.part, block.start), data, reread)
        return len(data.labels), lines

    _, extent = source.scan(
        keep,
        lambda counts: counts,
        lambda: np.array([min(ends), max(ends)] if ends else []),
        shares,
        peers,
        threads,
    )
    first_index, width = settled(extent, schema.first_index if schema else None)
    census = pieces.census(peers)
    dense, numbers = is_dense(census.values, census.rows, width), census.labels
    known, labels = adopt_numbers(schema or Schema(first_index, width=width), numbers)

    def load(window: list[Piece], places: Indices | None) -> Dataset:
        samples, own, _ = join(window, places, width, first_index - base, dense)
        own = adopt_numbers(known, np.append(numbers, own))[1][len(numbers) :] if known.words else own
        return Dataset(samples, own, first_index)

    return Stream(pieces.all, load, known, width, replace(census, labels=labels))


def _of_example(source: Source, pieces: Pieces, shares: Vector, peers: Peers) -> Stream:
    """It is small, and is read whole."""
    part = source.read(shares, peers)
    data, width = part.data, part.data.samples.shape[1]
    cuts = [0, *(1 + np.flatnonzero(np.diff(part.rows) > 1)).tolist(), len(part.rows)]
    for start, stop in pairwise(cuts if len(part.rows) else []):
        pieces.add((0, int(part.rows[start])), Dataset(data.samples[start:stop], data.labels[start:stop], 1))

    def load(window: list[Piece], places: Indices | None) -> Dataset:
        samples, labels, _ = join(window, places, width, 0, dense=True)
        return Dataset(samples, labels, 1)

    census = pieces.census(peers)
    return Stream(pieces.all, load, part.schema, width, census)
