"""Labelled data, from wherever a job names it."""

from contextlib import closing

import numpy as np

from kubesvm.data.base import Source
from kubesvm.data.examples import Example
from kubesvm.data.formats import format_of
from kubesvm.data.parts import find_parts
from kubesvm.data.peers import ALONE
from kubesvm.data.schema import QID, Reading, Schema
from kubesvm.data.svmlight import Dataset
from kubesvm.data.text import Text
from kubesvm.data.uri import EXAMPLES, redacted, scheme
from kubesvm.errors import InputError

_PLAIN = Reading()


def open_source(
    location: str, reading: Reading = _PLAIN, schema: Schema | None = None, threads: int = 1
) -> closing[Source]:
    """Open training data, which settles a schema, or else test data, which is read by `schema`.

    For test data the names of columns do not count, and an example gives its held-out part.
    """
    if schema:
        reading = Reading(reading.format, reading.labels, grouped=reading.grouped)
    if scheme(location) == "example":
        if location not in EXAMPLES:
            raise InputError(f"{location}: the examples are {' and '.join(EXAMPLES)}")
        refuse_columns(location, reading.label, reading.weight, reading.group, *reading.ignore)
        return closing(Example(location, schema))
    parts = find_parts(location)
    kind = format_of(parts, reading.format)
    if kind == "libsvm":
        grouped = reading.group == QID
        group = None if grouped else reading.group
        refuse_columns(location, reading.label, reading.weight, group, *reading.ignore)
        return closing(Text(location, parts, schema, grouped, reading.grouped, threads))
    from kubesvm.data.table import Table

    return closing(Table(location, parts, kind, reading, schema, threads))


def refuse_columns(location: str, *names: str | None) -> None:
    for name in filter(None, names):
        advice = (
            "" if scheme(location) == "example" else "; it is read as LIBSVM text, unless the format is set"
        )
        raise InputError(f"{redacted(location)} is not a table, so it has no column {name!r}{advice}")


def read_whole(
    location: str, reading: Reading = _PLAIN, schema: Schema | None = None, threads: int = 1
) -> Dataset:
    """Read all that `open_source` opens."""
    with open_source(location, reading, schema, threads) as source:
        return source.read(np.ones(1), ALONE).data
