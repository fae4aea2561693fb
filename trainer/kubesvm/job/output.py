"""Where a run's results go. Only rank 0 writes."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from kubesvm.data.storage import check_writable, write_atomically, writing_to
from kubesvm.job.failure import Failure
from kubesvm.job.plan import Plan

PREVIOUS = "previous"


@contextmanager
def reserve_output(plan: Plan) -> Iterator[None]:
    """Fail now if the results could not be written later, and keep other jobs out of a job's folder."""
    with ExitStack() as stack:
        if plan.report_path:
            folder = plan.report_path.parent
            with writing_to(folder):
                folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(_locked(folder))
                if plan.model_path.is_file():
                    (folder / PREVIOUS).mkdir(exist_ok=True)
                    check_writable(folder / PREVIOUS / plan.model_path.name)
            check_writable(plan.report_path)
        check_writable(plan.model_path)
        yield


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The kernel drops the lock when the process ends, so a dead job never blocks a rerun."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Failure(
                f"another job is writing to {folder}; wait for it, or choose another output"
            ) from None
        except OSError:
            pass  # this file system has no locks
        yield
    finally:
        os.close(descriptor)


def publish(plan: Plan, model: bytes, report: bytes) -> None:
    """Put the results in place. Wherever this is cut off, a report never sits beside another's model."""
    try:
        if plan.report_path is None:
            with write_atomically(plan.model_path) as model_file:
                model_file.write(model)
            return
        if plan.model_path.is_file():
            _keep_previous(plan.model_path, plan.report_path)
        with (
            write_atomically(plan.report_path) as report_file,
            write_atomically(plan.model_path) as model_file,
        ):
            for file, content in (model_file, model), (report_file, report):
                file.write(content)
                file.flush()
            plan.report_path.unlink(missing_ok=True)
    except OSError as error:
        raise Failure(f"cannot write {plan.model_path}: {error.strerror or error}") from error


def _keep_previous(model_path: Path, report_path: Path) -> None:
    folder = model_path.parent / PREVIOUS
    folder.mkdir(exist_ok=True)
    (folder / report_path.name).unlink(missing_ok=True)
    for path in filter(Path.is_file, (model_path, report_path)):
        with path.open("rb") as original, write_atomically(folder / path.name) as copy:
            shutil.copyfileobj(original, copy)
