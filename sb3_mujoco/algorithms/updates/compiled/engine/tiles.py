"""Intel's AMX, which multiplies bf16 matrices some ten times as fast as its vectors can.

It has eight tiles, each of 16 rows as wide as a vector.
"""

import itertools

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.typing.templates import Signature
from numba.extending import intrinsic

from sb3_mujoco.algorithms.updates.compiled.engine.matrices import (
    Intrinsic,
    MatrixType,
    Place,
    Values,
)
from sb3_mujoco.algorithms.updates.compiled.engine.vectors import call_llvm

#: The rows and the columns of a tile, and those of the 2 x 2 tiles that `multiply_block` sums in.
TILE, BLOCK = 16, 32
_N_TILES = 8
#: The first of the tiles that hold the sums, the rows of `a` and the columns of `b`.
_SUMS, _A, _B = 0, 4, 6
#: Palette 1, and then the bytes in a row and the number of rows of each tile.
_LAYOUT = (
    bytes([1]).ljust(16, b"\0")
    + (bytes([4 * TILE, 0]) * _N_TILES).ljust(32, b"\0")
    + (bytes([TILE]) * _N_TILES).ljust(16, b"\0")
)


def _amx(builder: ir.IRBuilder, instruction: str, *operands: ir.Value | int) -> None:
    """A Python int is the number of a tile."""
    values = (ir.IntType(8)(x) if isinstance(x, int) else x for x in operands)
    call_llvm(builder, f"x86.{instruction}", ir.VoidType(), *values)


@intrinsic
def claim_tiles(_: object) -> Intrinsic:
    def emit(context: BaseContext, builder: ir.IRBuilder, *_: object) -> None:
        layout = context.insert_const_bytes(builder.module, _LAYOUT, "tile_layout")
        _amx(builder, "ldtilecfg", layout)

    return types.none(), emit


@intrinsic
def release_tiles(_: object) -> Intrinsic:
    return types.none(), lambda _, builder, *__: _amx(builder, "tilerelease")


@intrinsic
def multiply_block(
    _: object, block: MatrixType, a: MatrixType, b: MatrixType, i: object, j: object
) -> Intrinsic:
    """block = a[i : i + BLOCK] @ b[:, j : j + BLOCK], for bf16 pairs that fill whole tiles."""

    def emit(_: BaseContext, builder: ir.IRBuilder, __: Signature, values: Values) -> None:
        block, a, b, i, j = values
        number, quarters = i.type, list(enumerate(itertools.product((0, 1), repeat=2), _SUMS))

        def memory(matrix: ir.Value, row: ir.Value, column: ir.Value) -> Values:
            start = Place(builder, matrix, row, column).register()
            stride = builder.mul(builder.extract_value(matrix, 3), number(4))
            return builder.bitcast(start, cgutils.voidptr_t), stride

        for sums, _quarter in quarters:
            _amx(builder, "tilezero", sums)
        depth = builder.extract_value(b, 1)
        with cgutils.for_range_slice(builder, number(0), depth, number(TILE)) as (k, _count):
            for half in (0, 1):
                row, column = (builder.add(first, number(half * TILE)) for first in (i, j))
                _amx(builder, "tileloadd64", _A + half, *memory(a, row, k))
                _amx(builder, "tileloadd64", _B + half, *memory(b, k, column))
            for sums, (down, across) in quarters:
                _amx(builder, "tdpbf16ps", sums, _A + down, _B + across)
        for sums, (down, across) in quarters:
            corner = number(down * TILE), number(across * TILE)
            _amx(builder, "tilestored64", sums, *memory(block, *corner))

    return types.none(block, a, b, types.int64, types.int64), emit
