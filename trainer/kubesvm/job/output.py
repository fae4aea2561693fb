"""Where a run's results go. Only rank 0 writes."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from kubesvm.data.faults import Unavailable, cause
from kubesvm.data.folder import Folder
from kubesvm.data.storage import check_writable, reading, write_atomically, writing_to
from kubesvm.errors import InputError
from kubesvm.job.access import StorageSpec
from kubesvm.job.attempt import this_attempt
from kubesvm.job.checkpoint_folder import clear
from kubesvm.job.failure import Failure, silence_limit
from kubesvm.job.lease import Lease
from kubesvm.job.plan import MODEL, REPORT, Plan, endpoints_of, output_folder
from kubesvm.telemetry.display import Display

PREVIOUS = "previous"
_PATIENCE = 120.0
"""For how many seconds each step of publishing waits for a store that is unavailable."""


@contextmanager
def reserve_output(plan: Plan, display: Display) -> Iterator[Plan]:
    """Fail now if the results could not be written later, and keep other jobs out of a job's folder.

    Give the plan with its lease.
    """
    if (folder := plan.output) is None:
        check_writable(plan.model_path)
        yield plan
        return
    with reserve_folder(folder, display) as lease:
        yield replace(plan, lease=lease)


@contextmanager
def reserve_folder(folder: Folder, display: Display) -> Iterator[Lease]:
    with ExitStack() as stack:
        with writing_to(folder):
            folder.prepare(REPORT, MODEL)
            lease = stack.enter_context(Lease(folder, this_attempt(), silence_limit(), display))
            if MODEL in folder.names(MODEL):
                (folder / PREVIOUS).prepare(MODEL)
        yield lease


def publish(plan: Plan, model: bytes, report: bytes) -> None:
    try:
        if plan.lease:
            publish_pair(plan.lease, model, report)
        else:
            with write_atomically(plan.model_path) as model_file:
                model_file.write(model)
    except OSError as error:
        raise Failure(f"cannot write {plan.results[0]}: {cause(error)}") from error


def publish_pair(lease: Lease, model: bytes, report: bytes) -> None:
    """Wherever this is cut off, a report never sits beside another's model."""
    folder = lease.guarded(_PATIENCE)
    _keep_previous(folder)
    with folder.writing(REPORT) as report_file, folder.writing(MODEL) as model_file:
        for file, content in (model_file, model), (report_file, report):
            file.write(content)
            file.flush()
        folder.remove(REPORT)


def _keep_previous(folder: Folder) -> None:
    if (model := folder.read_if_any(MODEL)) is None:
        return
    previous, report = folder / PREVIOUS, folder.read_if_any(REPORT)
    if report is None and previous.read_if_any(MODEL) == model:
        return  # a run kept this pair, and was then cut off
    previous.remove(REPORT)
    for name, content in (MODEL, model), (REPORT, report):
        if content is not None:
            with previous.writing(name) as copy:
                copy.write(content)


def clean_up(plan: Plan) -> None:
    """Remove what a published run no longer needs. What stays only takes room."""
    with suppress(OSError, Failure):
        if folder := plan.checkpoint_folder:
            clear(folder)
        if plan.lease:
            plan.lease.forget_attempts()


def read_published(location: str, storage: StorageSpec) -> dict[str, bytes]:
    """Return the model and the report in an output folder, by their names."""
    folder = output_folder(location, endpoints_of(storage))

    def read(name: str) -> bytes:
        try:
            with reading(str(folder / name)):
                return folder.read(name)
        except Unavailable as error:
            raise InputError(str(error)) from None

    report, model = read(REPORT), read(MODEL)
    if read(REPORT) != report:
        raise InputError(f"a job published to {folder} while it was read; try again")
    return {MODEL: model, REPORT: report}
