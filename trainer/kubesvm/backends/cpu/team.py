"""Threads that share one compiled call.

numba's own threading layers abort after a fork or under concurrent calls, and compile slowly. These are
ordinary threads that live for one solve. Between calls they spin in compiled code for a moment, then sleep.
Chunks go to whichever thread is free, so no result may depend on who takes which.
"""

import platform
import threading
import time
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types

from kubesvm.arrays import Indices
from kubesvm.backends.cpu.simd import call_llvm, pointer, primitive
from kubesvm.jit import compiled, inlined

Work: TypeAlias = tuple[Indices, Indices]
"""The first argument of a shared function: the next chunk of this call, and the team's board."""

_CALLS, _BUSY = 0, 16  # places on the board, a cache line apart
_SPINS = 100_000  # a few milliseconds
_WORTH_SHARING = 60_000  # cycles


@primitive(lambda address, amount: types.int64)
def _atomic_add(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.atomic_rmw("add", args[0], args[1], "seq_cst")


@primitive(lambda address: types.int64)
def _poll(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    if platform.machine().lower() in ("x86_64", "amd64"):
        call_llvm(builder, "llvm.x86.sse2.pause", ir.VoidType())
    return builder.load_atomic(args[0], "acquire", 8)


@inlined
def claim(work: Work) -> int:
    """Return the number of a chunk that no other thread has. Stop when it is past the last one."""
    chunk: int = _atomic_add(pointer(work[0]), 1)
    if chunk == 0:  # the caller has let go of the GIL by now, so the helpers get it without sleeping
        _atomic_add(pointer(work[1]) + _CALLS, 1)
    return chunk


@compiled
def _await_call(board: Indices, seen: int) -> int:
    """Be idle until there is a call after number `seen`. Return its number, or `seen` if none came."""
    _atomic_add(pointer(board) + _BUSY, -1)
    for _ in range(_SPINS):
        call: int = _poll(pointer(board) + _CALLS)
        if call != seen:
            break
    _atomic_add(pointer(board) + _BUSY, 1)
    return call


@compiled
def _await_helpers(board: Indices) -> bool:
    for _ in range(_SPINS):  # noqa: SIM110
        if _poll(pointer(board) + _BUSY) == 0:
            return True
    return False


@compiled
def _count_busy(board: Indices, change: int) -> None:
    _atomic_add(pointer(board) + _BUSY, change)


class Team:
    """The calling thread and `size - 1` helpers, which start when first needed."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._board, self._private_board = np.zeros((2, 32), np.int64)
        self._call: tuple[Callable[..., None], tuple[Any, ...]] | None = None
        self._helpers: list[threading.Thread] = []
        self._awake = threading.Event()
        self._closed = False

    def run(self, cycles: float, function: Callable[..., None], *args: Any) -> None:
        """Call `function(work, *args)` on every thread, or on this one if it costs few `cycles` in all."""
        if self.size == 1 or cycles < _WORTH_SHARING * (1 if self._helpers else 20):
            function((np.zeros(1, np.int64), self._private_board), *args)
            return
        args = ((np.zeros(1, np.int64), self._board), *args)
        self._call = function, args
        while len(self._helpers) < self.size - 1:
            helper = threading.Thread(target=self._help, name="kubesvm", daemon=True)
            helper.start()
            self._helpers.append(helper)
        if not self._awake.is_set():
            self._awake.set()
        function(*args)
        while not _await_helpers(self._board):
            time.sleep(0)
        self._call = None

    def _help(self) -> None:
        seen = -1
        _count_busy(self._board, 1)
        while not self._closed:
            call, seen = seen, _await_call(self._board, seen)
            if seen == call:
                self._sleep()
            else:
                self._join_call()

    def _join_call(self) -> None:
        if call := self._call:
            call[0](*call[1])

    def _sleep(self) -> None:
        _count_busy(self._board, -1)
        self._awake.clear()
        if not self._closed and self._call is None:
            self._awake.wait()
        _count_busy(self._board, 1)

    def close(self) -> None:
        self._closed = True
        self._board[_CALLS] += 1
        for helper in self._helpers:
            while helper.is_alive():
                self._awake.set()  # again if need be, since a helper on its way to sleep clears it
                helper.join(0.01)
