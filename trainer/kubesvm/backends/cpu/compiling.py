"""Notice when numba compiles, which makes a first run slow."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event


class _Once(event.Listener):  # type: ignore[misc]
    def __init__(self, callback: Callable[[], None]) -> None:
        self._pending = [callback]

    def on_start(self, _: Any) -> None:
        while self._pending:
            self._pending.pop()()

    def on_end(self, _: Any) -> None:
        pass


@contextmanager
def on_first_compile(callback: Callable[[], None]) -> Iterator[None]:
    """Call `callback` once if anything is compiled in this context. Loading from disk does not count."""
    with event.install_listener("numba:compile", _Once(callback)):
        yield
