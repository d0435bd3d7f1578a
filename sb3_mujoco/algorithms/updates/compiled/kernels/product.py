"""The matrix product, which is most of an update's work."""

import math
from collections.abc import Callable

import numpy as np

from sb3_mujoco.algorithms.updates.compiled.engine.cpu import HAS_TILES, LANES, REGISTERS
from sb3_mujoco.algorithms.updates.compiled.engine.kernel import Kernel, inlined, kernel, vectors
from sb3_mujoco.algorithms.updates.compiled.engine.matrices import Matrix, load_like, zeros
from sb3_mujoco.algorithms.updates.compiled.engine.program import empty
from sb3_mujoco.algorithms.updates.compiled.engine.tiles import (
    BLOCK,
    TILE,
    claim_tiles,
    multiply_block,
    release_tiles,
)
from sb3_mujoco.algorithms.updates.compiled.engine.vectors import (
    Vector,
    add_pair_products,
    add_product,
    bf16_neighbours,
    bf16_pairs,
    lane_sum,
    where,
)
from sb3_mujoco.algorithms.updates.compiled.kernels.copies import contiguous, has_contiguous_rows

# A tile of the result stays in registers while it is summed, and takes three quarters of them.
_TILE_ROWS = 6
_TILE_REGISTERS = REGISTERS // 8
_TILE_COLUMNS = _TILE_REGISTERS * LANES
#: A large first factor is taken in bands of about so many numbers, which stay in the cache.
_BAND, _WHOLE_TILES = 80_000, math.lcm(_TILE_ROWS, BLOCK)
#: With fewer rows or columns in the result than this, transposing a factor does not pay.
_FEW = 3
NOTHING = np.empty((0, 0), np.float32)


def product(
    a: np.ndarray,
    b: np.ndarray,
    *,
    out: np.ndarray | None = None,
    bias: np.ndarray = NOTHING,
    relu: bool = False,
    gate: np.ndarray = NOTHING,
    bf16: bool = False,
) -> np.ndarray:
    """a @ b + bias, where `bias` is a column. Either factor may be a transposed view.

    Two steps come free with it: `relu`, and ReLU's derivative, which zeroes the result wherever
    `gate` is not positive. With `bf16` the factors are rounded to that format, but not the sums.
    """
    if out is None:
        out = empty(len(a), b.shape[1])
    is_bare = not (bias.size or relu or gate.size or bf16)
    if is_bare and min(out.shape) < _FEW and has_contiguous_rows(a) and has_contiguous_rows(b.T):
        return _dot_rows(out, a, b.T)
    b, floor = contiguous(_paired(b) if bf16 else b), 0.0 if relu else -np.inf
    height = max(_BAND // a.shape[1] // _WHOLE_TILES, 1) * _WHOLE_TILES
    for rows in (slice(top, top + height) for top in range(0, len(a), height)):
        band, rest = _paired(a[rows].T).T if bf16 else a[rows], (b, bias[rows], floor, gate[rows])
        if bf16 and HAS_TILES:
            _amx_product(out[rows], contiguous(band), *rest, empty(BLOCK, BLOCK))
        else:
            (_bf16_product if bf16 else _fp32_product)(out[rows], band, *rest)
    return out


@inlined
def _finish(
    out: Matrix, i: int, j: int, total: Vector, bias: Matrix, floor: float, gate: Matrix
) -> None:
    if bias.rows:
        total += bias[i, 0]
    if gate.rows:
        total = where(load_like(total, gate, i, j) > 0, total, 0)
    out[i, j:] = where(total < floor, floor, total)


def _product_kernel(name: str, add: Callable[..., Vector]) -> Kernel:
    @inlined
    def strip(
        out: Matrix,
        a: Matrix,
        b: Matrix,
        bias: Matrix,
        floor: float,
        gate: Matrix,
        j: int,
        zero: Vector,
    ) -> None:
        """As many columns from j on as `zero` has lanes."""
        i, last = 0, a.rows - 1
        while i + 2 <= last:  # The last row stands in for those that a tile has beyond it.
            i3, i4, i5 = min(i + 3, last), min(i + 4, last), min(i + 5, last)
            t0 = t1 = t2 = t3 = t4 = t5 = zero
            for k in range(b.rows):
                x = load_like(zero, b, k, j)
                t0, t1, t2 = add(t0, a[i, k], x), add(t1, a[i + 1, k], x), add(t2, a[i + 2, k], x)
                t3, t4, t5 = add(t3, a[i3, k], x), add(t4, a[i4, k], x), add(t5, a[i5, k], x)
            _finish(out, i, j, t0, bias, floor, gate)
            _finish(out, i + 1, j, t1, bias, floor, gate)
            _finish(out, i + 2, j, t2, bias, floor, gate)
            _finish(out, i3, j, t3, bias, floor, gate)
            _finish(out, i4, j, t4, bias, floor, gate)
            _finish(out, i5, j, t5, bias, floor, gate)
            i += _TILE_ROWS
        for row in range(i, a.rows):
            total = zero
            for k in range(b.rows):
                total = add(total, a[row, k], load_like(zero, b, k, j))
            _finish(out, row, j, total, bias, floor, gate)

    def multiply(
        out: Matrix, a: Matrix, b: Matrix, bias: Matrix, floor: float, gate: Matrix
    ) -> None:
        n_tiled = out.columns - out.columns % _TILE_COLUMNS
        for j in range(0, n_tiled, _TILE_COLUMNS):
            strip(out, a, b, bias, floor, gate, j, zeros(_TILE_REGISTERS))
        for j in range(n_tiled, out.columns, LANES):
            strip(out, a, b, bias, floor, gate, j, zeros(1))

    strip.__qualname__ = f"{name}_strip"
    return Kernel(multiply, name)


_fp32_product = _product_kernel("fp32_product", add_product)
_bf16_product = _product_kernel("bf16_product", add_pair_products)


@kernel
def _amx_product(
    out: Matrix, a: Matrix, b: Matrix, bias: Matrix, floor: float, gate: Matrix, block: Matrix
) -> None:
    claim_tiles()
    for j in range(0, out.columns, BLOCK):
        for i in range(0, out.rows, BLOCK):
            multiply_block(block, a, b, i, j)
            for row in range(i, min(i + BLOCK, out.rows)):
                for column in range(j, min(j + BLOCK, out.columns), LANES):
                    _finish(out, row, column, block[row - i, column - j :], bias, floor, gate)
    release_tiles()


@kernel
def _dot_rows(out: Matrix, a: Matrix, b: Matrix) -> None:
    for i in range(a.rows):
        for j in range(b.rows):
            total = zeros(1)
            for k in vectors(a):
                total += a[i, k:] * b[j, k:]
            out[i, j] = lane_sum(total)


def _paired(matrix: np.ndarray) -> np.ndarray:
    """Every two rows as one row of `bf16_pairs`. For AMX, zeros fill up its last tiles."""
    half, columns = -(-len(matrix) // 2), matrix.shape[1]
    if HAS_TILES:
        half, columns = half + -half % TILE, columns + -columns % BLOCK
    if has_contiguous_rows(matrix):
        return _pair_rows(empty(half, columns), matrix)
    return _pair_columns(empty(columns, half), matrix.T).T


@inlined
def _or_zeros(x: Matrix, i: int, j: int) -> Vector:
    return x[i, j:] if i < x.rows else zeros(1)


@kernel
def _pair_rows(out: Matrix, x: Matrix) -> None:
    for i in range(out.rows):
        for j in vectors(out):
            out[i, j:] = bf16_pairs(_or_zeros(x, 2 * i, j), _or_zeros(x, 2 * i + 1, j))


@kernel
def _pair_columns(out: Matrix, x: Matrix) -> None:
    for i in range(out.rows):
        for j in vectors(out):
            out[i, j:] = bf16_neighbours(_or_zeros(x, i, 2 * j), _or_zeros(x, i, 2 * j + LANES))
