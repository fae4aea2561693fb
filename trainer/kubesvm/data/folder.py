"""A folder of whole files, on a disk or in a bucket. Its faults are OSErrors that do not name it."""

import fcntl
import io
import os
import platform
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, Self, TypeVar

from kubesvm.data.storage import DRAFTS, check_writable, draft_name, write_atomically
from kubesvm.data.stores import Bucket, Endpoints, find_object, is_object
from kubesvm.data.uri import local_path

T = TypeVar("T")


def _allow() -> None:
    pass


@dataclass(frozen=True, kw_only=True)
class Folder(ABC):
    guard: Callable[[], None] = _allow
    """Called at the last moment before `writing` or `remove` changes anything. It forbids by raising."""
    patience: float = 0
    """For how many seconds a request waits for a store that is unavailable."""

    @abstractmethod
    def __truediv__(self, name: str) -> Self:
        """Return a folder in this one. It need not exist, and its `str` is also that of a file so named."""

    @abstractmethod
    def names(self, prefix: str = "") -> list[str]:
        """Return those that start with `prefix`. A folder that does not exist has none."""

    @abstractmethod
    def read(self, name: str) -> bytes: ...

    @abstractmethod
    def writing(self, name: str) -> AbstractContextManager[BinaryIO]:
        """Give a file that appears under `name`, complete and durable, if the context ends well."""

    @abstractmethod
    def jot(self, name: str, content: bytes) -> None:
        """Write a small file that need be neither atomic nor durable."""

    @abstractmethod
    def remove(self, name: str) -> None:
        """It is no fault if the file does not exist."""

    @abstractmethod
    def prepare(self, *names: str) -> None:
        """Make the folder, and fail now if these files could not be written later."""

    @abstractmethod
    def tidy(self) -> None:
        """Remove what killed writers have left, and the folder itself if it is then empty."""

    @abstractmethod
    def holding(self, name: str) -> AbstractContextManager[None]:
        """Make a file, which `is_held` until the context or the process ends."""

    @abstractmethod
    def is_held(self, name: str) -> bool | None:
        """Return None where that cannot be told from here."""

    def read_if_any(self, name: str) -> bytes | None:
        try:
            return self.read(name)
        except FileNotFoundError:
            return None


def open_folder(location: str, endpoints: Endpoints) -> Folder:
    if is_object(location):
        return BucketFolder(location.partition("://")[0], *find_object(location, endpoints))
    return LocalFolder(local_path(location))


@dataclass(frozen=True)
class LocalFolder(Folder):
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> Self:
        return replace(self, path=self.path / name)

    def names(self, prefix: str = "") -> list[str]:
        try:
            return [path.name for path in self.path.iterdir() if path.name.startswith(prefix)]
        except FileNotFoundError:
            return []

    def read(self, name: str) -> bytes:
        return (self.path / name).read_bytes()

    @contextmanager
    def writing(self, name: str) -> Iterator[BinaryIO]:
        if not self.path.is_dir():
            self.guard()
            self.path.mkdir(exist_ok=True)
        with write_atomically(self.path / name, self.guard) as stream:
            yield stream
        descriptor = os.open(self.path, os.O_RDONLY)
        with suppress(OSError):  # not every file system can put a folder's names on disk
            os.fsync(descriptor)
        os.close(descriptor)

    def jot(self, name: str, content: bytes) -> None:
        (self.path / name).write_bytes(content)

    def remove(self, name: str) -> None:
        self.guard()
        (self.path / name).unlink(missing_ok=True)

    def prepare(self, *names: str) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        for name in names:
            check_writable(self.path / name)

    def tidy(self) -> None:
        with suppress(OSError):
            for draft in self.path.glob(DRAFTS):
                self.remove(draft.name)
            self.guard()
            self.path.rmdir()

    @contextmanager
    def holding(self, name: str) -> Iterator[None]:
        with (self.path / name).open("xb", buffering=0) as file:
            with suppress(OSError):  # with no locks or no room, `is_held` cannot tell
                fcntl.flock(file, fcntl.LOCK_EX)
                file.write(_lock_domain(file.fileno()))
            yield

    def is_held(self, name: str) -> bool | None:
        try:
            with (self.path / name).open("rb") as file:
                if file.read() != _lock_domain(file.fileno()):
                    return None
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except OSError:
            return None
        return False


def _lock_domain(descriptor: int) -> bytes:
    """Name the kernel and the mounted file system. Only within those is a lock sure to be seen."""
    try:
        kernel = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        kernel = platform.node()
    return f"{kernel} {os.fstat(descriptor).st_dev}\n".encode()


@dataclass(frozen=True)
class BucketFolder(Folder):
    scheme: str
    bucket: Bucket
    path: str

    def __str__(self) -> str:
        return f"{self.scheme}://{self.path}"

    def __truediv__(self, name: str) -> Self:
        return replace(self, path=f"{self.path}/{name}")

    def _ask(self, call: Callable[[Any], T]) -> T:
        return self.bucket.request(call, self.patience)

    def names(self, prefix: str = "") -> list[str]:
        try:
            paths: list[str] = self._ask(lambda files: files.find(self.path, prefix=prefix))
        except FileNotFoundError:
            raise OSError("no such bucket") from None
        return [name for parent, _, name in (path.rpartition("/") for path in paths) if parent == self.path]

    def read(self, name: str) -> bytes:
        return self._ask(lambda files: bytes(files.cat_file(f"{self.path}/{name}")))

    @contextmanager
    def writing(self, name: str) -> Iterator[BinaryIO]:
        stream = io.BytesIO()
        yield stream
        self.jot(name, stream.getvalue())

    def jot(self, name: str, content: bytes) -> None:
        path = f"{self.path}/{name}"
        self.bucket.request(lambda files: files.pipe_file(path, content), self.patience, self.guard)

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self.bucket.request(lambda files: files.rm_file(f"{self.path}/{name}"), self.patience, self.guard)

    def prepare(self, *names: str) -> None:
        """A policy grants listing, writing, reading and deleting one by one, so each is tried."""
        probe = draft_name()
        self.names(probe)  # the clearest message for a bucket that does not exist
        self.jot(probe, b"probe")
        try:
            if not self.names(probe):
                raise OSError(
                    "the store does not list what is written there; does the path hold //, . or ..?"
                )
            self.read(probe)
        finally:
            self.remove(probe)

    def tidy(self) -> None:
        """An object appears whole or not at all, and a folder is only a prefix."""

    @contextmanager
    def holding(self, name: str) -> Iterator[None]:
        self.jot(name, b"")
        yield

    def is_held(self, name: str) -> None:
        return None
