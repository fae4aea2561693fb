"""Downloads over HTTP. aiohttp's own errors quote the URL, whose query may be a credential."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import aiohttp
import fsspec

from kubesvm.data.uri import redacted
from kubesvm.errors import InputError

TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=30, sock_read=120)
"""A download may take any time, as long as it moves."""


@contextmanager
def open_web(url: str) -> Iterator[BinaryIO]:
    filesystem = fsspec.filesystem("http", client_kwargs={"timeout": TIMEOUT})
    try:
        # Many servers cannot serve ranges. A block size of 0 makes one request, and streams its answer.
        with filesystem.open(url, "rb", block_size=0) as stream:
            if "Content-Encoding" not in stream.r.headers:
                stream.size = stream.r.content_length
            yield stream
    except (aiohttp.ClientError, FileNotFoundError, TimeoutError) as error:
        raise InputError(f"cannot read {redacted(url)}: {_cause(error)}") from None


def _cause(error: BaseException) -> str:
    match error:
        case FileNotFoundError():  # fsspec's word for any failure of its first request
            return _cause(error.__cause__) if error.__cause__ else "it was not found"
        case aiohttp.ClientResponseError():
            return f"the server answered {error.status} {error.message}"
        case aiohttp.ClientConnectorError():
            return str(error)  # names the host alone
        case aiohttp.InvalidURL():
            return "it is not a valid URL"
    return "the server stopped answering before the end"
