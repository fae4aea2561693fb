"""Object stores: which one a location names, and requests to it. Their libraries load on first use."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

from kubesvm.data.faults import Unavailable
from kubesvm.data.uri import BUCKETS, redacted, scheme
from kubesvm.errors import InputError

T = TypeVar("T")

CONNECT_SECONDS, READ_SECONDS = 10, 20
CONNECTIONS = 16
_TRIES = 3
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 5.0


@dataclass(frozen=True)
class Endpoints:
    """None leaves the choice to the library and its environment."""

    s3: str | None = None
    s3_region: str | None = None
    gcs: str | None = None


_ENDPOINTS: ContextVar[Endpoints] = ContextVar("endpoints")


@contextmanager
def reading_from(endpoints: Endpoints) -> Iterator[None]:
    """Use these for the data that this thread opens in this context."""
    token = _ENDPOINTS.set(endpoints)
    try:
        yield
    finally:
        _ENDPOINTS.reset(token)


class Store(ABC):
    """An fsspec file system that caches nothing and retries nothing, since `request` decides that."""

    filesystem: Any
    anonymous = False

    @abstractmethod
    def connect(self, endpoints: Endpoints) -> None: ...

    @abstractmethod
    def explain(self, error: Exception) -> OSError | None:
        """Return the fault for an error of this store's own library, if it is one."""

    def fault(self, error: Exception) -> OSError:
        from kubesvm.data.web import network_fault

        fault = self.explain(error) or network_fault(error)
        if fault is None and isinstance(error, FileNotFoundError):
            return FileNotFoundError("no such file")
        if fault is None:
            return OSError(f"the request failed with {type(error).__name__}; check the storage settings")
        if isinstance(fault, PermissionError) and self.anonymous:
            return PermissionError(f"{fault}, and no credentials were found")
        return fault


def is_object(location: str) -> bool:
    return scheme(location) in BUCKETS


@dataclass(frozen=True)
class Bucket:
    """The way to one location's store. It holds no connection, so it can be sent to other processes."""

    extra: str
    endpoints: Endpoints

    def request(
        self, call: Callable[[Any], T], patience: float = 0, guard: Callable[[], None] = lambda: None
    ) -> T:
        """Pass the file system to `call`, which must be safe to repeat. `guard` comes before each try.

        A fault that may pass gets a few tries, and more until `patience` seconds are over.
        """
        deadline, tries, pause = time.monotonic() + patience, 0, _FIRST_PAUSE
        while True:
            guard()
            try:
                store = _connected(self.extra, self.endpoints)
                with _explained(store):
                    return call(store.filesystem)
            except Unavailable:
                tries += 1
                if tries >= _TRIES and time.monotonic() >= deadline:
                    raise
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)


def find_object(location: str, endpoints: Endpoints | None = None) -> tuple[Bucket, str]:
    """Return the way to a location for which `is_object` holds, and its `BUCKET/path`."""
    kind, _, path = location.partition("://")
    if not re.fullmatch(r"[a-zA-Z0-9][-._a-zA-Z0-9]*(/[^?]*)?", path):
        raise InputError(f"{redacted(location)}: should be {kind}://BUCKET/path, with no password or query")
    return Bucket(BUCKETS[kind], endpoints or _ENDPOINTS.get(Endpoints())), path.rstrip("/")


@contextmanager
def _explained(store: Store) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise store.fault(error) from None


@cache
def _connected(extra: str, endpoints: Endpoints) -> Store:
    try:
        store: Store = import_module(f"kubesvm.data.{extra}").Client()
    except ImportError as error:
        raise OSError(f"{error.name} is not installed: pip install '.[{extra}]'") from None
    with _explained(store):
        store.connect(endpoints)
    return store
