"""Where a run's results go. Only rank 0 writes."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from kubesvm.data.faults import Unavailable, cause
from kubesvm.data.folder import Folder
from kubesvm.data.storage import check_not_input, check_writable, reading, write_atomically, writing_to
from kubesvm.errors import InputError
from kubesvm.job.access import StorageSpec
from kubesvm.job.attempt import this_attempt
from kubesvm.job.checkpoint_folder import clear
from kubesvm.job.failure import Failure, silence_limit
from kubesvm.job.lease import Lease
from kubesvm.job.plan import MODEL, REPORT, SEARCH_FILES, Plan, endpoints_of, output_folder
from kubesvm.telemetry.display import Display

PREVIOUS = "previous"
_PATIENCE = 120.0
"""For how many seconds each step of publishing waits for a store that is unavailable."""


@contextmanager
def reserve_output(plan: Plan, display: Display) -> Iterator[Plan]:
    """Fail now if the results could not be written later, and keep other jobs out of a job's folder.

    Give the plan with its lease.
    """
    for name, result in plan.results.items():
        if name in SEARCH_FILES:
            check_not_input(result, filter(None, (plan.data.train, plan.data.test)))
    if (folder := plan.output) is None:
        for location in plan.results.values():
            check_writable(Path(location))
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


def publish(plan: Plan, files: Mapping[str, bytes]) -> None:
    """`files` go by their names in a job's folder."""
    try:
        if plan.lease:
            publish_files(plan.lease, files)
        else:
            _write_loose(plan.results, files)
    except OSError as error:
        raise Failure(f"cannot write {plan.results[MODEL]}: {cause(error)}") from error


def _write_loose(locations: Mapping[str, str], files: Mapping[str, bytes]) -> None:
    """The model goes first, since it is worth most."""
    for name, location in locations.items():
        if name in files:
            with write_atomically(Path(location)) as file:
                file.write(files[name])
        else:
            Path(location).unlink(missing_ok=True)  # it is of an earlier search


def publish_files(lease: Lease, files: Mapping[str, bytes]) -> None:
    """Wherever this is cut off, no file sits beside another run's model. The report appears last."""
    folder = lease.guarded(_PATIENCE)
    report = folder.read_if_any(REPORT)
    extras = _search_files(folder, report)
    _keep_previous(folder, report, extras)
    with ExitStack() as stack:
        for name in REPORT, *SEARCH_FILES, MODEL:
            if name in files:
                file = stack.enter_context(folder.writing(name))
                file.write(files[name])
                file.flush()
        for name in REPORT, *extras:
            folder.remove(name)


def _search_files(folder: Folder, report: bytes | None) -> dict[str, bytes]:
    """Files of these names are the user's own, unless a search left them, or a run that was cut off."""
    if not (b'"tune":' in report if report else MODEL in folder.names(MODEL)):
        return {}
    return {name: content for name in SEARCH_FILES if (content := folder.read_if_any(name)) is not None}


def _keep_previous(folder: Folder, report: bytes | None, extras: Mapping[str, bytes]) -> None:
    if (model := folder.read_if_any(MODEL)) is None:
        return
    previous = folder / PREVIOUS
    if report is None and previous.read_if_any(MODEL) == model:
        return  # a run kept these, and was then cut off
    for name in REPORT, *SEARCH_FILES:
        previous.remove(name)
    for name, content in {MODEL: model, **extras, REPORT: report}.items():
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
    """Return what a job has published in an output folder, by their names."""
    folder = output_folder(location, endpoints_of(storage))

    def read(name: str) -> bytes:
        try:
            with reading(str(folder / name)):
                return folder.read(name)
        except Unavailable as error:
            raise InputError(str(error)) from None

    report, model = read(REPORT), read(MODEL)
    with reading(str(folder)):
        extras = _search_files(folder, report)
    if read(REPORT) != report:
        raise InputError(f"a job published to {folder} while it was read; try again")
    return {MODEL: model, REPORT: report, **extras}
