"""The folder that holds a job's checkpoints. Only rank 0 touches it, and only files with these names."""

import re
from contextlib import suppress

from kubesvm.data.folder import Folder

_NAME = re.compile(r"[0-9]+\.ckpt")


def _number(name: str) -> int:
    return int(name.removesuffix(".ckpt"))


def checkpoint_files(folder: Folder) -> list[str]:
    """Return their names, from the newest to the oldest."""
    return sorted(filter(_NAME.fullmatch, folder.names()), key=_number, reverse=True)


def next_file(folder: Folder) -> str:
    return f"{max(map(_number, checkpoint_files(folder)), default=0) + 1:06d}.ckpt"


def remove(folder: Folder, *names: str) -> None:
    """A file that cannot be removed only takes room."""
    for name in names:
        with suppress(OSError):
            folder.remove(name)


def clear(folder: Folder) -> None:
    """Remove every checkpoint, and the folder if nothing else is in it."""
    remove(folder, *checkpoint_files(folder))
    folder.tidy()
