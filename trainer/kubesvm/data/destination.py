"""One file of any size, on a disk or in a bucket, that appears whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast

from kubesvm.data.folder import open_folder
from kubesvm.data.storage import check_writable, write_atomically, writing_to
from kubesvm.data.stores import Endpoints, find_object
from kubesvm.errors import InputError

PART_BYTES = 2**24
_MOST_PARTS = 10_000  # S3's limit
_PATIENCE = 120.0


@contextmanager
def open_destination(place: Path | str, endpoints: Endpoints) -> Iterator[BinaryIO]:
    """Fail at once if `place`, a path or else an object's location, cannot be written.

    An object waits in a temporary file, so that its upload can be tried again.
    """
    if isinstance(place, Path):
        check_writable(place)
        with writing_to(place), write_atomically(place) as stream:
            yield stream
        return
    bucket, path = find_object(place, endpoints)
    if place.endswith("/") or "/" not in path:
        raise InputError(f"cannot write {place}: the output should be a file, not a folder")
    with writing_to(place), tempfile.NamedTemporaryFile(prefix="kubesvm-") as draft:
        open_folder(place.rpartition("/")[0], endpoints).prepare()
        yield cast(BinaryIO, draft.file)
        draft.flush()
        options: dict[str, Any] = {"chunksize": PART_BYTES * (draft.tell() // (PART_BYTES * _MOST_PARTS) + 1)}
        options |= {"max_concurrency": 2} if bucket.extra == "s3" else {}
        bucket.request(lambda files: files.put_file(draft.name, path, **options), _PATIENCE)
