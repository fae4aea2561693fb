"""How a run fails: with one message and one exit status, on however many ranks."""

import math
import os
import traceback
from collections.abc import Sequence
from contextlib import suppress

from kubesvm.errors import InputError

BAD_INPUT, OTHER = 2, 1
"""Exit statuses. The operator does not retry the first."""

LOST, DIED = "lost contact with rank", "ended unexpectedly"
"""The words by which a launcher or a pod's supervisor recognises these two causes."""

SILENCE_SECONDS = 30.0
_SILENCE_VARIABLE = "KUBESVM_SILENCE_SECONDS"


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


def silence_limit() -> float:
    """Return for how many seconds a rank may be silent before it counts as lost."""
    text = os.environ.get(_SILENCE_VARIABLE, "").strip() or SILENCE_SECONDS
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise InputError(
        f"the environment variable {_SILENCE_VARIABLE} is {text!r}; it must be a positive number"
    )


def lost_contact(ranks: Sequence[int], seconds: float) -> Failure:
    others = f" and {len(ranks) - 1} more" if len(ranks) > 1 else ""
    return Failure(f"{LOST} {ranks[0]}{others}: frozen or cut off for {seconds:g} s")
