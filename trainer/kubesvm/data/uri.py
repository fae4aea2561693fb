"""The places that a job can name. Nothing numeric is imported, so the operator can share this."""

import os
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from kubesvm.errors import InputError

EXAMPLES = ("example://digits", "example://breast-cancer")
STANDARD_INPUT = "-"
BUCKETS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}
"""For each scheme of an object store, the name of the extra that it needs, and of our module for it."""
CLAIM_NAME = "[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?"

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://")
_LOGIN = r"[^/?]*|[^/?:\[]*:(?!\d*([/?]|$)).*"
"""A password may hold a slash, as AWS's keys do, so what follows a colon and is no port counts as one."""
_BUCKET_LOGIN = r"[^/?]*|[^/?:]*:.*"
"""A bucket has no port."""


class ClaimPath(NamedTuple):
    claim: str
    path: PurePosixPath
    """Relative to the volume's root, and inside it."""


def scheme(uri: str) -> str | None:
    """Return `pvc` for `pvc://models/a`, and None for a plain path."""
    match = _SCHEME.match(uri)
    return match[1] if match else None


def local_path(text: str) -> Path:
    """Expand a leading `~`, which no shell has done in a manifest or after `CLAIM=`."""
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's own raises on an unknown user)


def claim_path(uri: str) -> ClaimPath | None:
    """Split `pvc://CLAIM/path`. Any other kind of URI gives None."""
    if scheme(uri) != "pvc":
        return None
    claim, _, rest = uri.removeprefix("pvc://").partition("/")
    path = PurePosixPath(rest.lstrip("/"))
    if not re.fullmatch(CLAIM_NAME, claim):
        raise InputError(f"{claim!r} is not the name of a claim; write pvc://CLAIM/path")
    if ".." in path.parts:
        raise InputError(f"{uri} must not hold '..'")
    return ClaimPath(claim, path)


def locate(uri: str, volumes: Mapping[str, Path]) -> str:
    """Turn a claim's URI into a path under the folder that stands for the claim. Others are unchanged."""
    place = claim_path(uri)
    if place is None:
        return uri
    if place.claim not in volumes:
        raise InputError(f"{uri} is on a claim; say which folder holds it with --volume {place.claim}=DIR")
    return str(volumes[place.claim] / place.path)


def redacted(uri: str) -> str:
    """Drop a URL's password and query, which may hold credentials, so that it can be shown."""
    if uri == STANDARD_INPUT:
        return "stdin"
    login = _BUCKET_LOGIN if scheme(uri) in BUCKETS else _LOGIN
    return re.sub(rf"(?<=://)({login})@|\?.*", "", uri) if scheme(uri) else uri
