"""Independent pieces of work on several threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def over_slices(work: Callable[[slice], T], length: int, step: int, threads: int) -> Sequence[T]:
    slices = [slice(first, min(length, first + step)) for first in range(0, length, step)]
    if threads == 1 or len(slices) < 2:
        return [work(part) for part in slices]
    with ThreadPoolExecutor(threads, "kubesvm-trees") as pool:
        return list(pool.map(work, slices))
