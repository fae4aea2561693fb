"""The folder that holds a job's checkpoints. Only rank 0 touches it, and only files with these names."""

import os
import re
from contextlib import suppress
from pathlib import Path

_NAME = re.compile(r"[0-9]+\.ckpt")
_DRAFTS = ".kubesvm-*.tmp"  # as `write_atomically` names them


def checkpoint_files(folder: Path) -> list[Path]:
    """Return them from the newest to the oldest."""
    found = [path for path in folder.glob("*.ckpt") if _NAME.fullmatch(path.name)]
    return sorted(found, key=lambda path: int(path.stem), reverse=True)


def next_file(folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    newest = max((int(path.stem) for path in checkpoint_files(folder)), default=0)
    return folder / f"{newest + 1:06d}.ckpt"


def sync(folder: Path) -> None:
    """Put the folder's names on disk, where its file system can."""
    descriptor = os.open(folder, os.O_RDONLY)
    with suppress(OSError):
        os.fsync(descriptor)
    os.close(descriptor)


def remove(*paths: Path) -> None:
    """A file that cannot be removed only takes room."""
    for path in paths:
        with suppress(OSError):
            path.unlink()


def remove_drafts(folder: Path) -> None:
    remove(*folder.glob(_DRAFTS))


def clear(folder: Path) -> None:
    """Remove every checkpoint, and the folder if nothing else is in it."""
    with suppress(OSError):
        remove(*checkpoint_files(folder))
        remove_drafts(folder)
        folder.rmdir()
