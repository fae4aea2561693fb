"""Text eight bytes at a time, as one integer whose lowest byte is the first. This spares a branch a byte."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros
from numba.extending import intrinsic

from kubesvm.arrays import Array
from kubesvm.jit import inlined

EACH = 0x0101010101010101
"""Times a byte, it is eight of that byte."""


def _place(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    start = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(start, [args[1]]), context.get_value_type(types.int64).as_pointer())


def _loading(_: Any, text: Any, at: Any) -> Any:
    return types.int64(text, types.int64), lambda c, builder, *rest: builder.load(
        _place(c, builder, *rest), align=1
    )


def _storing(_: Any, text: Any, at: Any, eight: Any) -> Any:
    def store(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _place(context, builder, signature, args), align=1)

    return types.void(text, types.int64, types.int64), store


def _matching(_: Any, text: Any, at: Any, byte: Any) -> Any:
    def match(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), 64)
        place = builder.bitcast(_place(context, builder, signature, args), vector.as_pointer())
        one = builder.insert_element(vector(None), builder.trunc(args[2], vector.element), ir.IntType(32)(0))
        each = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), 64)(None))
        return builder.bitcast(
            builder.icmp_unsigned("==", builder.load(place, align=1), each), ir.IntType(64)
        )

    return types.int64(text, types.int64, types.int64), match


load_eight, store_eight, matches = map(intrinsic, (_loading, _storing, _matching))
"""`matches` gives a bit for each of 64 bytes, which is set if it equals a byte."""


@inlined
def byte_at(text: Array, at: int) -> int:
    byte: int = text[np.uint64(at)]  # an unsigned index spares the test for a negative one
    return byte


@inlined
def eight_at(text: Array, at: int) -> int:
    """Bytes beyond the end are zero."""
    eight = 0
    if at + 8 <= len(text):
        eight = load_eight(text, at)
    else:
        for place in range(len(text) - 1, at - 1, -1):
            eight = eight << 8 | byte_at(text, place)
    return eight


@inlined
def zeros_before(marks: int) -> int:
    """Return how many bytes come before the first that is not zero."""
    bits: int = trailing_zeros(marks)
    return bits >> 3


@inlined
def zeros_after(marks: int) -> int:
    """Return how many bytes come after the last that is not zero."""
    bits: int = leading_zeros(marks)
    return bits >> 3


@inlined
def first_bytes(eight: int, count: int) -> int:
    """Clear all but so many, from 0 to 8."""
    return eight & ~(-1 << 4 * count << 4 * count)  # a single shift cannot be by 64
