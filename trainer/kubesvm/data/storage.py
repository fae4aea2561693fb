"""Reading from paths and URLs, and writing files whole or not at all."""

import bz2
import gzip
import io
import lzma
import os
import secrets
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, TextIO

from kubesvm.data.faults import Unavailable, cause, may_pass
from kubesvm.data.stores import is_object
from kubesvm.data.uri import STANDARD_INPUT, local_path, redacted, scheme
from kubesvm.errors import InputError

DECOMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
DRAFTS = ".kubesvm-*.tmp"


def suffix(location: str) -> str:
    return PurePosixPath(redacted(location)).suffix.lower()


@contextmanager
def reading(location: str) -> Iterator[None]:
    """Name `location` in the error if anything in this context cannot be read."""
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"cannot read {redacted(location)}: no such file") from error
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise _verdict(f"cannot read {redacted(location)}", error) from error


def _verdict(words: str, error: Exception) -> Exception:
    """Only a fault that will not pass is bad input, which is never tried again."""
    return (Unavailable if may_pass(error) else InputError)(f"{words}: {cause(error)}")


@contextmanager
def open_layers(location: str) -> Iterator[tuple[BinaryIO, BinaryIO]]:
    """Open a path or URL. Give it as it is stored, and decompressed if its suffix says so."""
    with reading(location), ExitStack() as stack:
        stored = stack.enter_context(open_stored(location))
        decompress = DECOMPRESSORS.get(suffix(location))
        yield stored, stack.enter_context(decompress(stored)) if decompress else stored


def stored_size(location: str, stored: BinaryIO) -> int | None:
    """Return the number of bytes in the first of `open_layers`, or 0 or None if that is not known."""
    return getattr(stored, "size", None) if scheme(location) else os.fstat(stored.fileno()).st_size


@contextmanager
def open_bytes(location: str) -> Iterator[BinaryIO]:
    """Open a path or URL, decompressing it if its suffix says so. Faults in reading it name it."""
    with open_layers(location) as (_, stream):
        yield stream


def read_small(location: str, kind: str, most_mib: int) -> bytes:
    """Return all that `open_bytes` gives, unless it is more than a file of this `kind` may hold."""
    with open_bytes(location) as stream:
        content = stream.read(most_mib * 2**20 + 1)
    if len(content) > most_mib * 2**20:
        raise InputError(f"{redacted(location)} is larger than a {kind}'s limit of {most_mib} MiB")
    return content


@contextmanager
def open_text(location: str) -> Iterator[TextIO]:
    """Open UTF-8 text. Other bytes are harmless in a comment, and fail to parse anywhere else."""
    with open_bytes(location) as stream:
        yield io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace")


def open_stored(location: str) -> Any:
    if location == STANDARD_INPUT:
        return os.fdopen(0, "rb", closefd=False)
    if not scheme(location):
        return local_path(location).open("rb")
    if scheme(location) in ("http", "https"):
        from kubesvm.data.web import open_web

        return open_web(location)
    if is_object(location):
        from kubesvm.data.objects import BlobStream

        return BlobStream(location)
    import fsspec

    try:
        filesystem, path = fsspec.url_to_fs(location)
    except (ImportError, ValueError) as error:
        raise InputError(f"cannot read {redacted(location)}: {error}") from error
    return filesystem.open(path, "rb")


@contextmanager
def writing_to(place: object) -> Iterator[None]:
    """Name `place` in the error if anything in this context cannot be written."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise _verdict(f"cannot write {place}", error) from error


def is_stream(path: Path) -> bool:
    """Whether `path` is something like /dev/stdout or a pipe, which must be written and not replaced."""
    return path.parent in (Path("/dev"), Path("/dev/fd")) or path.is_fifo() or path.is_char_device()


def draft_name() -> str:
    return DRAFTS.replace("*", secrets.token_hex(6))


def _draft_of(path: Path) -> Path:
    return path.resolve().with_name(draft_name())


def check_not_input(output: Path | str, inputs: Iterable[str]) -> None:
    """Refuse an output that is one of the `inputs`, by any name. A terminal or a socket may be both."""
    ours = local_path(str(output))
    for location in inputs:
        with suppress(OSError):
            theirs = local_path(location)
            named = ours.resolve() == theirs.resolve() and not (ours.is_char_device() or ours.is_socket())
            if named or (ours.is_file() and ours.samefile(theirs)):
                raise InputError(f"{output} is also an input, and would be overwritten; choose another name")


def check_writable(path: Path) -> None:
    """Fail now, and change nothing, if `write_atomically` could not write `path` later."""
    with writing_to(path):
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        if not is_stream(path):
            draft = _draft_of(path)
            draft.touch(exist_ok=False)
            draft.unlink()


@contextmanager
def write_atomically(path: Path, guard: Callable[[], None] = lambda: None) -> Iterator[BinaryIO]:
    """Give a file that takes the place of `path`, complete and on disk, if the context and `guard` pass."""
    if is_stream(path):
        with path.open("ab") as stream:
            yield stream
        return
    draft = _draft_of(path)
    try:
        with draft.open("xb") as stream:
            if path.exists():
                draft.chmod(path.stat().st_mode & 0o777)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        guard()
        draft.replace(path.resolve())
    finally:
        draft.unlink(missing_ok=True)
