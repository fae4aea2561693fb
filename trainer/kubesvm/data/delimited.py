"""CSV and TSV. A cell keeps its text, and what a column holds is settled later."""

import codecs
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from kubesvm.arrays import Indices
from kubesvm.data import frame, svmlight
from kubesvm.data.ahead import in_threads
from kubesvm.data.buffers import of_text
from kubesvm.data.formats import is_libsvm
from kubesvm.data.frame import Frame, Marks, Numbers, OnDemand
from kubesvm.data.header import Header, read_header
from kubesvm.data.records import POINT, TEXT, Records, find_records, lines_end
from kubesvm.data.spans import coded, gathered
from kubesvm.data.storage import open_layers, stored_size
from kubesvm.data.svmlight import LineFault
from kubesvm.data.uri import redacted
from kubesvm.errors import InputError

_FIRST_BYTES = 2**16
_LATER = 4  # the first frame settles much, but smaller ones stay in the cache


def read_delimited(location: str, tabs: bool, names: set[str], threads: int) -> Generator[Frame, None, None]:
    file, line = redacted(location), 1
    with open_layers(location) as (stored, stream):
        size, text = stored_size(location, stored), stream.read(max(frame.FRAME_BYTES, _FIRST_BYTES))
        if is_libsvm(text[:_FIRST_BYTES]):
            raise InputError(f"{file} looks like LIBSVM text, and not a table; set the format to libsvm")
        progress = stored.tell() / size if size else None
        try:
            cutter = _Cutter(stream, text)
            while not (find_records(cutter.text, ",", 1).used_bytes and cutter.text.strip()):
                if not cutter.read_on():
                    return
            header = read_header(cutter.text, file, tabs, names)
            line += cutter.take(header.delimiter, header.rows).used_lines if header.rows else 0
            marks, pieces = Marks(comma_likely=header.delimiter == ";"), cutter.pieces(header)
            with closing(in_threads(lambda scan: scan(), pieces, threads)) as scanned:
                for records in scanned:
                    if rows := len(records.lines):
                        expected = round(rows / progress) if progress else None
                        yield replace(
                            _frame(records, header, file, line), expected_rows=expected, marks=marks
                        )
                    line, progress = line + records.used_lines, None
        except LineFault as fault:
            raise InputError(f"{file}, line {line + fault.lines_before}: {fault.cause}") from None


class _Cutter:
    """Cuts a stream between rows. Its faults count lines from the start of `text`, which is what is left."""

    def __init__(self, stream: BinaryIO, start: bytes) -> None:
        self._stream, self.text, self._next = stream, b"", start
        self.read_on()

    def read_on(self) -> bool:
        """Return whether there was more."""
        if len(self.text) > svmlight.MAX_LINE or (not self._next and self.text.strip()):
            limit = svmlight.MAX_LINE >> 20
            raise LineFault(0, f"a quote is not closed, or the row is longer than the limit of {limit} MiB")
        if not (more := self._next):
            return False
        self._next = self._stream.read(frame.FRAME_BYTES // _LATER)
        self.text = _checked(b"".join([self.text, more, b"" if self._next else b"\n"]))
        return True

    def take(self, delimiter: str, most: int | None, width: int = 0) -> Records:
        records = find_records(self.text, delimiter, most, width)
        self.text = self.text[records.used_bytes :]
        return records

    def pieces(self, header: Header) -> Iterator[Callable[[], Records]]:
        """Where a quote may hide a line ending, only the scan itself can find the last row."""
        rules = header.delimiter, None, len(header.names)
        while True:
            if b'"' in (text := self.text):
                yield partial(lambda records: records, self.take(*rules))
            else:
                self.text = text[lines_end(text) :]
                yield partial(find_records, text, *rules)
            if not self.read_on():
                return


def _checked(text: bytes) -> bytes:
    try:
        if not text.isascii():
            text = text.replace(codecs.BOM_UTF8, b"")  # files that were joined have several
            codecs.utf_8_decode(text)
        at = text.find(b"\0")
    except UnicodeDecodeError as error:
        at = error.start
    if at >= 0:
        raise LineFault(text.count(b"\n", 0, at), svmlight.NOT_UTF8)
    return text


def _frame(records: Records, header: Header, file: str, line: int) -> Frame:
    width, fields = len(header.names), records.fields
    for row in np.flatnonzero(fields != width)[:1]:
        raise LineFault(
            records.lines[row],
            f"the table has {width} columns, but this row has {fields[row]}; "
            f"give every row all its cells, and quote any that holds {header.delimiter!r}",
        )
    bounds = records.bounds.reshape(-1, width + 1).T

    def text(at: int) -> Any:
        return of_text(*gathered(records.text, bounds[at], bounds[at + 1]))

    def words(name: str) -> tuple[list[str], Indices]:
        return coded(records.text, bounds[places[name]], bounds[places[name] + 1])

    for at, name in enumerate(header.names):
        if at and not name and text(at).buffers()[2].size:  # the first is the index that pandas and R write
            raise InputError(f"{file}: column {at + 1} has values but no name; name it in the header")
    places, kinds = {name: at for at, name in enumerate(header.names) if name}, records.kinds.tolist()
    plain = {name: at for name, at in places.items() if kinds[at] < TEXT}
    marks = {name: "." if kinds[at] == POINT else "," for name, at in plain.items() if kinds[at]}
    columns, numbers = OnDemand(places, text), Numbers(records.values.reshape(-1, width), plain, marks)
    return Frame(file, columns, line + records.lines, "line", header.named, numbers=numbers, words=words)
