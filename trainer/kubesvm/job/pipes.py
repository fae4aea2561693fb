"""Inputs that can be read only once, by one process."""

import json
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import reduce
from pathlib import Path

from kubesvm.data.scratch import copying, scratch_folder
from kubesvm.data.storage import open_stored, reading
from kubesvm.data.uri import STANDARD_INPUT, redacted
from kubesvm.errors import InputError
from kubesvm.job.plan import Plan

_STANDARD_INPUTS = {STANDARD_INPUT, "/dev/stdin"}
_CHUNK = 2**20


def check_pipes(plan: Plan, ranks: int) -> None:
    inputs = [x for x in (plan.data.train, plan.data.test) if x in _STANDARD_INPUTS]
    if len(inputs) > 1:
        raise InputError("standard input cannot be both the training and the test data; use a file for one")
    if inputs and ranks > 1:
        advice = "start them with --ranks" if plan.solver.algorithm == "sgd" else "use a file"
        raise InputError(f"the ranks of mpiexec cannot share standard input; {advice}")


@contextmanager
def shareable(plan: Plan) -> Iterator[tuple[Plan, Callable[[str], str]]]:
    """Give a plan that ranks on this machine can share: for sgd, its piped data is copied to files.

    Give too what puts the pipes' names back in a line of JSON that names those.
    """
    check_pipes(plan, 1)
    inputs = {key: x for key in ("train", "test") if (x := getattr(plan.data, key)) and _is_pipe(x)}
    unshared = [] if plan.solver.algorithm == "sgd" else [*inputs.values()]
    for location in [*unshared, *filter(_is_pipe, plan.results.values())]:
        raise InputError(f"{redacted(location)} is a stream, which several ranks cannot share; use a file")
    with ExitStack() as stack:
        copies = {key: stack.enter_context(_copy_of(location)) for key, location in inputs.items()}
        names = [[json.dumps(x)[1:-1] for x in (copies[key], redacted(inputs[key]))] for key in inputs]
        yield (
            replace(plan, data=plan.data.model_copy(update=copies)),
            lambda line: reduce(lambda text, pair: text.replace(pair[0], pair[1]), names, line),
        )


def _is_pipe(location: str) -> bool:
    return (
        location == STANDARD_INPUT
        or location.startswith(("/dev/std", "/dev/fd/"))
        or Path(location).is_fifo()
    )


@contextmanager
def _copy_of(location: str) -> Iterator[str]:
    """It keeps the name, which may show the format."""
    name = redacted(location)
    with ExitStack() as stack:
        with copying(name):
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="kubesvm-", dir=scratch_folder()))
            with (path := Path(folder, Path(name).name)).open("wb") as copy:
                copy.writelines(_chunks(location))
        yield str(path)


def _chunks(location: str) -> Iterator[bytes]:
    with reading(location), open_stored(location) as stream:
        while chunk := stream.read(_CHUNK):
            yield chunk
