"""Schedule passes over jobs.

kopf's own timers would put a finalizer on every job, which blocks its deletion once the operator is gone.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from kubesvm_operator.cluster import ApiError

_log = logging.getLogger(__name__)
_AT_ONCE = 16


class WorkQueue:
    """Runs one pass at a time for each job. Triggers that arrive meanwhile merge into one more pass.

    A pass that returns true is repeated after `period` seconds. One that raises is repeated sooner at first.
    """

    def __init__(self, reconcile: Callable[[str, str], Awaitable[bool]], period: float = 30) -> None:
        self._reconcile = reconcile
        self._period = period
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._tended: dict[tuple[str, str], tuple[asyncio.Event, asyncio.Task[None]]] = {}

    def trigger(self, namespace: str, name: str) -> None:
        if (namespace, name) not in self._tended:
            changed = asyncio.Event()
            self._tended[namespace, name] = changed, asyncio.create_task(self._tend(namespace, name, changed))
        self._tended[namespace, name][0].set()

    async def close(self) -> None:
        tasks = [task for _, task in self._tended.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _tend(self, namespace: str, name: str, changed: asyncio.Event) -> None:
        failures = 0
        while True:
            try:
                async with self._slots:
                    changed.clear()
                    again = await self._reconcile(namespace, name)
                failures = 0
            except Exception as error:
                _log.warning("%s/%s: %r", namespace, name, error, exc_info=not isinstance(error, ApiError))
                again, failures = True, failures + 1
            if not again and not changed.is_set():
                del self._tended[namespace, name]
                return
            with suppress(TimeoutError):
                share = 2 ** min(failures - 6, 0) if failures else 1
                await asyncio.wait_for(changed.wait(), share * self._period)
