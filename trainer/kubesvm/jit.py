"""numba's decorators with this project's options."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

COMPILED: list[Any] = []
"""Every function that `compiled` has made."""

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def _fingerprint(folder: Path) -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py"))))


def compiled(function: F, **options: Any) -> F:
    """Compile a function that Python calls. It releases the GIL, and its machine code is kept on disk.

    numba notices a change only in the function's own file. The name that it caches under therefore carries a
    fingerprint of the whole folder, which is where the function's helpers must live.
    """
    function.__qualname__ += f"_{_fingerprint(Path(function.__code__.co_filename).parent):08x}"
    dispatcher = numba.njit(nogil=True, **_OPTIONS, **options)(function)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        dispatcher.enable_caching()
    COMPILED.append(dispatcher)
    return cast(F, dispatcher)


def uncounted(function: F) -> F:
    """As `compiled`, for one that makes no array. Neither it nor its helpers then count references."""
    return compiled(function, _nrt=False)


def reordered(function: F) -> F:
    """As `compiled`, for one whose sums may be taken in any order, and so in vectors."""
    return compiled(function, fastmath={"reassoc", "nsz", "nnan"})


def compiled_signatures() -> int:
    return sum([len(dispatcher.overloads) for dispatcher in COMPILED])


def inlined(function: F) -> F:
    """Compile a helper that only compiled code calls, into its callers."""
    return cast(F, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))
