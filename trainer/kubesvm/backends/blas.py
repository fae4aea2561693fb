"""How many threads NumPy's BLAS starts. Left alone it takes every core of the host, whatever the quota."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

_LOCK, _LIMIT, _HOLDERS = threading.Lock(), ExitStack(), set[object]()


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def blas_threads(count: int) -> Iterator[None]:
    """The limit is the whole process's. So the first thread that enters sets it, and the last undoes it."""
    with _LOCK:
        if not _HOLDERS:
            _LIMIT.enter_context(_controller().limit(limits=count))
        _HOLDERS.add(holder := object())
    try:
        yield
    finally:
        with _LOCK:
            _HOLDERS.remove(holder)
            if not _HOLDERS:
                _LIMIT.close()
