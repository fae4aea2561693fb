"""CSV and TSV. Every cell is read as text, and what a column holds is settled later."""

import codecs
from collections.abc import Generator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from kubesvm.arrays import Array
from kubesvm.data import frame, svmlight
from kubesvm.data.formats import is_libsvm
from kubesvm.data.frame import Frame, Marks
from kubesvm.data.header import Header, read_header
from kubesvm.data.records import Records, find_records
from kubesvm.data.storage import open_layers, stored_size
from kubesvm.data.uri import redacted
from kubesvm.errors import InputError

_FIRST_BYTES = 2**16


def read_delimited(location: str, tabs: bool, names: set[str]) -> Generator[Frame, None, None]:
    file = redacted(location)
    with open_layers(location) as (stored, stream):
        size = stored_size(location, stored)
        text = stream.read(max(frame.FRAME_BYTES, _FIRST_BYTES))
        if is_libsvm(text[:_FIRST_BYTES]):
            raise InputError(f"{file} looks like LIBSVM text, and not a table; set the format to libsvm")
        header, line, skip, marks = None, 1, 0, Marks()
        while text:
            progress = stored.tell() / size if size else None
            more = stream.read(frame.FRAME_BYTES)
            if not more:
                text += b"\n"
            if not text.isascii():
                text = text.replace(codecs.BOM_UTF8, b"")  # files that were joined have several
            _check_utf8(text, file, line)
            if header is None and find_records(text, ",", 1).used_bytes and text.strip():
                header = read_header(text, file, tabs, names)
                skip, marks = header.rows, Marks(comma_likely=header.delimiter == ";")
            if header:
                records = find_records(text, header.delimiter)
                if len(lines := line + records.lines[skip:]):
                    columns = _columns(records, skip, header, file, lines)
                    expected = round(len(lines) / progress) if progress else None
                    yield Frame(file, columns, lines, "line", header.named, expected, marks)
                text, line, skip = text[records.used_bytes :], line + records.used_lines, 0
            if len(text) > svmlight.MAX_LINE or (text.strip() and not more):
                raise InputError(
                    f"{file}, line {line}: a quote is not closed, or the row is longer than the limit of "
                    f"{svmlight.MAX_LINE >> 20} MiB"
                )
            text = more and text + more


def _check_utf8(text: bytes, file: str, line: int) -> None:
    try:
        if not text.isascii():
            codecs.utf_8_decode(text)
        at = text.find(b"\0")
    except UnicodeDecodeError as error:
        at = error.start
    if at >= 0:
        line += text.count(b"\n", 0, at)
        raise InputError(f"{file}, line {line}: {svmlight.NOT_UTF8}")


def _columns(records: Records, skip: int, header: Header, file: str, lines: Array) -> dict[str, Any]:
    width, fields = len(header.names), records.fields[skip:]
    for row in np.flatnonzero(fields != width)[:1]:
        raise InputError(
            f"{file}, line {lines[row]}: the table has {width} columns, but this row has {fields[row]}; "
            f"give every row all its cells, and quote any that holds {header.delimiter!r}"
        )
    text, keys = records.text[records.ends[skip - 1] if skip else 0 :], list(map(str, range(width)))
    table = csv.read_csv(
        pa.py_buffer(text),
        csv.ReadOptions(column_names=keys, block_size=len(text) + 1, use_threads=False),
        csv.ParseOptions(delimiter=header.delimiter, newlines_in_values=True),
        csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string()), check_utf8=False),
    )
    columns = {}
    for at, (name, cells) in enumerate(zip(header.names, table.to_batches()[0].columns, strict=True)):
        if name:
            columns[name] = cells
        elif at and pc.max(pc.binary_length(cells)).as_py():  # the first is the index that pandas and R write
            raise InputError(f"{file}: column {at + 1} has values but no name; name it in the header")
    return columns
