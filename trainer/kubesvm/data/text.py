"""LIBSVM text as a source. Each reader parses only its own blocks, and no row passes between readers."""

import zlib
from dataclasses import dataclass, field

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.data.base import SURVEY_BYTES, Part, Source, Survey
from kubesvm.data.blocks import block_text, own_ranges
from kubesvm.data.content import Content, open_content
from kubesvm.data.peers import Peers
from kubesvm.data.schema import Schema
from kubesvm.data.svmlight import LineFault, Parser
from kubesvm.data.uri import redacted
from kubesvm.errors import InputError

_BLOCK = np.dtype([(name, np.int64) for name in ("start", "rank", "rows", "lines")])
_UNKNOWN = -1


@dataclass
class _Reading:
    """What one reader has to tell the others."""

    blocks: list[tuple[int, int, int, int]] = field(default_factory=list)
    """Those that it has parsed, as `_BLOCK`s."""
    signature: list[int] = field(default_factory=list)
    fault: list[int] = field(default_factory=list)
    """If one stopped it: the start of that block, and the lines before it there, or `_UNKNOWN`."""
    cause: str = ""


class Text(Source):
    def __init__(self, location: str, schema: Schema | None) -> None:
        self._location, self._name, self._schema = location, redacted(location), schema
        self._first_index = schema.first_index if schema else None
        self._content: Content | None = None

    def survey(self, peers: Peers) -> Survey:
        content, parser = self._opened(), Parser(self._first_index)
        text = block_text(content, 0, SURVEY_BYTES)
        try:
            rows, _ = parser.add(text)
        except LineFault as fault:
            raise fault.located(self._name, 1) from None
        size = content.likely_size()
        estimate = round(rows * size / len(text)) if rows and size else _UNKNOWN
        signature = [zlib.crc32(text), *(content.signature() if content.size else [])]
        names, signatures, estimates = peers.gather(
            _encoded(self._name), np.array(signature, np.int64), np.array([estimate], np.int64)
        )
        _check_same(names, signatures)
        estimate = int(estimates[0][0])
        return Survey(parser.dataset(parser.extent()).samples, None if estimate == _UNKNOWN else estimate)

    def read(self, shares: Vector, peers: Peers) -> Part:
        parser = Parser(self._first_index)
        own = self._parse(parser, shares, peers.rank) if shares[peers.rank] else _Reading()
        self.close()
        names, tables, signatures, faults, causes, extents, first_labels, labels = peers.gather(
            _encoded(self._name),
            np.array(own.blocks, _BLOCK),
            np.array(own.signature, np.int64),
            np.array(own.fault, np.int64),
            _encoded(own.cause),
            parser.extent(),
            parser.labels()[:1],
            np.unique(parser.labels()),
        )
        blocks = np.concatenate(tables)
        blocks = blocks[np.argsort(blocks["start"])]
        _check_same(names, signatures)
        self._raise_earliest(faults, list(map(_decoded, causes)), blocks)
        blocks = blocks[blocks["rows"] > 0]
        if not len(blocks):
            raise InputError(f"{self._name} holds no samples")
        data = parser.dataset(np.concatenate(extents))
        return Part(
            data,
            _row_numbers(blocks, peers.rank),
            int(blocks["rows"].sum()),
            np.append(first_labels[blocks["rank"][0]], np.unique(np.concatenate(labels))),
            self._schema or Schema(data.first_index, width=data.samples.shape[1]),
        )

    def close(self) -> None:
        if self._content:
            self._content.close()
            self._content = None

    def _opened(self) -> Content:
        self._content = self._content or open_content(self._location)
        return self._content

    def _parse(self, parser: Parser, shares: Vector, rank: int) -> _Reading:
        """A fault is held back, because another reader may meet an earlier one."""
        own, start = _Reading(), 0
        try:
            content = self._opened()
            own.signature = content.signature()
            for start, stop in content.ahead(own_ranges(content, shares, rank)):
                if text := block_text(content, start, stop):
                    own.blocks.append((start, rank, *parser.add(text)))
            own.signature = own.signature or content.signature()
        except LineFault as fault:
            own.fault, own.cause = [start, fault.lines_before], fault.cause
        except InputError as error:
            own.fault, own.cause = [start, _UNKNOWN], str(error)
        return own

    def _raise_earliest(self, faults: list[Array], causes: list[str], blocks: Array) -> None:
        """Every block before the earliest fault has been parsed, so its lines can be counted."""
        if not any(causes):
            return
        start, lines, rank = min((*fault.tolist(), rank) for rank, fault in enumerate(faults) if len(fault))
        if lines == _UNKNOWN:
            raise InputError(causes[0] if causes[rank] == causes[0] else f"rank {rank}: {causes[rank]}")
        first_line = 1 + int(blocks["lines"][blocks["start"] < start].sum())
        raise LineFault(lines, causes[rank]).located(self._name, first_line)


def _encoded(words: str) -> Array:
    return np.frombuffer(words.encode(errors="replace"), np.uint8)


def _decoded(words: Array) -> str:
    return words.tobytes().decode()


def _check_same(names: list[Array], signatures: list[Array]) -> None:
    ranks = [rank for rank, signature in enumerate(signatures) if len(signature)]
    for rank in ranks:
        if not np.array_equal(signatures[rank], signatures[ranks[0]]):
            name = _decoded(names[rank])
            raise InputError(f"rank {rank}: {name} differs from what rank {ranks[0]} read there")


def _row_numbers(blocks: Array, rank: int) -> Indices:
    """Number the rows of one reader's blocks among those of all `blocks`, which are in order."""
    own = blocks["rank"] == rank
    others_before = np.cumsum(np.where(own, 0, blocks["rows"]))[own]
    rows: Indices = np.repeat(others_before, blocks["rows"][own])
    rows += np.arange(len(rows))
    return rows
