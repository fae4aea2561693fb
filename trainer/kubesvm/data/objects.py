"""Reading an object by ranges, many at a time, since each request spends most of its time waiting."""

import io
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from kubesvm.data.faults import Unavailable
from kubesvm.data.stores import CONNECTIONS, find_object

PIECE = 2**23
"""The most that one request should ask for."""

_AHEAD = 4 * PIECE


class Blob:
    def __init__(self, location: str) -> None:
        self._bucket, self._path = find_object(location)
        self.size, self.version = self._describe()

    def _describe(self) -> tuple[int, str]:
        info = self._bucket.request(lambda files: files.info(self._path))
        if info["type"] == "directory":
            raise OSError("it is a folder")
        return info["size"], str(info.get("ETag") or info.get("generation"))

    def fetch(self, start: int, stop: int) -> bytes:
        stop = min(stop, self.size)
        if start >= stop:
            return b""
        found: bytes = self._bucket.request(lambda files: files.cat_file(self._path, start=start, end=stop))
        if len(found) != stop - start:
            self.check_unchanged()
            raise OSError("the server does not give the range that is asked for; is the object transcoded?")
        return found

    def fetch_each(self, ranges: Iterable[tuple[int, int]]) -> Generator[bytes, None, None]:
        pool = ThreadPoolExecutor(CONNECTIONS)
        pending: deque[Future[bytes]] = deque()
        sizes: deque[int] = deque()
        try:
            for start, stop in ranges:
                pending.append(pool.submit(self.fetch, start, stop))
                sizes.append(stop - start)
                while len(pending) == CONNECTIONS or sum(sizes) >= _AHEAD:
                    sizes.popleft()
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(wait=False)

    def check_unchanged(self) -> None:
        """Ranges of two versions would pass for one file."""
        if self._describe() != (self.size, self.version):
            raise Unavailable("it was replaced while it was read")


class BlobStream(io.RawIOBase):
    """An object from its start to its end."""

    def __init__(self, location: str) -> None:
        self._pieces, self._piece, self._position = self._download(), io.BytesIO(), 0
        self._blob = Blob(location)
        self.size = self._blob.size

    def _download(self) -> Generator[bytes, None, None]:
        yield from self._blob.fetch_each((start, start + PIECE) for start in range(0, self.size, PIECE))
        self._blob.check_unchanged()

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        """Fill `buffer`, unless the object ends first."""
        view, count = memoryview(buffer), 0
        while (count := count + self._piece.readinto(view[count:])) < len(view):
            if not (piece := next(self._pieces, b"")):
                break
            self._piece = io.BytesIO(piece)
        self._position += count
        return count

    def close(self) -> None:
        self._pieces.close()
        super().close()
