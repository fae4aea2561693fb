"""A table as a source. Every reader parses all of it, so all settle one schema, but keeps its own rows."""

import zlib
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from kubesvm.arrays import Vector
from kubesvm.data.ahead import early
from kubesvm.data.applying import Applier
from kubesvm.data.base import SURVEY_BYTES, Part, Source, Survey
from kubesvm.data.coding import Rows
from kubesvm.data.features import expand
from kubesvm.data.formats import frames_of
from kubesvm.data.kept import Kept
from kubesvm.data.peers import Peers, blame, check_same, tell
from kubesvm.data.schema import Column, Format, Reading, Schema
from kubesvm.data.settling import Settler
from kubesvm.data.svmlight import Dataset
from kubesvm.data.uri import redacted
from kubesvm.errors import InputError


@dataclass
class _Report:
    """What one reader has to tell the others."""

    name: str
    rows: int = 0
    checksum: int = 0
    cause: str = ""


class Table(Source):
    schema: Schema
    columns: tuple[Column, ...]

    def __init__(
        self,
        location: str,
        parts: list[str],
        kind: Format,
        reading: Reading,
        schema: Schema | None,
        threads: int,
    ) -> None:
        self._name, self._reading, self._parts = redacted(location), reading, len(parts)
        self._coder: Settler | Applier | None = None
        names = {*filter(None, (reading.label, reading.weight, reading.group, *reading.ignore))}
        if schema:
            self._coder = Applier(schema, reading, None, needs_label=True)
        expected = self._coder.names if self._coder else {name for name in names if not name.isdecimal()}
        self._frames = frames_of(parts, kind, expected, threads)
        self._surveyed: list[Rows] = []
        self._expected_rows: int | None = None

    def survey(self, peers: Peers) -> Survey:
        first = next(self._coded())
        self._surveyed.append(first)
        cells = first.cells[: SURVEY_BYTES // first.cells[0].nbytes + 1].copy()
        assert self._coder
        samples = expand(np.nan_to_num(cells), self._coder.columns)
        return Survey(samples, (self._expected_rows or 0) * self._parts or None)

    def read(self, shares: Vector, peers: Peers) -> Part:
        kept = Kept(shares, peers.rank, self._reading.impute == "median")
        total_rows = self.scan(kept.add, shares, peers)
        self.settle(kept.medians(peers) if self._reading.impute == "median" else None)
        rows, numbers = kept.whole()
        groups = None if rows.groups is None else rows.groups.astype(np.int64)
        return Part(replace(self.decoded(rows), groups=groups), numbers, total_rows, self.schema)

    def scan(self, keep: Callable[[Rows, int], None], shares: Vector, peers: Peers, threads: int = 1) -> int:
        """Give `keep` every frame's rows, and the number of those before them. Return the number of all."""
        own, frames = _Report(self._name), self._coded()
        if threads > 1:  # splitting, coding and keeping then go on side by side
            self._frames, frames = early(self._frames), early(frames)
        try:
            with closing(frames):
                for rows in frames:
                    keep(rows, own.rows)
                    own.rows += len(rows.cells)
                    if len(shares) > 1:
                        own.checksum = _checksum(rows, own.checksum)
        except InputError as error:
            own.cause = str(error)
        reports = tell(peers, own)
        for rank in [rank for rank, report in enumerate(reports) if report.cause][:1]:
            raise blame(rank, [report.cause for report in reports])
        check_same([each.name for each in reports], [[each.rows, each.checksum] for each in reports])
        return own.rows

    def settle(self, medians: Vector | None) -> None:
        """Give `schema` and `columns` their values, once every row has passed."""
        if isinstance(coder := self._coder, Settler):
            self.schema, self.columns = coder.finish(self._name, medians)
        else:
            assert coder
            self.schema, self.columns = coder.schema, coder.columns

    def decoded(self, rows: Rows) -> Dataset:
        """Return the samples of rows that `scan` gave, once all is settled. This takes their cells over."""
        assert rows.labels is not None
        if isinstance(self._coder, Settler):
            self._coder.recode(rows.cells)
        samples = expand(rows.cells, self.columns)
        return Dataset(samples, self.decoded_labels(rows.labels), self.schema.first_index, rows.weights)

    def decoded_labels(self, labels: Vector) -> Vector:
        return self._coder.recode_labels(labels) if isinstance(self._coder, Settler) else labels

    def close(self) -> None:
        self._frames.close()

    def _coded(self) -> Generator[Rows, None, None]:
        while self._surveyed:
            yield self._surveyed.pop()
        for frame in self._frames:
            self._coder = self._coder or Settler(self._reading, frame)
            self._expected_rows = self._expected_rows or frame.expected_rows or 0
            rows = self._coder.code(frame)
            yield rows if rows.labels is not None else replace(rows, labels=np.ones(len(frame)))
        if self._expected_rows is None:
            raise InputError(f"{self._name} holds no samples")


def _checksum(rows: Rows, checksum: int) -> int:
    for values in rows.cells, rows.labels, rows.weights, rows.groups:
        if values is not None:
            checksum = zlib.crc32(np.ascontiguousarray(values).data, checksum)
    return checksum
