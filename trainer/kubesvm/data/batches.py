"""Data to be scored, a batch at a time, so that it may be larger than memory."""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kubesvm.arrays import Matrix, Vector
from kubesvm.data.blocks import block_text, own_ranges
from kubesvm.data.content import open_content
from kubesvm.data.formats import format_of, frames_of
from kubesvm.data.labels import adopt_numbers
from kubesvm.data.parts import find_parts
from kubesvm.data.peers import ALONE
from kubesvm.data.schema import Format, Labels, Reading, Schema
from kubesvm.data.sources import open_source, refuse_columns
from kubesvm.data.svmlight import LineFault, Parser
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


def read_batches(
    location: str,
    schema: Schema,
    format: Format = "auto",
    labels: Labels = "classes",
    id_column: str | None = None,
) -> Iterator[Batch]:
    """Yield at least one batch, and none that is empty. Either all of them have labels or none has."""
    labelled = set()
    for batch in _batches(location, schema, Reading(format, labels), id_column):
        if batch.samples.shape[0]:
            labelled.add(batch.labels is not None)
            if len(labelled) > 1:
                raise InputError(f"some parts of {redacted(location)} have labels, and others have none")
            yield batch
    if not labelled:
        raise InputError(f"{redacted(location)} holds no samples")


def _batches(location: str, schema: Schema, reading: Reading, id_column: str | None) -> Iterator[Batch]:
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
            for samples, labels in text_batches(name, schema.first_index):
                if labels is not None:
                    schema, labels = adopt_numbers(schema, labels)
                yield Batch(samples, labels, None, schema)
        return
    from kubesvm.data.applying import Applier
    from kubesvm.data.features import expand

    applier = Applier(schema, reading.labels, id_column, needs_label=False)
    with closing(frames_of(parts, kind, applier.names)) as frames:
        for frame in frames:
            rows = applier.code(frame)
            yield Batch(expand(rows.cells, applier.columns), rows.labels, rows.ids, applier.schema)


def text_batches(
    location: str, first_index: int, zeros: bool = False
) -> Iterator[tuple[Matrix, Vector | None]]:
    """The first sample settles whether lines have labels. With `zeros`, those that are written are stored."""
    parser: Parser | None = None
    labelled: bool | None = None
    line, held = 1, 0

    def finished(parser: Parser) -> tuple[Matrix, Vector | None]:
        data = parser.dataset(parser.extent())
        return data.samples, data.labels if labelled else None

    with closing(open_content(location)) as content:
        for start, stop in content.ahead(own_ranges(content, np.ones(1), 0)):
            if not (text := block_text(content, start, stop)):
                continue
            if labelled is None and (first := _FIRST_FIELD.match(text)):
                labelled, parser = b":" not in first[1], None
            parser = parser or Parser(first_index, bool(labelled), zeros=zeros)
            try:
                line += parser.add(text)[1]
            except LineFault as fault:
                raise fault.located(redacted(location), line) from None
            if (held := held + len(text)) >= TEXT_BYTES:
                yield finished(parser)
                parser, held = None, 0
    if parser:
        yield finished(parser)
