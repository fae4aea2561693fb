"""Vectors and raw pointers for numba, so that register-blocked loops are plain Python.

A `Vec` is several registers of float32 or float64; LLVM splits it for the target, so any CPU is correct.
Scalars mix with vectors in every operation. A `Vec` of int16 has as many lanes as one of float32, and serves
only `fma` and `converted`. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model, type_callable

_TRIPLE, _CPU, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
X86, FEATURES = _TRIPLE.startswith("x86"), _FEATURES.split(",")
"""Of numba's target, which need not be this host."""


def _register_bytes() -> tuple[int, int]:
    """Return (bytes a register, registers)."""
    if "+avx512f" in FEATURES or _CPU == "x86-64-v4":
        return 64, 32
    if "+avx" in FEATURES or _CPU == "x86-64-v3":
        return 32, 16
    return 16, 16 if X86 else 32


REGISTER, _REGISTERS = _register_bytes()
AVX512 = REGISTER == 64 and "-avx512f" not in FEATURES
STRIP = REGISTER * _REGISTERS // 8
"""Bytes in a vector of which six fill three quarters of the registers."""
_TAG_MASKS = {32: 2**12 - 1, 64: 2**16 - 1}


class Vec(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vec({dtype}, {lanes})")

    @property
    def llvm(self) -> Any:
        if self.dtype == types.int16:
            return self.integers
        return ir.VectorType(ir.FloatType() if self.dtype.bitwidth == 32 else ir.DoubleType(), self.lanes)

    @property
    def integers(self) -> Any:
        return ir.VectorType(ir.IntType(self.dtype.bitwidth), self.lanes)

    @property
    def suffix(self) -> str:
        return f"v{self.lanes}f{self.dtype.bitwidth}"


@register_model(Vec)
class _VecModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vec: Vec) -> None:
        super().__init__(manager, vec, vec.llvm)


def primitive(result: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(context, builder, signature, args)` into a function that compiled code can call.

    `result` maps the arguments' types to the result's type.
    """

    def define(emit: Callable[..., Any]) -> Any:
        class Template(AbstractTemplate):  # type: ignore[misc]
            key, prefer_literal = emit, True

            def generic(self, args: Any, _: Any) -> Any:
                return result(*args)(*args)

        infer_global(emit, types.Function(Template))
        lower_builtin(emit, types.VarArg(types.Any))(emit)
        return emit

    return define


def call_llvm(builder: Any, name: str, result: Any, *args: Any, **options: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args, **options)


def _spread(builder: Any, vector_type: Any, scalar: Any) -> Any:
    first = builder.insert_element(vector_type(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector_type.count)(None))


def _first_vec(*args: Any) -> Any:
    return next((arg for arg in args if isinstance(arg, Vec)), None)


def _lower_lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vec = signature.return_type
        vectors = [
            arg if kind == vec else _spread(builder, vec.llvm, context.cast(builder, arg, kind, vec.dtype))
            for arg, kind in zip(args, signature.args, strict=True)
        ]
        return emit(builder, vec, *vectors)

    return lower


def lanewise(emit: Callable[..., Any]) -> Any:
    """Define an operation from `emit(builder, vec, *vectors)`. Scalar arguments fill every lane."""
    return primitive(_first_vec)(_lower_lanewise(emit))


@primitive(lambda array: types.CPointer(array.dtype))
def pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The address of an array's first element. It takes `p[i]` and `p + i`. The array must outlive it."""
    return context.make_array(signature.args[0])(context, builder, args[0]).data


@primitive(lambda like, count: types.CPointer(like.dtype))
def stack_buffer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """`stack_buffer(like, COUNT)`: room for a constant number of the elements that `like` points to."""
    with builder.goto_entry_block():
        room = builder.alloca(context.get_data_type(signature.args[0].dtype), signature.args[1].literal_value)
    room.align = 64
    return room


def _vec_at(address: Any, size: Any) -> Vec:
    return Vec(address.dtype, size.literal_value * 8 // max(32, address.dtype.bitwidth))


@primitive(_vec_at)
def load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """`load(address, BYTES)`: a vector of a constant size."""
    return builder.load(builder.bitcast(args[0], signature.return_type.llvm.as_pointer()), align=4)


@primitive(_vec_at)
def zeros(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """`zeros(address, BYTES)`: zeros of the type that `load` would give."""
    return signature.return_type.llvm(None)


@primitive(lambda vec: types.intp)
def lanes(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return context.get_constant(types.intp, signature.args[0].lanes)


@primitive(lambda address, vec: types.void)
def store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    builder.store(args[1], builder.bitcast(args[0], args[1].type.as_pointer()), align=4)


@primitive(lambda address, vec: types.void)
def accumulate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Add a vector of either precision to the float64 values at an address."""
    doubles = Vec(types.float64, signature.args[1].lanes).llvm
    address = builder.bitcast(args[0], doubles.as_pointer())
    builder.store(builder.fadd(builder.load(address, align=8), builder.fpext(args[1], doubles)), address, 8)


@primitive(lambda vec, like: Vec(like.dtype, vec.lanes))
def converted(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """`converted(vec, like)`: the vector, as the floats that `like` points to."""
    same = signature.args[0] == signature.return_type
    return args[0] if same else builder.sitofp(args[0], signature.return_type.llvm)


@primitive(lambda address: types.void)
def prefetch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Start to bring an address into the second-level cache. Any address is safe."""
    options = (ir.IntType(32)(value) for value in (0, 2, 1))
    call_llvm(
        builder, "llvm.prefetch.p0", ir.VoidType(), builder.bitcast(args[0], cgutils.voidptr_t), *options
    )


@primitive(lambda vec: vec.dtype)
def largest(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    name = f"llvm.vector.reduce.fmax.{signature.args[0].suffix}"
    return call_llvm(builder, name, args[0].type.element, args[0], fastmath=("nnan", "nsz"))


@primitive(lambda vec: vec.dtype)
def total(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    name, element = f"llvm.vector.reduce.fadd.{signature.args[0].suffix}", args[0].type.element
    return call_llvm(builder, name, element, element(0), args[0], fastmath=("reassoc", "nsz"))


@primitive(lambda vec, first: vec)
def tagged(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Replace each lane's lowest bits with its position from `first`, so that a maximum is also an argmax."""
    vec = signature.args[0]
    integers = vec.integers
    first = _spread(builder, integers, builder.trunc(args[1], integers.element))
    value = builder.and_(
        builder.bitcast(args[0], integers), integers([~_TAG_MASKS[vec.dtype.bitwidth]] * vec.lanes)
    )
    positions = builder.or_(first, integers(list(range(vec.lanes))))  # `first` is a multiple of the lanes
    return builder.bitcast(builder.or_(value, positions), vec.llvm)


@primitive(lambda scalar: types.int64)
def tag_of(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    bits = builder.zext(builder.bitcast(args[0], ir.IntType(signature.args[0].bitwidth)), ir.IntType(64))
    return builder.and_(bits, bits.type(_TAG_MASKS[signature.args[0].bitwidth]))


def _as_exponent(builder: Any, vec: Vec, value: Any) -> Any:
    mantissa = vec.integers([23 if vec.dtype.bitwidth == 32 else 52] * vec.lanes)
    return builder.bitcast(builder.shl(builder.bitcast(value, vec.integers), mantissa), vec.llvm)


def _fma(builder: Any, vec: Vec, a: Any, b: Any, c: Any) -> Any:
    if vec.dtype == types.int16:
        return builder.add(builder.mul(a, b), c)
    return call_llvm(builder, f"llvm.fmuladd.{vec.suffix}", vec.llvm, a, b, c)


as_exponent = lanewise(_as_exponent)
"""Move each lane's lowest bits into its exponent."""
fma = lanewise(_fma)
maximum = lanewise(lambda builder, _, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = lanewise(lambda builder, _, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
if_less = lanewise(lambda builder, _, a, b, x, y: builder.select(builder.fcmp_ordered("<", a, b), x, y))
"""`if_less(a, b, x, y)` is x where a < b, and y elsewhere."""


def _define_operator(symbol: Any, instruction: str) -> None:
    """Register directly, since `overload` would compile a function for each pair of types."""

    type_callable(symbol)(lambda _: lambda a, b: _first_vec(a, b))
    lower = _lower_lanewise(lambda builder, _, a, b: getattr(builder, instruction)(a, b))
    for pair in (Vec, Vec), (Vec, types.Number), (types.Number, Vec):
        lower_builtin(symbol, *pair)(lower)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _type_offset(_: Any) -> Any:
    return lambda a, b: a if isinstance(a, types.CPointer) and isinstance(b, types.Integer) else None


def _lower_offset(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.gep(args[0], [context.cast(builder, args[1], signature.args[1], types.intp)])


type_callable(operator.add)(_type_offset)
lower_builtin(operator.add, types.CPointer, types.Integer)(_lower_offset)
