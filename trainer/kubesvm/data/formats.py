"""Which format a location's files are in, and the reader of each kind of table."""

import re
from collections.abc import Callable, Generator
from functools import partial
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from kubesvm.data.schema import Format
from kubesvm.data.storage import DECOMPRESSORS, open_bytes, suffix
from kubesvm.data.uri import local_path, redacted, scheme
from kubesvm.errors import InputError

if TYPE_CHECKING:
    from kubesvm.data.frame import Frame

_BY_SUFFIX: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".npy": "numpy",
    ".npz": "numpy",
}
_LIBSVM = re.compile(
    rb"(\xef\xbb\xbf)?(\s|#[^\r\n]*+|[-+.\deE]++[ \t]*+[\r\n])*+([-+.\deE]++[ \t]+)?(qid:\d+[ \t]+)?"
    rb"\d+:[-+.\deE]+(\s*+\Z|[ \t]*+[\r\n#]|[ \t]+\d+:)"
)


def format_of(parts: list[str], given: Format) -> Format:
    if given != "auto":
        return given
    found = {_by_suffix(part): part for part in reversed(parts)}
    if len(found) > 1:
        one, other, *_ = map(redacted, found.values())
        raise InputError(
            f"{one} and {other} differ in format; use a pattern such as *.csv, or set the format"
        )
    [kind] = found
    if kind in ("csv", "tsv") and not scheme(parts[0]) and local_path(parts[0]).is_file():
        with open_bytes(parts[0]) as stream:  # only a file on disk costs nothing to open twice
            return "libsvm" if is_libsvm(stream.read(2**14)) else kind
    return kind


def _by_suffix(location: str) -> Format:
    name = PurePosixPath(redacted(location))
    return _BY_SUFFIX.get(suffix(name.stem if suffix(location) in DECOMPRESSORS else location), "libsvm")


def is_libsvm(start: bytes) -> bool:
    return bool(_LIBSVM.match(start))


def frames_of(
    parts: list[str], kind: Format, names: set[str], threads: int = 1
) -> Generator["Frame", None, None]:
    """Yield the rows of every part. `names` are of expected columns, which tell a header from data."""
    read: Callable[[str], Generator[Frame, None, None]]
    if kind in ("csv", "tsv"):
        from kubesvm.data.delimited import read_delimited

        read = partial(read_delimited, tabs=kind == "tsv", names=names, threads=threads)
    elif kind == "parquet":
        from kubesvm.data.parquet import read_parquet as read
    else:
        from kubesvm.data.npy import read_numpy as read
    for part in parts:
        yield from read(part)
