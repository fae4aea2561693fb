"""Threads that share one compiled call.

numba's own threading layers abort after a fork or under concurrent calls, and compile slowly. These are
ordinary threads that live for one solve. A call reaches them in compiled code, so they never want the GIL.
Between calls they spin for a moment, then sleep. Chunks go to whichever thread is free, so no result may
depend on who takes which.
"""

import threading
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import callconv, cgutils

from kubesvm.arrays import Indices
from kubesvm.backends.cpu.simd import X86, call_llvm, pointer, primitive
from kubesvm.jit import inlined, uncounted

Work: TypeAlias = Indices
"""A shared function's first argument: the next chunk, and the address of a board for the call, or 0."""

# Places on the board. The count of calls is odd while one is open. Helpers write on another cache line.
_CALLS, _ENTRY, _ARGUMENTS, _CLOSED, _TURN, _BUSY, _FAILURES = 0, 1, 2, 3, 4, 16, 17
_SPINS, _POLITE = 100_000, 1023  # a few milliseconds; between offers of the core to another thread
_WORTH_SHARING, _WORTH_STARTING = 30_000, 1_200_000  # cycles

# Threads that solve side by side would wait for the GIL asleep, and be woken each time that NumPy drops it.
# So one that ends a call first spins, for a while, until no other is between calls. It is only a hint.
_turn = np.zeros(32, np.int64)
_TURN_ADDRESS, _TURN_SPINS = _turn[16:].ctypes.data, 30_000

_INT = ir.IntType(64)
_ENTRY_TYPE = ir.FunctionType(_INT, [_INT])


@primitive(lambda address, amount: types.int64)
def _atomic_add(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.atomic_rmw("add", args[0], args[1], "seq_cst")


@primitive(lambda address: types.int64)
def _poll(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load_atomic(args[0], "seq_cst", 8)


@primitive(lambda address, value: types.int64)
def _swap(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.atomic_rmw("xchg", builder.inttoptr(args[0], _INT.as_pointer()), args[1], "seq_cst")


@primitive(lambda spins: types.void)
def _pause(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The thread that is waited for may need this very core."""
    if X86:
        call_llvm(builder, "llvm.x86.sse2.pause", ir.VoidType())
    with builder.if_then(cgutils.is_null(builder, builder.and_(args[0], _INT(_POLITE)))):
        call_llvm(builder, "sched_yield", ir.IntType(32))


@primitive(lambda entry, arguments: types.int64)
def _enter(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.call(builder.inttoptr(args[0], _ENTRY_TYPE.as_pointer()), [args[1]])


def _entry_to(function: Any, record: Any) -> Any:
    """Define one that calls `function` with the `record` at an address, and returns 1 if that raises."""
    entry = ir.Function(function.module, _ENTRY_TYPE, function.module.get_unique_name("entry"))
    entry.linkage, builder = "internal", ir.IRBuilder(entry.append_basic_block())
    fields = builder.load(builder.inttoptr(entry.args[0], record.as_pointer()))
    status = builder.call(function, cgutils.unpack_tuple(builder, fields), attrs=("noinline",))
    ends = (builder.icmp_signed("!=", status, x) for x in (callconv.RETCODE_OK, callconv.RETCODE_NONE))
    builder.ret(builder.zext(builder.and_(*ends), _INT))
    return entry


def _lead(board: Any, entry: int, arguments: int) -> None:
    _swap(board[_TURN], 0)
    board[_ENTRY], board[_ARGUMENTS] = entry, arguments
    _atomic_add(board + _CALLS, 1)
    if _enter(entry, arguments):
        _atomic_add(board + _FAILURES, 1)
    _atomic_add(board + _CALLS, 1)
    spins = 0
    while _poll(board + _BUSY) or (_swap(board[_TURN], 1) and spins < _TURN_SPINS):
        spins += 1
        _pause(spins)


@primitive(lambda work: types.int64)
def claim(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """`claim(work)`: the number of a chunk that no other thread has. Stop when it is past the last one.

    The first claim has the whole team run the function that it stands in, from the top and with the same
    arguments. No chunk is then left for itself.
    """
    chunk = context.make_array(signature.args[0])(context, builder, args[0]).data
    place = builder.gep(chunk, [_INT(1)])
    board = builder.load(place)
    with builder.if_then(cgutils.is_not_null(builder, board), likely=False):
        builder.store(_INT(0), place)
        record = cgutils.make_anonymous_struct(builder, builder.function.args)
        call = _entry_to(builder.function, record.type), cgutils.alloca_once_value(builder, record)
        addresses = builder.inttoptr(board, chunk.type), *(builder.ptrtoint(x, _INT) for x in call)
        leading = types.void(types.CPointer(types.int64), types.int64, types.int64)
        context.compile_internal(builder, _lead, leading, addresses)
    return builder.atomic_rmw("add", chunk, _INT(1), "seq_cst")


@inlined
def _join(board: Any, call: int) -> None:
    _atomic_add(board + _BUSY, 1)
    if _poll(board + _CALLS) == call and _enter(board[_ENTRY], board[_ARGUMENTS]):
        _atomic_add(board + _FAILURES, 1)
    _atomic_add(board + _BUSY, -1)


@uncounted
def _serve(array: Indices) -> None:
    """Join each call that opens, until none has for a while."""
    board, seen, spins = pointer(array), 0, 0
    while spins < _SPINS and not _poll(board + _CLOSED):
        call, spins = _poll(board + _CALLS), spins + 1
        if call != seen and call & 1:
            _join(board, call)
            seen, spins = call, 0
        else:
            _pause(spins)


class Team:
    """The calling thread and `size - 1` helpers, which start when first needed."""

    def __init__(self, size: int) -> None:
        self.size = size
        boards = np.zeros((2, 32), np.int64)  # nobody watches the second
        boards[:, _TURN], (self._board, self._unwatched) = _TURN_ADDRESS, boards
        self._address = boards.ctypes.data
        self._helpers: list[tuple[threading.Thread, threading.Event]] = []
        self._asleep: list[threading.Event] = []

    def run(self, cycles: float, function: Callable[..., None], *args: Any) -> None:
        """Call `function(work, *args)` on every thread, or on this one if it costs few `cycles` in all."""
        work, board = np.zeros(2, np.int64), self._unwatched
        work[1] = self._address + board.nbytes
        if self.size > 1 and cycles >= (_WORTH_SHARING if self._helpers else _WORTH_STARTING):
            if not self._helpers:
                self._start()
            while self._asleep:
                self._asleep.pop().set()
            work[1], board = self._address, self._board
        function(work, *args)
        if board[_FAILURES]:
            board[_FAILURES] = 0
            raise MemoryError  # nothing else is raised in a shared function

    def _start(self) -> None:
        for _ in range(self.size - 1):
            alarm = threading.Event()
            helper = threading.Thread(target=self._help, args=(alarm,), name="kubesvm", daemon=True)
            self._helpers.append((helper, alarm))
            helper.start()

    def _help(self, alarm: threading.Event) -> None:
        while not self._board[_CLOSED]:
            _serve(self._board)
            alarm.clear()
            if not self._board[_CLOSED]:
                self._asleep.append(alarm)
                alarm.wait()

    def close(self) -> None:
        self._board[_CLOSED] = 1
        for _, alarm in self._helpers:
            alarm.set()
        for helper, _ in self._helpers:
            if helper.is_alive():  # Ctrl-C may have come before its start
                helper.join()
