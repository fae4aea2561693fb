"""LIBSVM text as a source. Each reader parses only its own blocks, and no row passes between readers."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.data.ahead import MOST_THREADS, in_order
from kubesvm.data.base import SURVEY_BYTES, Part, Source, Survey, numbered_part
from kubesvm.data.blocks import block_text, own_ranges
from kubesvm.data.content import Content, open_content
from kubesvm.data.peers import Peers, blame, check_same, tell
from kubesvm.data.schema import Schema
from kubesvm.data.svmlight import NO_QID, LineFault, Parser, has_qids
from kubesvm.data.uri import redacted
from kubesvm.errors import InputError

T = TypeVar("T")

_BLOCK = np.dtype([(name, np.int64) for name in ("part", "start", "rank", "rows", "lines")])
_UNKNOWN = -1
_LEAD = 4  # blocks that wait for each thread


class Block(NamedTuple):
    location: str
    part: int
    start: int
    stop: int
    seekable: bool


Parse: TypeAlias = Callable[[Block, bytes], T]
Keep: TypeAlias = Callable[[T], tuple[int, int]]
"""As `Parser.keep`."""


@dataclass
class _Report:
    """What one reader has to tell the others."""

    name: str
    blocks: list[tuple[int, int, int, int, int]] = field(default_factory=list)
    """Those that it has parsed, as `_BLOCK`s."""
    signatures: list[list[int]] = field(default_factory=list)
    """One for each part that it has opened."""
    fault: tuple[int, int, int] | None = None
    """If one stopped it: the part, the start of the block, and the lines before it there or `_UNKNOWN`."""
    cause: str = ""
    extent: list[int] = field(default_factory=list)


@dataclass
class _Glance:
    name: str
    signature: list[int]
    rows: int | None


class Text(Source):
    """`grouped` and `qids` are as for a `Parser`."""

    def __init__(
        self, location: str, parts: list[str], schema: Schema | None, grouped: bool, qids: bool, threads: int
    ) -> None:
        self._qids, self._threads = qids, min(threads, MOST_THREADS)
        self._name, self._parts, self._schema, self.grouped = redacted(location), parts, schema, grouped
        self._content: Content | None = None

    def survey(self, peers: Peers) -> Survey:
        content, parser = self._opened(self._parts[0]), self._parser()
        text = block_text(content, 0, SURVEY_BYTES)
        try:
            rows, _ = parser.add(text)
        except LineFault as fault:
            raise fault.located(redacted(self._parts[0]), 1) from None
        size = content.likely_size()
        estimate = round(rows * size / len(text)) * len(self._parts) if rows and size else None
        signature = [len(self._parts), zlib.crc32(text), *(content.signature() if content.size else [])]
        reports = tell(peers, _Glance(self._name, signature, estimate))
        check_same([report.name for report in reports], [report.signature for report in reports])
        return Survey(parser.dataset(parser.extent()).samples, reports[0].rows)

    def read(self, shares: Vector, peers: Peers) -> Part:
        parser = self._parser()
        blocks, extent = self.scan(
            lambda _, text: parser.parse(text), parser.keep, parser.extent, shares, peers, self._threads
        )
        labels = np.empty(0)
        if self._schema and self._schema.words:
            labels = np.unique(np.concatenate(peers.gather(np.unique(parser.labels()))[0]))
        rows, data = _row_numbers(blocks, peers.rank), parser.dataset(extent)
        if self._qids:
            lacking = data.groups == NO_QID
            have, without = map(np.concatenate, peers.gather(rows[~lacking][:1], rows[lacking][:1]))
            if not has_qids(self._name, len(have) > 0, min(without.tolist(), default=None)):
                data = replace(data, groups=None)
        return numbered_part(data, rows, int(blocks["rows"].sum()), labels, self._schema)

    def scan(
        self,
        parse: Parse[T],
        keep: Keep[T],
        extent: Callable[[], Indices],
        shares: Vector,
        peers: Peers,
        threads: int,
    ) -> tuple[Array, Indices]:
        """Give this reader's blocks to `parse`, in so many threads, and what it returns to `keep`, in order.

        Return every reader's blocks that hold samples, and what `extent` then gives on all of them.
        """
        own = (
            self._parse(parse, keep, shares, peers.rank, threads)
            if shares[peers.rank]
            else _Report(self._name)
        )
        own.extent = extent().tolist()
        self.close()
        reports = tell(peers, own)
        blocks = np.sort(np.array([tuple(block) for report in reports for block in report.blocks], _BLOCK))
        self._check(reports, blocks)
        blocks = blocks[blocks["rows"] > 0]
        if not len(blocks):
            raise InputError(f"{self._name} holds no samples")
        return blocks, np.array([x for report in reports for x in report.extent], np.int64)

    def close(self) -> None:
        if self._content:
            self._content.close()
            self._content = None

    def _parser(self) -> Parser:
        return Parser(
            self._schema.first_index if self._schema else None, grouped=self.grouped, qids=self._qids
        )

    def _opened(self, location: str) -> Content:
        self._content = self._content or open_content(location)
        return self._content

    def _parse(self, parse: Parse[T], keep: Keep[T], shares: Vector, rank: int, threads: int) -> _Report:
        """A fault is held back, because another reader may meet an earlier one."""
        own, part, start = _Report(self._name), 0, 0

        def texts() -> Iterator[tuple[Block, bytes]]:
            nonlocal part, start
            for part, location in enumerate(self._parts):
                start = 0
                content = self._opened(location)
                own.signatures.append(content.signature())
                for start, stop in content.ahead(own_ranges(content, shares, rank, len(self._parts))):
                    if text := block_text(content, start, stop):
                        yield Block(location, part, start, stop, content.size is not None), text
                own.signatures[part] = own.signatures[part] or content.signature()
                self.close()

        def parsed(item: tuple[Block, bytes]) -> tuple[Block, T | LineFault]:
            try:
                return item[0], parse(*item)
            except LineFault as fault:
                return item[0], fault

        try:
            with closing(in_order(parsed, texts(), threads, _LEAD * threads)) as outcomes:
                for block, outcome in outcomes:
                    if isinstance(outcome, LineFault):
                        own.fault, own.cause = (block.part, block.start, outcome.lines_before), outcome.cause
                        break
                    own.blocks.append((block.part, block.start, rank, *keep(outcome)))
        except InputError as error:
            own.fault, own.cause = (part, start, _UNKNOWN), str(error)
        return own

    def _check(self, reports: list[_Report], blocks: Array) -> None:
        """Every block before the earliest fault has been parsed, so its lines can be counted."""
        names, lists = [report.name for report in reports], [report.signatures for report in reports]
        for part in range(max(map(len, lists))):
            check_same(names, [each[part] if part < len(each) else [] for each in lists])
        if faults := [(*report.fault, rank) for rank, report in enumerate(reports) if report.fault]:
            part, start, lines, rank = min(faults)
            if lines == _UNKNOWN:
                raise blame(rank, [report.cause for report in reports])
            before = blocks["lines"][(blocks["part"] == part) & (blocks["start"] < start)].sum()
            raise LineFault(lines, reports[rank].cause).located(redacted(self._parts[part]), 1 + int(before))
        check_same(names, [[len(each)] if each else [] for each in lists])


def _row_numbers(blocks: Array, rank: int) -> Indices:
    """Number the rows of one reader's blocks among those of all `blocks`, which are in order."""
    own = blocks["rank"] == rank
    others_before = np.cumsum(np.where(own, 0, blocks["rows"]))[own]
    rows: Indices = np.repeat(others_before, blocks["rows"][own])
    rows += np.arange(len(rows))
    return rows
