"""A heartbeat between rank 0 and each other rank, by which a frozen or unreachable rank is noticed.

It runs in threads of its own, so it says that a process is alive and reachable, not that it makes progress.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from mpi4py import MPI

_FAREWELL = -1
_SECONDS_TO_PART = 0.002


class Pulse:
    """Every rank makes one, and closes it unless it aborts.

    `on_loss` is called, from another thread, with the ranks that were silent for `limit` seconds. A beat
    carries the number that `news` returns; one above zero is passed to `on_news` where it arrives.
    """

    def __init__(
        self,
        limit: float,
        on_loss: Callable[[list[int]], None],
        news: Callable[[], int],
        on_news: Callable[[int], None],
    ) -> None:
        self._limit, self._on_loss, self._news, self._on_news = limit, on_loss, news, on_news
        self._period = min(1.0, limit / 10)
        self._world = MPI.COMM_WORLD.Dup()
        self._peers = [0] if self._world.rank else list(range(1, self._world.size))
        self._sends = dict.fromkeys(self._peers, MPI.Request())
        self._clock = 0.0
        self._heard = dict.fromkeys(self._peers, self._clock)
        """When each peer that has not said farewell was last heard."""
        self._closing = threading.Event()
        self._talker = threading.Thread(target=self._talk, daemon=True)
        self._talker.start()
        threading.Thread(target=self._judge, daemon=True).start()

    def close(self) -> None:
        """Wait until the ranks that this one watches have come this far."""
        self._closing.set()
        while self._heard:
            time.sleep(_SECONDS_TO_PART)

    def end_mpi(self) -> None:
        """Call this after `close`. It waits for every rank, and nothing watches them any longer."""
        self._talker.join()
        MPI.Finalize()

    def _judge(self) -> None:
        """Make no MPI call, since one may block. Time in which this process did not run does not count."""
        while self._heard:
            time.sleep(self._period)
            self._clock += self._period
            if lost := [peer for peer, at in self._heard.copy().items() if self._clock - at > self._limit]:
                self._on_loss(lost)
                return

    def _talk(self) -> None:
        """Rank 0 says farewell last, so that it is watched for as long as it works."""
        due, told = 0.0, 0
        while not self._closing.is_set() or (self._world.rank == 0 and self._heard):
            self._listen()
            if (news := self._news()) != told or time.monotonic() >= due:
                due, told = time.monotonic() + self._period, news
                self._beat(news)
            if self._closing.wait(self._period / 4):
                time.sleep(_SECONDS_TO_PART)
        for peer in self._peers:
            self._sends[peer].Wait()
            self._world.Send(np.array([_FAREWELL], np.int64), peer)
        while self._heard:
            time.sleep(_SECONDS_TO_PART)
            self._listen()

    def _beat(self, news: int) -> None:
        message = np.array([news], np.int64)
        for peer in self._peers:
            with suppress(MPI.Exception):  # a broken connection shows as silence
                if self._sends[peer].Test():
                    self._sends[peer] = self._world.Isend(message, peer)

    def _listen(self) -> None:
        message, status = np.empty(1, np.int64), MPI.Status()
        with suppress(MPI.Exception):
            while self._world.Iprobe(status=status):
                self._world.Recv(message, status.source)
                self._heard[status.source] = self._clock
                if message[0] == _FAREWELL:
                    del self._heard[status.source]
                elif message[0]:
                    self._on_news(int(message[0]))
