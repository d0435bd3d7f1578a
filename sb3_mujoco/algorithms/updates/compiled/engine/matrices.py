"""`Matrix`: what a kernel sees of a NumPy array with two axes.

`m[i, j]` is a number. `m[i, j:]` is the `Vector` of the numbers from there on, for a float32 matrix
with contiguous rows. Lanes past the end of a row read as 0, and are not written. No other index is
checked.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Protocol, overload

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.typing.templates import AbstractTemplate, Signature, infer_global
from numba.extending import (
    intrinsic,
    lower_builtin,
    make_attribute_wrapper,
    models,
    register_model,
)

from sb3_mujoco.algorithms.updates.compiled.engine.cpu import LANES
from sb3_mujoco.algorithms.updates.compiled.engine.vectors import (
    FLOATS,
    WORD,
    WORDS,
    Operand,
    Vector,
    VectorType,
    broadcast,
    call_llvm,
    shuffle,
)

#: What follows the address of a matrix. Strides count numbers, not bytes.
_SIZES = ("rows", "columns", "row_stride", "column_stride")
_ALIGNMENT = 4
Values = Sequence[ir.Value]
Intrinsic = tuple[Signature, Callable[[BaseContext, ir.IRBuilder, Signature, Values], ir.Value]]


class Matrix(Protocol):
    rows: int
    columns: int

    @overload
    def __getitem__(self, index: tuple[int, int]) -> float: ...
    @overload
    def __getitem__(self, index: tuple[int, slice]) -> Vector: ...
    def __setitem__(self, index: tuple[int, int | slice], value: Operand) -> None:
        """Of a vector that is stored as a number, the first lane counts."""


class Integers(Protocol):
    """A matrix of int64."""

    columns: int

    def __getitem__(self, index: tuple[int, int]) -> int: ...
    def __setitem__(self, index: tuple[int, int], value: int) -> None: ...


class MatrixType(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Matrix({dtype})")


@register_model(MatrixType)
class _MatrixModel(models.StructModel):
    def __init__(self, manager: object, matrix: MatrixType) -> None:
        sizes = [(name, types.int64) for name in _SIZES]
        super().__init__(manager, matrix, [("data", types.CPointer(matrix.dtype)), *sizes])


for _name in _SIZES:
    make_attribute_wrapper(MatrixType, _name, _name)


class _Place:
    """Emits the loads and stores of the place (`row`, `column`) in a matrix."""

    def __init__(self, builder: ir.IRBuilder, matrix: ir.Value, row: ir.Value, column: ir.Value):
        data, _, columns, row_stride, self._column_stride = cgutils.unpack_tuple(builder, matrix, 5)
        self._builder, self._column = builder, column
        self._row = builder.gep(data, [builder.mul(row, row_stride)])
        self._n_left = builder.sub(columns, column)

    def number(self) -> ir.Value:
        return self._builder.gep(self._row, [self._builder.mul(self._column, self._column_stride)])

    def register(self, index: int = 0) -> ir.Value:
        column = self._builder.add(self._column, self._column.type(index * LANES))
        return self._builder.bitcast(self._builder.gep(self._row, [column]), FLOATS.as_pointer())

    def load(self, count: int) -> list[ir.Value]:
        """Several registers are loaded only from inside a row."""
        builder = self._builder
        if count > 1:
            return [builder.load(self.register(i), align=_ALIGNMENT) for i in range(count)]
        result = cgutils.alloca_once(builder, FLOATS)
        with builder.if_else(self._is_whole(), likely=True) as (whole, partial):
            with whole:
                builder.store(builder.load(self.register(), align=_ALIGNMENT), result)
            with partial:
                builder.store(self._masked("load", FLOATS, after=[FLOATS(None)]), result)
        return [builder.load(result)]

    def store(self, registers: Values) -> None:
        builder = self._builder
        is_whole = cgutils.true_bit if len(registers) > 1 else self._is_whole()
        with builder.if_else(is_whole, likely=True) as (whole, partial):
            with whole:
                for index, register in enumerate(registers):
                    builder.store(register, self.register(index), align=_ALIGNMENT)
            with partial:
                self._masked("store", ir.VoidType(), before=registers[:1])

    def _is_whole(self) -> ir.Value:
        return self._builder.icmp_signed(">=", self._n_left, self._n_left.type(LANES))

    def _masked(
        self, verb: str, result: ir.Type, before: Values = (), after: Values = ()
    ) -> ir.Value:
        builder = self._builder
        n_left = broadcast(builder, builder.trunc(self._n_left, WORD))
        mask = builder.icmp_signed("<", WORDS(list(range(LANES))), n_left)
        operands = (*before, self.register(), WORD(_ALIGNMENT), mask, *after)
        return call_llvm(builder, f"masked.{verb}.v{LANES}f32.p0", result, *operands)


def _index_type(given: Sequence[types.Type]) -> types.Type | None:
    if not isinstance(given[0], MatrixType):
        return None
    column = given[1][1] if isinstance(given[1][1], types.SliceType) else types.int64
    return types.Tuple((types.int64, column))


def _is_vector(index: types.Type) -> bool:
    return isinstance(index[1], types.SliceType)


def _place(builder: ir.IRBuilder, signature: Signature, values: Values) -> _Place:
    row, column = cgutils.unpack_tuple(builder, values[1], 2)
    start = builder.extract_value(column, 0) if _is_vector(signature.args[1]) else column
    return _Place(builder, values[0], row, start)


@infer_global(operator.getitem)
class _Reading(AbstractTemplate):
    def generic(self, given: Sequence[types.Type], _: object) -> Signature | None:
        if (index := _index_type(given)) is None:
            return None
        return (VectorType(1) if _is_vector(index) else given[0].dtype)(given[0], index)


@infer_global(operator.setitem)
class _Writing(AbstractTemplate):
    def generic(self, given: Sequence[types.Type], _: object) -> Signature | None:
        if (index := _index_type(given)) is None:
            return None
        number_as = VectorType(1) if _is_vector(index) else given[0].dtype
        value = given[2] if isinstance(given[2], VectorType) else number_as
        return types.none(given[0], index, value)


@lower_builtin(operator.getitem, MatrixType, types.BaseTuple)
def _read(_: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values) -> ir.Value:
    place = _place(builder, signature, values)
    if _is_vector(signature.args[1]):
        return cgutils.pack_array(builder, place.load(1))
    return builder.load(place.number())


@lower_builtin(operator.setitem, MatrixType, types.BaseTuple, types.Any)
def _write(_: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values) -> None:
    place, value = _place(builder, signature, values), values[2]
    if _is_vector(signature.args[1]):
        place.store(cgutils.unpack_tuple(builder, value))
        return
    if isinstance(signature.args[2], VectorType):
        value = builder.extract_element(builder.extract_value(value, 0), WORD(0))
    builder.store(value, place.number())


@intrinsic(prefer_literal=True)
def zeros(_: object, count: types.IntegerLiteral) -> Intrinsic:
    """A vector of `count` registers."""
    vector = VectorType(count.literal_value)
    return vector(count), lambda context, *_: context.get_constant_null(vector)


@intrinsic
def load_like(_: object, like: VectorType, matrix: MatrixType, i: object, j: object) -> Intrinsic:
    """`matrix[i, j:]`, with as many registers as the vector `like`."""

    def emit(_: BaseContext, builder: ir.IRBuilder, __: Signature, values: Values) -> ir.Value:
        return cgutils.pack_array(builder, _Place(builder, *values[1:]).load(like.count))

    return like(like, matrix, types.int64, types.int64), emit


@intrinsic
def transpose_block(
    _: object, out: MatrixType, matrix: MatrixType, i: object, j: object
) -> Intrinsic:
    """Write the square of LANES rows from `matrix[i, j]` on to `out[j, i]`, mirrored."""

    def emit(_: BaseContext, builder: ir.IRBuilder, __: Signature, values: Values) -> None:
        out, matrix, i, j = values

        def rows(of: ir.Value, first: ir.Value) -> list[ir.Value]:
            """Last to first. The matrix's last row stands in for those beyond it."""
            last = builder.sub(builder.extract_value(of, 1), first.type(1))
            wanted = (builder.add(first, first.type(k)) for k in reversed(range(LANES)))
            return [call_llvm(builder, "smin.i64", last.type, row, last) for row in wanted]

        block = [_Place(builder, matrix, row, j).load(1)[0] for row in rows(matrix, i)][::-1]
        half = LANES // 2
        zips = [[k // 2 + start + k % 2 * LANES for k in range(LANES)] for start in (0, half)]
        for _round in range(half.bit_length()):  # log2(LANES) perfect shuffles transpose a square.
            pairs = zip(block[:half], block[half:], strict=True)
            block = [shuffle(builder, a, b, lanes) for a, b in pairs for lanes in zips]
        for row, register in zip(rows(out, j), block[::-1], strict=True):
            _Place(builder, out, row, i).store([register])

    return types.none(out, matrix, types.int64, types.int64), emit
