"""The bytes of an input, by offset. A plain file or object is read only where it is asked for."""

import os
import zlib
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator

from kubesvm.data.objects import PIECE, Blob
from kubesvm.data.storage import DECOMPRESSORS, open_layers, reading, stored_size, suffix
from kubesvm.data.stores import is_object
from kubesvm.data.uri import STANDARD_INPUT, local_path, scheme
from kubesvm.errors import InputError

_CHUNK = 2**15
_LOOK_AHEAD = 2**22
_PROBES, _PROBE_BYTES = 16, 2**10
_LEAST_SLACK, _MOST_SLACK = 2**12, 2**18

Range = tuple[int, int]


class Content(ABC):
    size: int | None = None
    """The number of bytes, where every reader knows it from the start."""
    run = 1
    """How many neighbouring blocks go to one reader."""

    @abstractmethod
    def read(self, start: int, stop: int) -> bytes:
        """Return the bytes in this range, which are fewer only at the end of the input."""

    @abstractmethod
    def advance(self, offset: int) -> bool:
        """Give up what lies before `offset`, and return whether anything lies at it."""

    @abstractmethod
    def likely_size(self) -> float | None:
        """Estimate the number of bytes, if that can be done."""

    @abstractmethod
    def signature(self) -> list[int]:
        """Return a length and a checksum that tell inputs apart, or nothing if it is too early to tell."""

    @abstractmethod
    def close(self) -> None: ...

    def ahead(self, ranges: Iterable[Range]) -> Iterator[Range]:
        """Yield `ranges`, which ascend, to a caller that reads each of them and a little more."""
        yield from ranges


def open_content(location: str) -> Content:
    with reading(location):
        path = local_path(location)
        if suffix(location) in DECOMPRESSORS:
            return _Stream(location)
        if is_object(location):
            return _Object(location)
        # Files such as those in /proc have content and no size.
        on_disk = not scheme(location) and location != STANDARD_INPUT
        sized = on_disk and path.is_file() and path.stat().st_size
        return _File(location) if sized else _Stream(location)


class _File(Content):
    size: int

    def __init__(self, location: str) -> None:
        self._location = location
        self._descriptor = os.open(local_path(location), os.O_RDONLY)
        self.size = os.fstat(self._descriptor).st_size

    def read(self, start: int, stop: int) -> bytes:
        found = b""
        while (missing := min(stop, self.size) - start - len(found)) > 0:
            with reading(self._location):
                more = os.pread(self._descriptor, missing, start + len(found))
            if not more:
                raise InputError(f"{self._location} became shorter while it was read")
            found += more
        return found

    def advance(self, offset: int) -> bool:
        return offset < self.size

    def likely_size(self) -> float:
        return self.size

    def signature(self) -> list[int]:
        """The checksum covers evenly spaced pieces, from the first byte to the last."""
        starts = (max(0, self.size - _PROBE_BYTES) * probe // (_PROBES - 1) for probe in range(_PROBES))
        return [self.size, zlib.crc32(b"".join(self.read(start, start + _PROBE_BYTES) for start in starts))]

    def close(self) -> None:
        os.close(self._descriptor)


class _Object(Content):
    """An uncompressed object in a store. It holds one span of it, which is fetched ahead of its use."""

    size: int
    run = 8  # a request costs a store about as much for a few kilobytes as for a few megabytes

    def __init__(self, location: str) -> None:
        self._location, self._blob = location, Blob(location)
        self.size = self._blob.size
        self._start, self._span = 0, b""
        self._slack = _LEAST_SLACK
        """What is fetched beyond a range, for the end of its last line. It grows when it falls short."""

    def read(self, start: int, stop: int) -> bytes:
        end = self._start + len(self._span)
        with reading(self._location):
            if not self._start <= start <= end:
                self._start, self._span = start, self._blob.fetch(start, stop + self._slack)
            elif end < min(stop, self.size):
                self._slack = min(2 * self._slack, _MOST_SLACK)
                self._span += self._blob.fetch(end, stop + self._slack)
        return self._span[start - self._start : stop - self._start]

    def ahead(self, ranges: Iterable[Range]) -> Iterator[Range]:
        groups: list[list[Range]] = []
        for start, stop in ranges:
            if groups and start - groups[-1][-1][1] <= 2 * self._slack and stop - groups[-1][0][0] <= PIECE:
                groups[-1].append((start, stop))
            else:
                groups.append([(start, stop)])
        spans = self._blob.fetch_each((group[0][0], group[-1][1] + self._slack) for group in groups)
        with reading(self._location):
            for group, span in zip(groups, spans, strict=True):
                self._start, self._span = group[0][0], span
                yield from group
            self._blob.check_unchanged()

    def advance(self, offset: int) -> bool:
        return offset < self.size

    def likely_size(self) -> float:
        return self.size

    def signature(self) -> list[int]:
        """The checksum is of the store's name for this version."""
        return [self.size, zlib.crc32(self._blob.version.encode())]

    def close(self) -> None:
        self._span = b""


class _Stream(Content):
    """Input that is compressed, downloaded or piped. It is opened once, and passes through a window."""

    def __init__(self, location: str) -> None:
        self._chunks = self._stream(location)
        self._window = bytearray()
        self._floor = self._streamed = self._checksum = 0
        self._ended = False
        self._progress: float | None = None
        """The fraction of the stored bytes that have been taken, if their number is known."""

    def _stream(self, location: str) -> Generator[bytes, None, None]:
        with open_layers(location) as (stored, stream):
            size = stored_size(location, stored)
            while chunk := stream.read(_CHUNK):
                self._progress = stored.tell() / size if size else None
                yield chunk
        self._ended = True

    def _pull(self) -> bool:
        chunk = next(self._chunks, b"")
        self._window += chunk
        self._streamed += len(chunk)
        self._checksum = zlib.crc32(chunk, self._checksum)
        del self._window[: max(0, self._floor - self._window_start)]
        return bool(chunk)

    @property
    def _window_start(self) -> int:
        return self._streamed - len(self._window)

    def read(self, start: int, stop: int) -> bytes:
        while self._streamed < stop and self._pull():
            pass
        return bytes(memoryview(self._window)[start - self._window_start : stop - self._window_start])

    def advance(self, offset: int) -> bool:
        self._floor = offset
        return bool(self.read(offset, offset + 1))

    def likely_size(self) -> float | None:
        """A decompressor takes its input in large bites, so this reads on until it has used one up."""
        progress = self._progress
        while progress and self._progress == progress and self._streamed < _LOOK_AHEAD and self._pull():
            pass
        if self._ended:
            return self._streamed
        return (self._streamed - _CHUNK / 2) / progress if progress else None

    def signature(self) -> list[int]:
        """The checksum covers every byte."""
        return [self._streamed, self._checksum] if self._ended else []

    def close(self) -> None:
        self._chunks.close()
