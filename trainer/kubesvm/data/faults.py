"""Faults of storage, sorted into those that may pass and those that will not.

Libraries and servers quote URLs, headers and keys in their errors, so none of their words is passed on.
"""

import errno
from collections.abc import Iterator
from http import HTTPStatus

_OF_THE_NETWORK = {errno.EHOSTDOWN, errno.EHOSTUNREACH, errno.ENETUNREACH, errno.ENOTCONN, errno.ESTALE}


class Unavailable(OSError):
    """A fault that may pass, so that the same request is worth making again."""


def may_pass(error: BaseException) -> bool:
    return isinstance(error, Unavailable | ConnectionError | TimeoutError) or (
        isinstance(error, OSError) and error.errno in _OF_THE_NETWORK
    )


def cause(error: BaseException) -> str:
    return str(getattr(error, "strerror", None) or error)


def chain(error: BaseException | None) -> Iterator[BaseException]:
    """Yield an error and those that led to it."""
    while error:
        yield error
        error = error.__cause__ or error.__context__


def answer(status: int, detail: str = "") -> OSError:
    """Return the fault for an HTTP status."""
    phrase = next((known.phrase for known in HTTPStatus if known == status), "")
    words = f"the server answered {status} {phrase}".strip() + (f" ({detail})" if detail else "")
    if status >= 500 or status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS):
        return Unavailable(words)
    return (PermissionError if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN) else OSError)(words)
