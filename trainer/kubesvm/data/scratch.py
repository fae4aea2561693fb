"""The folder for temporary copies of data."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kubesvm.data.faults import cause
from kubesvm.errors import InputError

_ON_DISK = Path("/var/tmp")


def scratch_folder() -> Path:
    """Return `TMPDIR`, or else the system's folder, unless that is kept in memory and another is not."""
    usual = Path(tempfile.gettempdir())
    better = "TMPDIR" not in os.environ and os.access(_ON_DISK, os.W_OK) and not is_memory(_ON_DISK)
    return _ON_DISK if better and is_memory(usual) else usual


def is_memory(folder: Path) -> bool:
    with suppress(OSError):
        kinds = dict(line.split()[1:3] for line in Path("/proc/mounts").read_text("latin-1").splitlines())
        places = map(str, (folder.resolve(), *folder.resolve().parents))
        return next((kinds[place] for place in places if place in kinds), "") in ("tmpfs", "ramfs")
    return False


@contextmanager
def copying(name: str) -> Iterator[None]:
    """Say what to do if the scratch folder cannot take the data called `name`."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot keep a copy of {name} in {scratch_folder()}: {cause(error)}; "
            "set TMPDIR to a folder with more room"
        ) from error
