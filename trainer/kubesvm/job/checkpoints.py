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
from kubesvm.job.problem import Outline
from kubesvm.job.report import counted
from kubesvm.learners.xi_alpha import FIRST_KEY
from kubesvm.solver.ledger import Ledger
from kubesvm.telemetry.display import Display

SGD_PLACE, SGD_WEIGHTS = "sgd/0", "sgd/1"
"""The ledger's entries for sgd. The first starts with the number of rounds."""

_KEPT = 2
_CHOICE = "best/0"
_OF_VERSION_1 = {"algorithm", "projection", "tolerance", "working_set", "entering", "shrinking", "seed"}
_MAY_DIFFER = {"threads", "cache_mb", "shares", "max_rounds", "time_limit", "checkpoint_seconds"}


def identity(plan: Plan, problem: Outline) -> dict[str, JsonValue]:
    """Return what a job must share with a checkpoint, under the names that the user knows.

    What was not among them in version 1 of the file is left out while it has its default.
    """
    return {
        "data": problem.fingerprint,
        "scale": plan.data.scale,
        "type": plan.model.type,
        "c": plan.model.c,
        "weights": [[label, weight] for label, weight in sorted(problem.class_weights.items())],
        **plan.model.model_dump(exclude={"kernel", "class_weights"}, exclude_defaults=True),
        "kernel": asdict(problem.kernel.plain()),
        **({"tune": plan.tune.stated()} if plan.tune else {}),
        **plan.solver.model_dump(by_alias=True, include=_OF_VERSION_1),
        **plan.solver.model_dump(by_alias=True, exclude=_MAY_DIFFER, exclude_defaults=True),
    }


def extent(ledger: Ledger) -> str:
    """Say how far a checkpoint had got."""
    if SGD_PLACE in ledger.done:
        return f"round {int(ledger.done[SGD_PLACE][0]):,}"
    if list(ledger.begun) == ["fit/0"] and not ledger.done:
        return f"round {ledger.begun['fit/0'].rounds:,}"
    return counted(_finished(ledger), "finished problem")


def resumed_fields(ledger: Ledger) -> dict[str, int]:
    """Return what the report says of the ledger that a run started from."""
    if not ledger:
        return {}
    if SGD_PLACE in ledger.done:
        return {"resumed_at_round": int(ledger.done[SGD_PLACE][0])}
    rounds = sum(snapshot.rounds for snapshot in ledger.begun.values())
    return {"resumed_at_round": rounds} | ({"resumed_problems": _finished(ledger)} if ledger.done else {})


def note_choice(ledger: Ledger, cell: int) -> None:
    """Forget the training of another cell. A search that a limit cut short is redone, and may choose anew."""
    if _CHOICE in ledger.done and ledger.done[_CHOICE].tolist() != [cell]:
        for entries in ledger.done, ledger.begun:
            for name in [name for name in entries if name.startswith("fit")]:
                del entries[name]
    ledger.done[_CHOICE] = np.array([float(cell)])


def _finished(ledger: Ledger) -> int:
    return sum(name != _CHOICE and int(name.rpartition("/")[2]) < FIRST_KEY for name in ledger.done)


class Checkpoints:
    """One job's checkpoints, on so many `rows`. Those of other jobs are left alone."""

    def __init__(self, folder: Folder, identity: dict[str, JsonValue], rows: int, display: Display) -> None:
        self._folder, self._identity, self._rows, self._display = folder, identity, rows, display
        self._own: list[str] = []
        """From the newest to the oldest."""
        self._damaged: list[str] = []
        self.extent: str | None = None
        """That of the newest."""

    def recover(self) -> Ledger | None:
        """Return the newest ledger that is this job's, and report every file that is not usable."""
        newest = None
        try:
            self._folder.tidy()
            for name in checkpoint_files(self._folder):
                if ledger := self._read(name):
                    self._own.append(name)
                    newest = newest or ledger
        except OSError as error:  # a folder that can never be listed is reported when it is written
            if may_pass(error):  # starting afresh would throw the work away
                raise Failure(f"cannot read the checkpoints in {self._folder}: {cause(error)}") from error
        if newest:
            self.extent = extent(newest)
            self._display.note(f"Resuming at {self.extent} from {self._folder / self._own[0]}")
        return newest

    def save(self, ledger: Ledger) -> None:
        """Training is worth more than its checkpoint, so a failure is only a warning."""
        try:
            name = next_file(self._folder)
            with self._folder.writing(name) as stream:
                write_checkpoint(Checkpoint(self._identity, ledger), stream)
        except OSError as error:
            self._display.warn(f"cannot write a checkpoint in {self._folder}: {cause(error)}")
            return
        self.extent = extent(ledger)
        self._own.insert(0, name)
        remove(self._folder, *self._own[_KEPT:], *self._damaged)
        self._own, self._damaged = self._own[:_KEPT], []

    def _read(self, name: str) -> Ledger | None:
        try:
            checkpoint = read_checkpoint(self._folder.read(name))
            theirs, ours = checkpoint.identity, self._identity
            if differences := [key for key in ours | theirs if theirs.get(key) != ours.get(key)]:
                fault = f"it is from other data or settings ({', '.join(differences)})"
            elif all(
                len(np.unique(x.rows)) == len(x.sums) <= self._rows for x in checkpoint.ledger.begun.values()
            ):
                return checkpoint.ledger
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
