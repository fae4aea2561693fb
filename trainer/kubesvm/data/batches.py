"""Data to be scored, a batch at a time, so that it may be larger than memory."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from kubesvm.arrays import Indices, Matrix, Vector
from kubesvm.data.ahead import in_threads
from kubesvm.data.blocks import block_text, own_ranges
from kubesvm.data.content import Content, open_content
from kubesvm.data.formats import format_of, frames_of
from kubesvm.data.labels import adopt_numbers
from kubesvm.data.parts import find_parts
from kubesvm.data.peers import ALONE
from kubesvm.data.schema import Format, Labels, Reading, Schema
from kubesvm.data.sources import open_source, refuse_columns
from kubesvm.data.svmlight import NO_QID, LineFault, Parsed, Parser, has_qids
from kubesvm.data.uri import redacted, scheme
from kubesvm.errors import InputError

TEXT_BYTES = 2**23
_FIRST_FIELD = re.compile(rb"(?:\s|#[^\r\n]*+)*+([^\s#]+)")


@dataclass(frozen=True)
class Batch:
    samples: Matrix
    labels: Vector | None
    ids: Any = None
    """A pyarrow array, if an id column was named."""
    schema: Schema = field(default_factory=Schema)
    """The one that it was read by, with the new words of the labels so far added at the end."""
    groups: Indices | None = None
    """Codes that mean the same in every batch, if they were asked for and the data has them."""

    def __getitem__(self, rows: slice) -> "Batch":
        def cut(column: Any) -> Any:
            return None if column is None else column[rows]

        return Batch(self.samples[rows], cut(self.labels), cut(self.ids), self.schema, cut(self.groups))


def read_batches(
    location: str,
    schema: Schema,
    format: Format = "auto",
    labels: Labels = "classes",
    id_column: str | None = None,
    grouped: bool = False,
    threads: int = 1,
) -> Iterator[Batch]:
    """Yield at least one batch, and none that is empty. Either all of them have labels or none has.

    So it is with groups, which are read if `grouped`. `in_whole_groups` keeps those together.
    """
    labelled, rows, some_have, without = set(), 0, False, None
    for batch in _batches(location, schema, Reading(format, labels, grouped=grouped), id_column, threads):
        if batch.samples.shape[0]:
            labelled.add(batch.labels is not None)
            if len(labelled) > 1:
                raise InputError(f"some parts of {redacted(location)} have labels, and others have none")
            if grouped:
                lacking = np.ones(1, bool) if batch.groups is None else batch.groups == NO_QID
                without = rows + int(lacking.argmax()) if without is None and lacking.any() else without
                some_have = has_qids(redacted(location), some_have or not lacking.all(), without)
            rows += batch.samples.shape[0]
            yield batch if some_have else replace(batch, groups=None)
    if not labelled:
        raise InputError(f"{redacted(location)} holds no samples")


def in_whole_groups(batches: Iterable[Batch], location: str) -> Iterator[Batch]:
    """Yield the same rows in the same order, with no group cut. Batches with no groups pass as they are."""
    held: list[Batch] = []
    waiting, gone = set[int](), set[int]()
    for batch in batches:
        if batch.groups is None:
            yield batch
            continue
        if not gone.isdisjoint(np.unique(batch.groups).tolist()):
            raise InputError(f"{redacted(location)}: rows of one group lie far apart; sort the data by group")
        cut = _last_cut(batch.groups, waiting)
        if cut is not None and (cut or held):
            yield _joined([*held, batch[:cut]])
            gone.update(waiting, np.unique(batch.groups[:cut]).tolist())
            held, waiting, batch = [], set(), batch[cut:]
        assert batch.groups is not None
        held.append(batch)
        waiting.update(np.unique(batch.groups).tolist())
    if held:
        yield _joined(held)


def _last_cut(groups: Indices, earlier: set[int]) -> int | None:
    """Return the last row from which on no group has come before."""
    codes, firsts, which = np.unique(groups, return_index=True, return_inverse=True)
    firsts[np.isin(codes, list(earlier))] = -1
    cuts = np.flatnonzero(np.minimum.accumulate(firsts[which][::-1])[::-1] == np.arange(len(groups)))
    return int(cuts[-1]) if len(cuts) else None


def _joined(batches: list[Batch]) -> Batch:
    last, parts = batches[-1], [each.samples for each in batches]
    if any(map(sparse.issparse, parts)):
        width, parts = max(part.shape[1] for part in parts), [sparse.csr_array(part) for part in parts]
        parts = [sparse.csr_array((x.data, x.indices, x.indptr), (x.shape[0], width)) for x in parts]
    samples = sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.concatenate(parts)

    def column(name: str) -> Any:
        return None if getattr(last, name) is None else np.concatenate([getattr(x, name) for x in batches])

    ids = None
    if last.ids is not None:
        import pyarrow as pa

        ids = pa.concat_arrays([each.ids.cast(last.ids.type) for each in batches])
    return Batch(samples, column("labels"), ids, last.schema, column("groups"))


def _batches(
    location: str, schema: Schema, reading: Reading, id_column: str | None, threads: int
) -> Iterator[Batch]:
    if scheme(location) == "example":
        refuse_columns(location, id_column)
        with open_source(location, reading, schema) as source:
            part = source.read(np.ones(1), ALONE)
        yield Batch(part.data.samples, part.data.labels, None, part.schema)
        return
    parts = find_parts(location)
    kind = format_of(parts, reading.format)
    if kind == "libsvm":
        refuse_columns(location, id_column)
        for name in parts:
            for batch in text_batches(name, schema.first_index, qids=reading.grouped, threads=threads):
                if (labels := batch.labels) is not None:
                    schema, labels = adopt_numbers(schema, labels)
                yield replace(batch, labels=labels, schema=schema)
        return
    from kubesvm.data.applying import Applier
    from kubesvm.data.features import expand

    applier = Applier(schema, reading, id_column, needs_label=False)
    with closing(frames_of(parts, kind, applier.names, threads)) as frames:
        for frame in frames:
            rows = applier.code(frame)
            groups = None if rows.groups is None else rows.groups.astype(np.int64)
            yield Batch(expand(rows.cells, applier.columns), rows.labels, rows.ids, applier.schema, groups)


def text_batches(
    location: str, first_index: int, zeros: bool = False, qids: bool = False, threads: int = 1
) -> Iterator[Batch]:
    """The first sample settles whether lines have labels. With `zeros`, those that are written are stored."""
    labelled: bool | None = None

    def new_parser() -> Parser:
        return Parser(first_index, int(bool(labelled)), zeros=zeros, qids=qids)

    def texts(content: Content) -> Iterator[bytes]:
        nonlocal labelled
        for start, stop in content.ahead(own_ranges(content, np.ones(1), 0)):
            if text := block_text(content, start, stop):
                if labelled is None and (first := _FIRST_FIELD.match(text)):
                    labelled = b":" not in first[1]
                yield text

    def parsed(text: bytes) -> tuple[Parsed, int]:
        return new_parser().parse(text), len(text)

    def finished(parser: Parser) -> Batch:
        data = parser.dataset(parser.extent())
        return Batch(data.samples, data.labels if labelled else None, groups=data.groups)

    parser, line, held = new_parser(), 1, 0
    with (
        closing(open_content(location)) as content,
        closing(in_threads(parsed, texts(content), threads)) as blocks,
    ):
        try:
            for block, size in blocks:
                line += parser.keep(block)[1]
                if (held := held + size) >= TEXT_BYTES:
                    yield finished(parser)
                    parser, held = new_parser(), 0
        except LineFault as fault:
            raise fault.located(redacted(location), line) from None
    if held:
        yield finished(parser)
