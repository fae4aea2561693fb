"""Which of a cluster job's attempts this run is."""

import os
import re
from typing import NamedTuple

from kubesvm.errors import InputError

_VARIABLE = "KUBESVM_ATTEMPT"
UID = r"[-\w]{1,64}"


class Attempt(NamedTuple):
    uid: str
    number: int
    """It is 1 at first, and rises by one at each restart."""

    def supersedes(self, other: "Attempt | None") -> bool:
        return other is not None and other.uid == self.uid and other.number < self.number


def this_attempt() -> Attempt | None:
    if not (text := os.environ.get(_VARIABLE)):
        return None
    if not (match := re.fullmatch(rf"({UID})/(\d{{1,10}})", text, re.ASCII)):
        raise InputError(f"the environment variable {_VARIABLE} is {text!r}; it must be UID/NUMBER")
    return Attempt(match[1], int(match[2]))
