"""The certificate authorities that KUBESVM_CA_BUNDLE adds to those already trusted."""

import os
import ssl
import tempfile
from functools import cache
from pathlib import Path
from typing import IO

from kubesvm.data.faults import cause
from kubesvm.data.uri import local_path
from kubesvm.errors import InputError

VARIABLE = "KUBESVM_CA_BUNDLE"

_OPEN: list[IO[bytes]] = []
"""Each of these files lasts for as long as it is open."""


def _extra() -> Path | None:
    name = os.environ.get(VARIABLE)
    return local_path(name) if name else None


def tls_context() -> ssl.SSLContext:
    """Return a context that trusts the system's authorities and the bundle's."""
    context = ssl.create_default_context()
    if extra := _extra():
        _load(context, extra)
    return context


def _load(context: ssl.SSLContext, extra: Path) -> None:
    try:
        context.load_verify_locations(extra)
    except OSError as error:
        fault = "it is not a file of PEM certificates" if isinstance(error, ssl.SSLError) else cause(error)
        raise InputError(f"{VARIABLE}: cannot read {extra}: {fault}") from None


def widened(trusted: str) -> str:
    """Return the name of a file with the authorities of `trusted` and the bundle's."""
    extra = _extra()
    return _joined(Path(trusted), extra) if extra else trusted


@cache
def _joined(trusted: Path, extra: Path) -> str:
    """On Linux the file is in memory: a pod may have nowhere to write, and a killed job leaves nothing."""
    _load(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), extra)
    file: IO[bytes]
    if hasattr(os, "memfd_create"):
        file = os.fdopen(os.memfd_create("authorities"), "wb")
        name = f"/proc/self/fd/{file.fileno()}"
    else:
        file = tempfile.NamedTemporaryFile(suffix=".pem")  # noqa: SIM115 (it outlives this call)
        name = file.name
    file.write(b"\n".join([trusted.read_bytes(), extra.read_bytes()]))
    file.flush()
    _OPEN.append(file)
    return name
