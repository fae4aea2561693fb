"""What a stop signal does: it ends the run at once, or is kept as a wish while a checkpoint can follow."""

import signal
import time
from collections.abc import Callable
from types import FrameType
from typing import NoReturn

from kubesvm.job.failure import Stopped

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
STOP_SECONDS = 20
"""How long a wish to stop may wait for its checkpoint."""

_ECHO_SECONDS = 0.05  # `timeout` signals a process and then its group, which is one Ctrl-C


def stopped_by(number: int) -> str:
    return f"stopped by {signal.Signals(number).name}"


class Wish:
    """Whether this process has been asked to stop. Signals belong to a process, so there is one, `WISH`."""

    def __init__(self) -> None:
        self.signal = 0
        """The first stop signal that this rank, or any other, has received."""
        self._on_signal: Callable[[int], None] | None = None
        self._patience = 0.0
        self._insistent = False
        self._echoes_until: float | None = None

    def defer(self, on_signal: Callable[[int], None], patience: float, *, insistent: bool) -> None:
        """From now on a signal calls `on_signal`, and raises only after `patience` seconds.

        If `insistent`, a further SIGINT raises at once. One of several ranks cannot tell that from a copy.
        """
        self._patience, self._insistent, self._on_signal = patience, insistent, on_signal

    def adopt(self, number: int) -> None:
        self.signal = self.signal or number

    def receive(self, number: int, _: FrameType | None) -> None:
        if self._on_signal is None:
            _stop(stopped_by(number))
        if self._echoes_until is None:
            self._echoes_until = time.monotonic() + _ECHO_SECONDS
            self.adopt(number)
            signal.signal(signal.SIGALRM, self._give_up)
            signal.setitimer(signal.ITIMER_REAL, self._patience)
            self._on_signal(number)
        elif self._insistent and number == signal.SIGINT and time.monotonic() > self._echoes_until:
            _stop(f"{stopped_by(number)}, without waiting for a checkpoint")

    def _give_up(self, *_: object) -> NoReturn:
        _stop(f"{stopped_by(self.signal)}; no checkpoint could be made within {self._patience:g} s")


WISH = Wish()


def _stop(message: str) -> NoReturn:
    ignore_signals()
    raise Stopped(message)


def raise_on_signals() -> None:
    """Raise `Stopped` in the main thread at a stop signal, and let nothing disturb the clean-up."""
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, WISH.receive)


def ignore_signals() -> None:
    for number in (*STOP_SIGNALS, signal.SIGALRM):
        signal.signal(number, signal.SIG_IGN)
