"""Schedule passes over jobs.

kopf's own timers would put a finalizer on every job, which blocks its deletion once the operator is gone.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from http import HTTPStatus

from kubesvm_operator.cluster import ApiError
from kubesvm_operator.metrics import Ledger

_log = logging.getLogger(__name__)
_AT_ONCE, _ROUTINE_AT_ONCE = 16, 4


class WorkQueue:
    """Runs one pass at a time for each job. Triggers that arrive meanwhile merge into one more pass.

    A pass returns the seconds after which to repeat it, or None. One that raises is repeated after a delay
    that doubles up to `patience`. Passes that nothing has triggered take only a few of the slots.
    """

    def __init__(
        self, reconcile: Callable[[str, str], Awaitable[float | None]], ledger: Ledger, patience: float = 30
    ) -> None:
        self._reconcile, self._ledger, self._patience = reconcile, ledger, patience
        self._slots, self._routine_slots = asyncio.Semaphore(_AT_ONCE), asyncio.Semaphore(_ROUTINE_AT_ONCE)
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

    async def _pass(self, namespace: str, name: str) -> float | None:
        with self._ledger.seconds.time():
            return await self._reconcile(namespace, name)

    async def _tend(self, namespace: str, name: str, changed: asyncio.Event) -> None:
        failures = 0
        while True:
            try:
                async with nullcontext() if changed.is_set() else self._routine_slots, self._slots:
                    changed.clear()
                    again = await self._pass(namespace, name)
                    if again == 0:  # the second half of a start need not queue again
                        again = await self._pass(namespace, name)
                failures = 0
            except Exception as error:
                again, failures = self._patience * 2.0 ** min(failures - 6, 0), failures + 1
                if not isinstance(error, ApiError) or error.status != HTTPStatus.CONFLICT:  # a lost race
                    self._ledger.errors.inc()
                    _log.warning(
                        "%s/%s: %r", namespace, name, error, exc_info=not isinstance(error, ApiError)
                    )
            if again is None and not changed.is_set():
                del self._tended[namespace, name]
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), again)
