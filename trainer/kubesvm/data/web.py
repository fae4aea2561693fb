"""Downloads over HTTP, and the faults of aiohttp, on which the object stores' clients run too."""

import os
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, BinaryIO

import aiohttp
import fsspec

from kubesvm.data import trust
from kubesvm.data.faults import Unavailable, answer, chain

TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=30, sock_read=120)
"""A download may take any time, as long as it moves."""


async def new_session(context: ssl.SSLContext, **options: Any) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=context), **options)


@cache
def _filesystem(_bundle: str | None) -> Any:
    options = {"context": trust.tls_context(), "timeout": TIMEOUT, "raise_for_status": True}
    return fsspec.filesystem("http", get_client=new_session, client_kwargs=options, skip_instance_cache=True)


@contextmanager
def open_web(url: str) -> Iterator[BinaryIO]:
    filesystem = _filesystem(os.environ.get(trust.VARIABLE))
    try:
        # Many servers cannot serve ranges. A block size of 0 makes one request, and streams its answer.
        with filesystem.open(url, "rb", block_size=0) as stream:
            if "Content-Encoding" not in stream.r.headers:
                stream.size = stream.r.content_length
            yield stream
    except (aiohttp.ClientError, FileNotFoundError, TimeoutError) as error:
        # FileNotFoundError is fsspec's word for any failure of its first request.
        fault = network_fault(error)
        raise fault or OSError("it is not a valid URL" if error.__cause__ else "it was not found") from None


def network_fault(error: BaseException) -> OSError | None:
    """Explain an error, however a library has wrapped it, if it comes from the network or from HTTP."""
    for link in chain(error):
        match link:
            case aiohttp.ClientConnectorCertificateError():
                reason = getattr(link.certificate_error, "verify_message", "it cannot be verified")
                return OSError(
                    f"the certificate of {link.host} is not trusted ({reason.rstrip('.')}); "
                    f"a private authority goes in {trust.VARIABLE}, or on a cluster in spec.storage.caBundle"
                )
            case aiohttp.ClientConnectorError():
                return _connection_fault(f"cannot connect to {link.host}:{link.port}", link.os_error)
            case aiohttp.TooManyRedirects():
                return OSError("the server redirects without end")
            case aiohttp.ClientResponseError():
                return answer(link.status)
            case aiohttp.InvalidURL() | aiohttp.NonHttpUrlClientError():
                return OSError("it is not a valid URL")
            case TimeoutError():
                return Unavailable("the server did not answer in time")
            case aiohttp.ClientError() | ConnectionError():
                return Unavailable("the server stopped answering before the end")
    return None


def _connection_fault(words: str, error: OSError) -> OSError:
    if isinstance(error, ssl.SSLError):
        plain = error.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE")
        return OSError(f"{words}: it does not speak TLS") if plain else Unavailable(f"{words}: TLS failed")
    if isinstance(error, socket.gaierror):
        return Unavailable(f"{words}: {error.strerror}")
    return Unavailable(f"{words}: {os.strerror(error.errno)}" if error.errno else words)
