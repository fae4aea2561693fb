"""Exact products of small integers, several to a 32-bit word.

The words travel in float32's place, through the same panels and registers, and only their bits count. Code
for float64 never meets them, and gets operations that do nothing.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types

from kubesvm.backends.cpu.simd import AVX512, FEATURES, REGISTER, X86, Vec, lanewise

# An image's kernels serve every CPU with AVX-512, so there the instruction is always compiled, and used if
# the host has it.
_VNNI = "vpdpbusd" if AVX512 else "{vex} vpdpbusd" if "+avxvnni" in FEATURES and REGISTER == 32 else None
_HOST_HAS_VNNI = not AVX512 or bool(binding.get_host_cpu_features().get("avx512vnni"))

PER_WORD = 4 if _VNNI and _HOST_HAS_VNNI else 2 if X86 else 1
"""How many codes this CPU multiplies in the room of one float. At 1, floats are as quick."""


def _on_words(emit: Callable[..., Any]) -> Any:
    """Define an operation from `emit(builder, *integers)`, which is given one register at a time."""

    def lower(builder: Any, vec: Vec, *vectors: Any) -> Any:
        if vec.dtype != types.float32:
            return vectors[-1]
        words, size = [builder.bitcast(x, vec.integers) for x in vectors], REGISTER // 4
        parts = [
            emit(builder, *(_pick(builder, x, x, range(at, at + size)) for x in words))
            for at in range(0, vec.lanes, size)
        ]
        while len(parts) > 1:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [_pick(builder, a, b, range(2 * a.type.count)) for a, b in pairs]
        return builder.bitcast(parts[0], vec.llvm)

    return lanewise(lower)


def _pick(builder: Any, first: Any, second: Any, places: range) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(places))(list(places)))


def _pairs(builder: Any, a: Any, b: Any, sums: Any) -> Any:
    """LLVM knows this pattern as pmaddwd."""
    count = 2 * a.type.count
    halves, wide = (ir.VectorType(ir.IntType(bits), count) for bits in (16, 32))
    products = builder.mul(*(builder.sext(builder.bitcast(x, halves), wide) for x in (a, b)))
    return builder.add(
        sums, builder.add(*(_pick(builder, products, products, range(x, count, 2)) for x in (0, 1)))
    )


def _quads(builder: Any, a: Any, b: Any, sums: Any) -> Any:
    if _VNNI is None:
        return sums
    binding.initialize_native_asmparser()
    signature = ir.FunctionType(a.type, [a.type] * 3)
    return builder.asm(
        signature, f"{_VNNI} $3, $2, $0", "=v,0,v,v" if AVX512 else "=x,0,x,x", [sums, a, b], False
    )


def _total(builder: Any, a: Any, b: Any, sums: Any) -> Any:
    floats = ir.VectorType(ir.FloatType(), a.type.count)
    return builder.bitcast(builder.sitofp(builder.add(builder.add(a, b), sums), floats), a.type)


add_pairs = _on_words(_pairs)
"""`add_pairs(a, b, sums)` adds the products of two int16 in each word."""
add_quads = _on_words(_quads)
"""The same for four bytes. Those of `a` are unsigned."""
as_float = _on_words(_total)
"""`as_float(a, b, sums)` is the sum of three int32, as a float."""
