"""How a run fails: with one message and one exit status, on however many ranks."""

import os
import signal
import traceback
from types import FrameType
from typing import NoReturn

from kubesvm.errors import InputError

BAD_INPUT, OTHER = 2, 1
"""Exit statuses. The operator does not retry the first."""

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Failure(Exception):
    """A run's end, in words for the user."""

    def __init__(self, message: str, status: int = OTHER, *, shared: bool = False) -> None:
        super().__init__(message)
        self.status = status
        self.shared = shared
        """Whether every rank is known to be raising it, so that none is left waiting."""


class Stopped(BaseException):
    """A signal asked the run to end."""


def as_failure(error: BaseException) -> Failure:
    if os.environ.get("KUBESVM_TRACEBACK"):
        traceback.print_exception(error)
    match error:
        case Failure():
            return error
        case InputError():
            return Failure(str(error), BAD_INPUT)
        case Stopped() | OSError():
            return Failure(str(error))
        case MemoryError():
            return Failure(f"out of memory. {error}".strip())
    return Failure(f"unexpected {type(error).__name__}: {error} (KUBESVM_TRACEBACK=1 shows where)")


def raise_on_signals() -> None:
    """Raise `Stopped` in the main thread at the first stop signal, and let nothing disturb the clean-up."""

    def stop(number: int, _: FrameType | None) -> NoReturn:
        ignore_signals()
        raise Stopped(f"stopped by {signal.Signals(number).name}")

    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)


def ignore_signals() -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
