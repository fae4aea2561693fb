"""One run's sole right to write in an output folder, kept as small files in that folder.

    .kubesvm-TOKEN[.UID.N].claim    A run holds the folder. It is written once, and never again.
    .kubesvm-TOKEN[.UID.N].pulse    That run is alive: it keeps changing this file.
    .kubesvm-0.UID.N.attempt        A cluster job's attempt has started, so its earlier ones are over.

A run writes its claim and then lists the folder, so of two that start together at least one sees the other.
Removing a claim ends its lease for good, however long its run was frozen. No two runs write the same file,
so this needs neither locks nor conditional writes, and each run reads only its own clock.
"""

import random
import re
import secrets
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import count
from typing import NamedTuple

from kubesvm.data.folder import Folder
from kubesvm.job.attempt import UID, Attempt
from kubesvm.job.failure import Failure
from kubesvm.telemetry.display import Display

_PREFIX = ".kubesvm-"
_NAME = re.compile(rf"{re.escape(_PREFIX)}([0-9a-f]+)(?:\.({UID})\.([0-9]+))?\.(claim|pulse|attempt)")
_BEATS = 10
"""In the time for which a run may be silent."""
_SECONDS_TO_RELEASE = 10.0


class _File(NamedTuple):
    token: str
    attempt: Attempt | None
    kind: str

    @property
    def name(self) -> str:
        return _PREFIX + ".".join(map(str, (self.token, *(self.attempt or ()), self.kind)))

    @property
    def pulse(self) -> "_File":
        return self._replace(kind="pulse")


def _files(folder: Folder) -> set[_File]:
    matches = filter(None, map(_NAME.fullmatch, folder.names(_PREFIX)))
    return {_File(m[1], Attempt(m[2], int(m[3])) if m[2] else None, m[4]) for m in matches}


class Lease:
    """A context in which this run holds `folder`. A run that is silent for `lapse` seconds counts as dead."""

    def __init__(self, folder: Folder, attempt: Attempt | None, lapse: float, display: Display) -> None:
        self._folder, self._attempt, self._lapse, self._display = folder, attempt, lapse, display
        self._record = _File("0", attempt, "attempt") if attempt else None
        self._claim: _File | None = None
        self._holding = ExitStack()
        self._found: set[_File] = set()
        """What the folder held when the lease began."""
        self._ended = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        self.lost = False
        """Whether the lease is known to be over. It may be over before that is known."""

    def __enter__(self) -> "Lease":
        try:
            self._acquire()
        except BaseException:
            self._release()
            raise
        self._heart.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._heart.join(_SECONDS_TO_RELEASE)  # a claim that an outage leaves behind will lapse

    def guarded(self, patience: float = 0) -> Folder:
        """Return the folder, in which every change raises a Failure once the lease is over."""
        folder = replace(self._folder, patience=patience)
        return replace(folder, guard=partial(self._check, folder))

    def forget_attempts(self) -> None:
        """Once the job has published, its record stays only if an earlier attempt might yet start."""
        spent = {file for file in self._found if file.kind == "attempt"}
        if self._attempt and self._record:
            earlier = {file.attempt for file in spent if self._attempt.supersedes(file.attempt)}
            if len(earlier) < self._attempt.number - 1:
                spent.discard(self._record)
        for file in spent:
            self._folder.remove(file.name)

    def _acquire(self) -> None:
        if self._record:
            self._folder.jot(self._record.name, b"")
        while True:
            self._outlast_rivals()
            self._claim = _File(secrets.token_hex(8), self._attempt, "claim")
            self._holding.enter_context(self._folder.holding(self._claim.name))
            self._found = self._look(self._folder)
            if {file for file in self._found if file.kind == "claim"} == {self._claim}:
                break
            self._release()
            time.sleep(random.random() * self._lapse / _BEATS)
        for file in self._found:
            if file.kind == "pulse":
                self._folder.remove(file.name)

    def _outlast_rivals(self) -> None:
        """Return when no other run has a claim. On a cluster, a live one may be a deleted job's last pod."""
        started, waiting = time.monotonic(), False
        pulses: dict[_File, tuple[bytes | None, float]] = {}
        """Each rival's last pulse, and when that was first seen."""
        while rivals := [file for file in self._look(self._folder) if file.kind == "claim"]:
            rival, now = min(rivals, key=lambda file: file.name), time.monotonic()
            if self._attempt and self._attempt.supersedes(rival.attempt):
                alive: bool | None = False
            elif (alive := self._folder.is_held(rival.name)) is None:
                pulse = self._folder.read_if_any(rival.pulse.name)
                last, since = pulses.setdefault(rival, (pulse, time.monotonic()))
                if pulse not in (last, None):  # a pulse that has gone is of a run that is leaving
                    alive, pulses[rival] = True, (pulse, time.monotonic())
                elif now - since > self._lapse:
                    alive = False
            if alive is False:
                self._evict(rival)
                continue
            if alive and (not self._attempt or now - started > self._lapse):
                raise Failure(
                    f"another job is writing to {self._folder}; wait for it, or choose another output"
                )
            if not waiting:
                waiting = True
                self._display.note(
                    f"Another job has claimed {self._folder}. Waiting about {self._lapse:g} s "
                    "to see whether it has ended."
                )
            time.sleep(self._lapse / _BEATS / 3)

    def _evict(self, rival: _File) -> None:
        try:
            self._folder.remove(rival.name)
        except PermissionError:
            raise OSError(f"another user's job has ended and left {rival.name}; have it deleted") from None

    def _look(self, folder: Folder) -> set[_File]:
        """Return the lease's files, unless they show that this attempt was given up."""
        files = _files(folder)
        if self._record and (
            self._record not in files
            or any(file.attempt and file.attempt.supersedes(self._attempt) for file in files)
        ):
            raise Failure(f"a later attempt of this job, or another job, has taken over {self._folder}")
        return files

    def _check(self, folder: Folder) -> None:
        if self._claim not in self._look(folder):
            raise Failure(f"another job has taken over {self._folder}, or the folder was emptied")

    def _beat(self) -> None:
        assert self._claim
        for beat in count():
            if self._ended.wait(self._lapse / _BEATS):
                break
            try:
                self._check(self._folder)
                self._folder.jot(self._claim.pulse.name, b"%d\n" % beat)
            except Failure:
                self.lost = True
                break
            except OSError:
                continue  # training goes on through an outage, and every write checks for itself
        self._release()

    def _release(self) -> None:
        self._holding.close()  # first, since NFS keeps a name for a file that is removed while open
        if self._claim:
            with suppress(OSError):
                self._folder.remove(self._claim.name)
                self._folder.remove(self._claim.pulse.name)
