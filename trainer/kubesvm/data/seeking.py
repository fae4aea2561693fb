"""Inputs that can be read in any order, as Parquet files and zip archives must be."""

import io
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import Any

from kubesvm.data.objects import Blob
from kubesvm.data.storage import DECOMPRESSORS, open_bytes, reading, suffix
from kubesvm.data.stores import is_object

_IN_MEMORY = 2**26


@contextmanager
def open_seekable(location: str) -> Iterator[Any]:
    if is_object(location) and suffix(location) not in DECOMPRESSORS:
        with reading(location):
            blob = Blob(location)
            yield io.BufferedReader(_Ranges(blob), 2**20)
            blob.check_unchanged()
    else:
        with open_bytes(location) as stream, seekable(stream) as file:
            yield file


def is_on_disk(stream: Any) -> bool:
    return isinstance(getattr(stream, "raw", None), io.FileIO) and stream.seekable()


@contextmanager
def seekable(stream: Any) -> Iterator[Any]:
    """Give a file on disk as it is, and otherwise a temporary copy of the rest of `stream`."""
    if is_on_disk(stream):
        yield stream
        return
    with SpooledTemporaryFile(_IN_MEMORY) as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy


class _Ranges(io.RawIOBase):
    def __init__(self, blob: Blob) -> None:
        self._blob, self._position = blob, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._blob.size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        found = self._blob.fetch(self._position, self._position + len(buffer))
        buffer[: len(found)] = found
        self._position += len(found)
        return len(found)
