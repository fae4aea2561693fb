"""Options that several commands have."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from kubesvm.data.storage import DECOMPRESSORS, suffix
from kubesvm.data.uri import local_path, redacted, scheme
from kubesvm.errors import InputError
from kubesvm.model.device import DeviceName

Quiet = Annotated[bool, typer.Option("-q", "--quiet", help="Print only warnings and errors.")]
Ranks = Annotated[
    int | None, typer.Option("--ranks", metavar="N", help="MPI ranks to start on this machine.")
]
Threads = Annotated[
    int | None,
    typer.Option("--threads", metavar="N", help="Threads in each rank. [default: its share of the cores]"),
]
_DEVICE_HELP = (
    "Where to compute: cuda is a GPU or an error, and auto is a GPU for large work if there is one."
)
Device = Annotated[DeviceName, typer.Option("--device", help=_DEVICE_HELP)]
PoolDevice = Annotated[
    DeviceName | None, typer.Option("--device", help=f"{_DEVICE_HELP} [default: each pool's]")
]
Volumes = Annotated[
    list[str] | None,
    typer.Option(
        "--volume",
        metavar="CLAIM=DIR",
        help="The folder that stands for pvc://CLAIM. Give one for each claim.",
    ),
]


def output_file(name: str, *inputs: str) -> Path:
    """Return the path to write, unless it is remote or is one of the command's `inputs`."""
    if scheme(name):
        raise InputError(f"cannot write {redacted(name)}: the output should be a local file")
    if name.endswith("/"):
        raise InputError(f"cannot write {name}: the output should be a file, not a folder")
    if suffix(name) in DECOMPRESSORS:
        raise InputError(f"cannot write {name}: output is not compressed, so leave out {suffix(name)}")
    path = local_path(name)
    for location in inputs:
        with suppress(OSError):
            if path.is_file() and path.samefile(local_path(location)):
                raise InputError(f"{name} is also an input, and would be overwritten; choose another name")
    return path


def volume_folder(option: str) -> tuple[str, Path]:
    claim, _, folder = option.partition("=")
    if not claim or not folder:
        raise InputError(f"--volume: should be CLAIM=DIR, not {option!r}")
    path = local_path(folder)
    if not path.is_dir():
        raise InputError(f"--volume {claim}: {folder} is not a folder")
    return claim, path
