"""Child processes and tasks that never outlive the code that started them."""

import asyncio
from asyncio.subprocess import DEVNULL, Process
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from kubesvm.pod.contract import GRACE_SECONDS

T = TypeVar("T")


@asynccontextmanager
async def process(command: Sequence[str], stdout: int | None = None) -> AsyncIterator[Process]:
    """Start a command. On leaving, ask it to stop, and kill it if it will not."""
    child = await asyncio.create_subprocess_exec(*command, stdin=DEVNULL, stdout=stdout)
    try:
        yield child
    finally:
        with suppress(ProcessLookupError):
            child.terminate()
        try:
            await asyncio.wait_for(child.wait(), GRACE_SECONDS)
        except TimeoutError:
            child.kill()
            await child.wait()


@asynccontextmanager
async def task(work: Coroutine[Any, Any, T]) -> AsyncIterator[asyncio.Task[T]]:
    """Run `work` meanwhile. On leaving, cancel it, let it clean up, and drop its outcome."""
    running = asyncio.create_task(work)
    try:
        yield running
    finally:
        running.cancel()
        await asyncio.gather(running, return_exceptions=True)
