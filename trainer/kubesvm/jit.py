"""numba's decorators with this project's options."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL, and its machine code is kept on disk.

    numba notices a change only in the function's own file: after editing a helper that lives in another,
    delete the `__pycache__` folders.
    """
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        dispatcher.enable_caching()
    return cast(F, dispatcher)


def inlined(function: F) -> F:
    """Compile a helper that only compiled code calls, into its callers."""
    return cast(F, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))
