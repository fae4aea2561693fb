"""Child processes and tasks that never outlive the code that started them."""

import asyncio
import sysconfig
from asyncio.subprocess import DEVNULL, Process
from collections.abc import AsyncIterator, Coroutine, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from kubesvm.pod.contract import GRACE_SECONDS

T = TypeVar("T")

MPIEXEC, PROXY = (str(Path(sysconfig.get_path("scripts"), name)) for name in ("mpiexec", "hydra_pmi_proxy"))


@asynccontextmanager
async def process(
    command: Sequence[str],
    *,
    stdin: int = DEVNULL,
    stdout: int | None = None,
    env: Mapping[str, str] | None = None,
) -> AsyncIterator[Process]:
    """Start a command. On leaving, ask it to stop, and kill it if it will not."""
    child = await asyncio.create_subprocess_exec(*command, stdin=stdin, stdout=stdout, env=env)
    try:
        yield child
    finally:
        # It may be writing a checkpoint because a peer has gone, just as this pod is told to stop too.
        ending = asyncio.create_task(_end(child))
        try:
            await asyncio.shield(ending)
        finally:
            await ending


async def _end(child: Process) -> None:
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
