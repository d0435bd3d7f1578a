"""`Vector`: the float32 numbers of one register, as a type that kernels compute with.

LLVM turns each operation into the CPU's own instruction, be it AVX-512, AVX2 or NEON. A number
stands for the vector that has it in every lane.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Protocol

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.typing.templates import AbstractTemplate, Signature, infer_global
from numba.extending import lower_builtin, lower_cast, models, register_model

from sb3_mujoco.algorithms.updates.compiled.engine.cpu import LANES, has

WORD = ir.IntType(32)
FLOATS, WORDS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(WORD, LANES)
_HALVES = ir.VectorType(ir.IntType(16), 2 * LANES)
_FRACTION_BITS, _EXPONENT_BIAS = 23, 127


class Mask(Protocol):
    """A truth value for each lane."""

    def __and__(self, other: "Mask") -> "Mask": ...


class Vector(Protocol):
    def __add__(self, other: "Operand") -> "Vector": ...
    def __radd__(self, other: "Operand") -> "Vector": ...
    def __sub__(self, other: "Operand") -> "Vector": ...
    def __rsub__(self, other: "Operand") -> "Vector": ...
    def __mul__(self, other: "Operand") -> "Vector": ...
    def __rmul__(self, other: "Operand") -> "Vector": ...
    def __truediv__(self, other: "Operand") -> "Vector": ...
    def __rtruediv__(self, other: "Operand") -> "Vector": ...
    def __lt__(self, other: "Operand") -> Mask: ...
    def __le__(self, other: "Operand") -> Mask: ...
    def __gt__(self, other: "Operand") -> Mask: ...
    def __ge__(self, other: "Operand") -> Mask: ...
    def __neg__(self) -> "Vector": ...
    def __abs__(self) -> "Vector": ...


Operand = Vector | float


class VectorType(types.Type):
    """Of `count` registers side by side. Only the matrix product uses more than one."""

    def __init__(self, count: int, *, is_mask: bool = False) -> None:
        self.count, self.is_mask = count, is_mask
        super().__init__(f"{'Mask' if is_mask else 'Vector'}{count}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: object, vector: VectorType) -> None:
        register = ir.VectorType(ir.IntType(1), LANES) if vector.is_mask else FLOATS
        super().__init__(manager, vector, ir.ArrayType(register, vector.count))


def broadcast(builder: ir.IRBuilder, number: ir.Value) -> ir.Value:
    register = builder.insert_element(ir.VectorType(number.type, LANES)(None), number, WORD(0))
    return builder.shuffle_vector(register, register, WORDS(None))


def shuffle(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, lanes: Sequence[int]) -> ir.Value:
    """The given `lanes` of `a` and `b` laid end to end."""
    return builder.shuffle_vector(a, b, ir.VectorType(WORD, len(lanes))(list(lanes)))


def call_llvm(builder: ir.IRBuilder, name: str, result: ir.Type, *values: ir.Value) -> ir.Value:
    signature = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}")
    return builder.call(function, values)


@lower_cast(types.Number, VectorType)
def _number_as_vector(
    context: BaseContext, builder: ir.IRBuilder, old: types.Type, new: VectorType, value: ir.Value
) -> ir.Value:
    register = broadcast(builder, context.cast(builder, value, old, types.float32))
    return cgutils.pack_array(builder, [register] * new.count)


def _define(function: object, emit: Callable[..., ir.Value], *, is_mask: bool = False) -> None:
    """Let `function` take vectors. `emit(builder, *registers)` computes one register."""

    class _Typing(AbstractTemplate):
        key = function

        def generic(self, given: Sequence[types.Type], _: object) -> Signature | None:
            counts = [each.count for each in given if isinstance(each, VectorType)]
            if not counts:
                return None
            vector = VectorType(counts[0])
            operands = (each if isinstance(each, VectorType) else vector for each in given)
            return VectorType(counts[0], is_mask=is_mask)(*operands)

    def lower(
        _: BaseContext, builder: ir.IRBuilder, __: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        operands = zip(*(cgutils.unpack_tuple(builder, value) for value in values), strict=True)
        return cgutils.pack_array(builder, [emit(builder, *each) for each in operands])

    infer_global(function, types.Function(_Typing))
    for n_operands in (1, 2, 3):
        lower_builtin(function, *[VectorType] * n_operands)(lower)


def _operation(emit: Callable[..., ir.Value]) -> Callable[..., Vector]:
    """Turns a function that emits LLVM instructions into one that kernels call, less `builder`."""
    _define(emit, emit)
    return emit


def _arithmetic(name: str) -> Callable[..., ir.Value]:
    # "contract" fuses a product with a sum. Nothing is reordered, and NaN stays NaN.
    return lambda builder, a, b: getattr(builder, f"f{name}")(a, b, flags=["contract"])


def _comparison(symbol: str) -> Callable[..., ir.Value]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


def _built_in(name: str) -> Callable[..., ir.Value]:
    return lambda builder, *values: call_llvm(builder, f"{name}.v{LANES}f32", FLOATS, *values)


for _name, _instruction in {"add": "add", "sub": "sub", "mul": "mul", "truediv": "div"}.items():
    _define(getattr(operator, _name), _arithmetic(_instruction))
    _define(getattr(operator, f"i{_name}"), _arithmetic(_instruction))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _define(getattr(operator, _name), _comparison(_symbol), is_mask=True)
_define(operator.and_, ir.IRBuilder.and_, is_mask=True)
_define(operator.neg, ir.IRBuilder.fneg)
_define(abs, _built_in("fabs"))
sqrt = _operation(_built_in("sqrt"))
copysign = _operation(_built_in("copysign"))


@_operation
def where(builder: ir.IRBuilder, mask: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.select(mask, a, b)


@_operation
def exponent(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """floor(log2(x)) of a positive x, which its bits hold."""
    biased = builder.lshr(builder.bitcast(x, WORDS), WORDS(_FRACTION_BITS))
    return builder.sitofp(builder.sub(biased, WORDS(_EXPONENT_BIAS)), FLOATS)


@_operation
def two_to_the(builder: ir.IRBuilder, n: ir.Value) -> ir.Value:
    """For a whole n from -126 to 127. Adding 2^23 moves n into the lowest bits."""
    biased = builder.fadd(n, FLOATS(float(2**_FRACTION_BITS + _EXPONENT_BIAS)))
    bits = builder.shl(builder.bitcast(biased, WORDS), WORDS(_FRACTION_BITS))
    return builder.bitcast(bits, FLOATS)


@_operation
def lane_sum(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """The sum of all lanes, in every lane."""
    for level in range(LANES.bit_length() - 1):
        x = builder.fadd(x, shuffle(builder, x, x, [i ^ (1 << level) for i in range(LANES)]))
    return x


def _as_bf16(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """The numbers of `a` and then `b`, rounded to their upper 16 bits. Ties go to the even one."""
    if has("avx512bf16"):
        return call_llvm(builder, "x86.avx512bf16.cvtne2ps2bf16.512", _HALVES, b, a)

    def rounded(x: ir.Value) -> ir.Value:
        bits = builder.bitcast(x, WORDS)
        is_odd = builder.and_(builder.lshr(bits, WORDS(16)), WORDS(1))
        return builder.bitcast(builder.add(builder.add(bits, WORDS(0x7FFF)), is_odd), _HALVES)

    return shuffle(builder, rounded(a), rounded(b), range(1, 4 * LANES, 2))


@_operation
def bf16_pairs(builder: ir.IRBuilder, low: ir.Value, high: ir.Value) -> ir.Value:
    """In each lane its numbers of `low` and of `high`, in bf16."""
    halves, lanes = _as_bf16(builder, low, high), [i // 2 + i % 2 * LANES for i in range(2 * LANES)]
    return builder.bitcast(shuffle(builder, halves, halves, lanes), FLOATS)


@_operation
def bf16_neighbours(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """In each lane the next two of the numbers of `a` and then `b`, in bf16."""
    return builder.bitcast(_as_bf16(builder, a, b), FLOATS)


@_operation
def add_product(builder: ir.IRBuilder, total: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
    return _built_in("fmuladd")(builder, a, b, total)


@_operation
def add_pair_products(builder: ir.IRBuilder, total: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
    """Adds both products of `bf16_pairs`. One instruction where the CPU has bf16."""
    pairs = [builder.bitcast(x, WORDS) for x in (a, b)]
    if has("avx512bf16"):
        return call_llvm(builder, "x86.avx512bf16.dpbf16ps.512", FLOATS, total, *pairs)
    highs = [builder.and_(x, WORDS(-(1 << 16))) for x in pairs]
    lows = [builder.shl(x, WORDS(16)) for x in pairs]
    for halves in (highs, lows):
        total = _built_in("fmuladd")(builder, *(builder.bitcast(x, FLOATS) for x in halves), total)
    return total
