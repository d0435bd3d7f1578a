"""The inner loops of a matrix product and of a transposition, which work on one tile."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from sb3_mujoco.compiler.llvm.code import Code, Value, Variable
from sb3_mujoco.compiler.llvm.cpu import CPU

#: Intel's AMX has eight tiles, each of so many rows of so many words.
AMX_TILE = 16
#: Palette 1, and then the bytes in a row and the number of rows of each tile.
AMX_LAYOUT = (
    bytes([1]).ljust(16, b"\0")
    + (bytes([4 * AMX_TILE, 0]) * 8).ljust(32, b"\0")
    + (bytes([AMX_TILE]) * 8).ljust(16, b"\0")
)
#: The address of a factor's number, from its row and column in the tile. A sum over several axes
#: has a list of places for one of those.
Address = Callable[[Any, Any], Value]


def widest_tile(*, is_rounded: bool) -> int:
    return 2 * AMX_TILE if is_rounded and CPU.has_amx else CPU.registers // 8 * CPU.lanes


def tile_heights(n_rows: int, width: int, *, is_rounded: bool) -> list[tuple[int, int]]:
    """(count, height) of tiles that cover the rows. A tile's sums take 3/4 of the registers."""
    if is_rounded and CPU.has_amx:
        return [(n_rows // (2 * AMX_TILE), 2 * AMX_TILE)]
    return even_runs(n_rows, min(CPU.registers * 3 // 4 // -(-width // CPU.lanes), 12))


def dots_in_a_tile() -> tuple[int, int]:
    return (4, 6) if CPU.registers == 32 else (3, 4)


def even_runs(total: int, most: int) -> list[tuple[int, int]]:
    """(count, size) of the fewest blocks that cover it, and whose sizes differ by 1 at most."""
    count = -(-total // most)
    size, n_larger = divmod(total, count)
    return [run for run in ((n_larger, size + 1), (count - n_larger, size)) if run[0]]


def multiply(
    code: Code,
    a: Address,
    b: Address,
    ahead: Callable[[Value | int], Value] | None,
    shape: tuple[int, int | Sequence[int], int],
    *,
    is_rounded: bool,
) -> list[list[Value]]:
    """The registers of each row of a @ b. A rounded factor has a pair of bf16 in each word.

    What lies `ahead` is fetched early, since the other core may have written it.
    """
    (height, depth, width), lanes = shape, CPU.lanes
    kind, starts = "i32" if is_rounded else "float", range(0, width, lanes)
    zero = code.number(0, "float").spread(lanes)
    sums = [[Variable(zero) for _ in starts] for _ in range(height)]
    with code.loop(depth) if isinstance(depth, int) else _nested(code, depth) as k:
        if ahead:
            code.run("llvm.prefetch.p0", ahead(k), *(code.number(x, "i32") for x in (0, 3, 1)))
        row = [code.load(b(k, j), kind, lanes, min(lanes, width - j)) for j in starts]
        for i, totals in enumerate(sums):
            x = code.load(a(i, k), kind).spread(lanes)
            for total, y in zip(totals, row, strict=True):
                so_far = total.get()
                total.set(_add_pairs(so_far, x, y) if is_rounded else x.apply("fmuladd", y, so_far))
    return [[total.get() for total in totals] for totals in sums]


def dots(
    code: Code, a: Address, b: Address, shape: tuple[int, Sequence[int], int], *, is_rounded: bool
) -> list[list[Value]]:
    """As `multiply`, where the last axis of the sum lies in the lanes. They are yet to be added."""
    (height, (*outer, last), width), lanes = shape, CPU.lanes
    kind, zero = "i32" if is_rounded else "float", code.number(0, "float").spread(lanes)
    sums = [[Variable(zero) for _ in range(width)] for _ in range(height)]

    def add(k: list[Any], count: int) -> None:
        column = [code.load(a(i, k), kind, lanes, count) for i in range(height)]
        for j in range(width):
            y = code.load(b(k, j), kind, lanes, count)
            for totals, x in zip(sums, column, strict=True):
                so_far = totals[j].get()
                totals[j].set(
                    _add_pairs(so_far, x, y) if is_rounded else x.apply("fmuladd", y, so_far)
                )

    with _nested(code, outer) as places:
        if last >= lanes:
            with code.loop(last // lanes, lanes) as start:
                add([*places, start], lanes)
        if last % lanes:
            add([*places, last // lanes * lanes], last % lanes)
    return [[total.get() for total in totals] for totals in sums]


@contextmanager
def _nested(code: Code, counts: Sequence[int]) -> Iterator[Any]:
    with ExitStack() as loops:
        yield [loops.enter_context(code.loop(count)) for count in counts]


def _add_pairs(total: Value, a: Value, b: Value) -> Value:
    if CPU.has("avx512bf16"):
        pairs = (x.convert("bitcast", "bfloat", 2 * CPU.lanes) for x in (b, a))
        return a.code.call("llvm.x86.avx512bf16.dpbf16ps.512", "float", CPU.lanes, total, *pairs)
    for halves in ((a & (-1 << 16), b & (-1 << 16)), (a << 16, b << 16)):
        x, y = (half.convert("bitcast", "float") for half in halves)
        total = x.apply("fmuladd", y, total)
    return total


def multiply_with_amx(
    code: Code, a: Address, b: Address, depth: int, row_strides: Sequence[int], out: Value
) -> None:
    """2 x 2 tiles of sums, into the dense matrix `out`. Tiles 4 and 5 hold a, 6 and 7 b."""

    def amx(instruction: str, *operands: Value | int) -> None:
        tiles = (code.number(x, "i8") if isinstance(x, int) else x for x in operands)
        code.run(f"llvm.x86.{instruction}", *tiles)

    a_stride, b_stride, stride = (code.number(4 * x, "i64") for x in (*row_strides, 2 * AMX_TILE))
    quarters = list(enumerate(itertools.product((0, 1), repeat=2)))
    for sums, _ in quarters:
        amx("tilezero", sums)
    with code.loop(depth // AMX_TILE, AMX_TILE) as k:
        for half in (0, 1):
            amx("tileloadd64", 4 + half, a(half * AMX_TILE, k), a_stride)
            amx("tileloadd64", 6 + half, b(k, half * AMX_TILE), b_stride)
        for sums, (down, across) in quarters:
            amx("tdpbf16ps", sums, 4 + down, 6 + across)
    for sums, (down, across) in quarters:
        amx("tilestored64", sums, out.at((2 * AMX_TILE * down + across) * AMX_TILE), stride)


def transposed(rows: Sequence[Value]) -> list[Value]:
    """Of a square. Each round swaps the corners of blocks, from single numbers up to halves."""
    rows, size, step = list(rows), len(rows), 1
    while step < size:
        for i in (i for i in range(size) if not i & step):
            a, b = rows[i], rows[i + step]
            rows[i] = a.shuffle(b, [size + j - step if j & step else j for j in range(size)])
            rows[i + step] = a.shuffle(b, [size + j if j & step else j + step for j in range(size)])
        step *= 2
    return rows
