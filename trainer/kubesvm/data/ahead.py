"""Work that other threads do before its results are asked for."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from itertools import repeat, takewhile
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

MOST_THREADS = 4
"""For the pieces of a file. More would wait for the one that takes their results."""


def in_order(work: Callable[[T], R], items: Iterable[T], threads: int, lead: int) -> Generator[R, None, None]:
    """As `map`, with up to `lead` items begun early. Faults come in order too, the iterator's among them."""
    return _pooled(work, items, threads, lead) if threads > 1 else (work(item) for item in items)


def in_threads(work: Callable[[T], R], items: Iterable[T], threads: int) -> Generator[R, None, None]:
    """As `in_order`, for the pieces of a file."""
    threads = min(threads, MOST_THREADS)
    return in_order(work, items, threads, 2 * threads)


def _pooled(work: Callable[[T], R], items: Iterable[T], threads: int, lead: int) -> Generator[R, None, None]:
    pool, pending, rest = ThreadPoolExecutor(threads, "reader"), deque[Future[R]](), iter(items)
    try:
        while True:
            try:
                pending.append(pool.submit(copy_context().run, work, next(rest)))
            except StopIteration:
                break
            except Exception as error:
                pending.append(Future())
                pending[-1].set_exception(error)
                break
            if len(pending) > lead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def early(items: Generator[T, None, None]) -> Generator[T, None, None]:
    """Yield `items`, which are never None, while another thread makes the next."""
    made = _pooled(lambda _: next(items, None), repeat(None), 1, 1)
    try:
        yield from takewhile(lambda item: item is not None, made)
    finally:
        made.close()
        items.close()
