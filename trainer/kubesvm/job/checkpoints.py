"""Which checkpoint a job may resume from, and which it keeps."""

from dataclasses import asdict

import numpy as np
from pydantic import JsonValue

from kubesvm.data.faults import cause, may_pass
from kubesvm.data.folder import Folder
from kubesvm.job.checkpoint_file import Checkpoint, Damaged, TooNew, read_checkpoint, write_checkpoint
from kubesvm.job.checkpoint_folder import checkpoint_files, next_file, remove
from kubesvm.job.failure import Failure
from kubesvm.job.plan import Plan
from kubesvm.model.kernel import Kernel
from kubesvm.solver.checkpointing import Snapshot
from kubesvm.telemetry.display import Display

_KEPT = 2
_MAY_DIFFER = {"threads", "cache_mb", "shares", "max_rounds", "time_limit", "checkpoint_seconds"}


def identity(plan: Plan, kernel: Kernel, fingerprint: str) -> dict[str, JsonValue]:
    """Return what a job must share with a checkpoint, under the names that the user knows."""
    return {
        "data": fingerprint,
        "scale": plan.scale,
        "type": plan.model.type,
        "c": plan.model.c,
        "weights": [[label, weight] for label, weight in sorted(plan.class_weights.items())],
        "kernel": asdict(kernel),
        **plan.solver.model_dump(by_alias=True, exclude=_MAY_DIFFER),
    }


class Checkpoints:
    """One job's checkpoints, on `rows` rows with a variable each. Those of other jobs are left alone."""

    def __init__(self, folder: Folder, identity: dict[str, JsonValue], rows: int, display: Display) -> None:
        self._folder, self._identity, self._rows, self._display = folder, identity, rows, display
        self._own: list[str] = []
        """From the newest to the oldest."""
        self._damaged: list[str] = []
        self.rounds: int | None = None
        """The round of the newest."""

    def recover(self) -> Snapshot | None:
        """Return the newest snapshot that is this job's, and report every file that is not usable."""
        newest = None
        try:
            self._folder.tidy()
            for name in checkpoint_files(self._folder):
                if snapshot := self._read(name):
                    self._own.append(name)
                    newest = newest or snapshot
        except OSError as error:  # a folder that can never be listed is reported when it is written
            if may_pass(error):  # starting afresh would throw the work away
                raise Failure(f"cannot read the checkpoints in {self._folder}: {cause(error)}") from error
        if newest:
            self.rounds = newest.rounds
            self._display.note(f"Resuming at round {newest.rounds:,} from {self._folder / self._own[0]}")
        return newest

    def save(self, snapshot: Snapshot) -> None:
        """Training is worth more than its checkpoint, so a failure is only a warning."""
        try:
            name = next_file(self._folder)
            with self._folder.writing(name) as stream:
                write_checkpoint(Checkpoint(self._identity, snapshot), stream)
        except OSError as error:
            self._display.warn(f"cannot write a checkpoint in {self._folder}: {cause(error)}")
            return
        self.rounds = snapshot.rounds
        self._own.insert(0, name)
        remove(self._folder, *self._own[_KEPT:], *self._damaged)
        self._own, self._damaged = self._own[:_KEPT], []

    def _read(self, name: str) -> Snapshot | None:
        try:
            checkpoint = read_checkpoint(self._folder.read(name))
            theirs, ours = checkpoint.identity, self._identity
            if differences := [key for key in ours | theirs if theirs.get(key) != ours.get(key)]:
                fault = f"it is from other data or settings ({', '.join(differences)})"
            elif len(checkpoint.snapshot.sums) == self._rows and np.array_equal(
                checkpoint.snapshot.rows, np.arange(self._rows)
            ):
                return checkpoint.snapshot
            else:
                raise Damaged("its rows are not the data's")
        except Damaged as error:
            self._damaged.append(name)
            fault = f"it is damaged ({error})"
        except TooNew as error:
            fault = str(error)
        except OSError as error:
            if may_pass(error):
                raise
            fault = f"it cannot be read ({cause(error)})"
        self._display.warn(f"the checkpoint {self._folder / name} is not used: {fault}")
        return None
