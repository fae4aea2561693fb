"""The files that a location names: itself, those in a folder, or those that match a pattern."""

import glob
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from kubesvm.data.storage import reading
from kubesvm.data.stores import find_object, is_object
from kubesvm.data.uri import local_path, redacted, scheme
from kubesvm.errors import InputError

_WILD = re.compile(r"[*?[]")
_NOT_DATA = re.compile(r"[._].*|.*(\.crc|_\$folder\$)|")


def find_parts(location: str) -> list[str]:
    """Return them in natural order. A file that is absent is returned too, and fails when it is read."""
    with reading(location):
        if is_object(location):
            bucket, path = find_object(location)
            found = bucket.request(lambda files: _objects(files, path))
            parts = found and [f"{scheme(location)}://{name}" for name in found]
        else:
            parts = None if scheme(location) else _files(local_path(location))
    if parts is None:
        return [location]
    if not parts:
        raise InputError(f"cannot read {redacted(location)}: no data file is found there")
    return sorted(parts, key=_natural)


def _natural(name: str) -> tuple[list[int | str], str]:
    return [int(piece) if at % 2 else piece for at, piece in enumerate(re.split("([0-9]+)", name))], name


def _files(path: Path) -> list[str] | None:
    if path.is_dir():
        entries = [entry for entry in path.iterdir() if not _NOT_DATA.fullmatch(entry.name)]
        _refuse_folders(str(path), [entry.name for entry in entries if entry.is_dir()])
        return list(map(str, entries))
    if path.exists() or not _WILD.search(str(path)):
        return None
    root, pattern = _split(str(path))
    matches = glob.glob(pattern, root_dir=root or None, recursive=True)  # noqa: PTH207 (Path's omits files at **)
    return [root + name for name in matches if _is_data(name) and not Path(root + name).is_dir()]


def _objects(files: Any, path: str) -> list[str] | None:
    try:
        if files.info(path)["type"] != "directory":
            return None
    except FileNotFoundError:
        if not _WILD.search(path):
            return None
        root, pattern = _split(path)
        names = _listing(files, root)
        return [root + name for name in names if _matches(name.split("/"), pattern.split("/"))]
    names = _listing(files, f"{path}/")
    _refuse_folders(path, [name.partition("/")[0] for name in names if "/" in name])
    return [f"{path}/{name}" for name in names]


def _listing(files: Any, root: str) -> list[str]:
    names = (path.removeprefix(root) for path in files.find(root.rstrip("/")) if path.startswith(root))
    return list(filter(_is_data, names))


def _split(path: str) -> tuple[str, str]:
    """Return the folders that come before any wildcard, with their last slash, and the rest."""
    cut = _WILD.split(path)[0].rfind("/") + 1
    return path[:cut], path[cut:]


def _is_data(name: str) -> bool:
    return not any(map(_NOT_DATA.fullmatch, name.split("/")))


def _matches(names: list[str], patterns: list[str]) -> bool:
    if not names or not patterns:
        return not names and not patterns
    if patterns[0] == "**":
        return any(_matches(names[skip:], patterns[1:]) for skip in range(len(names) + 1))
    return fnmatchcase(names[0], patterns[0]) and _matches(names[1:], patterns[1:])


def _refuse_folders(path: str, folders: list[str]) -> None:
    """Their names may be data, as in `label=1`, which reading the files alone would lose."""
    if folders:
        raise InputError(
            f"{path} holds the folder {min(folders)}; name the files with a pattern, such as */*.parquet"
        )
