"""Bringing matrices into the layout that the other kernels work on."""

import itertools

import numpy as np

from sb3_mujoco.algorithms.updates.compiled.engine.cpu import LANES
from sb3_mujoco.algorithms.updates.compiled.engine.kernel import kernel, vectors
from sb3_mujoco.algorithms.updates.compiled.engine.matrices import Integers, Matrix, transpose_block
from sb3_mujoco.algorithms.updates.compiled.engine.program import empty


def has_contiguous_rows(matrix: np.ndarray) -> bool:
    return matrix.shape[1] == 1 or matrix.strides[1] == matrix.itemsize


def contiguous(matrix: np.ndarray) -> np.ndarray:
    """`matrix` itself, or a copy of it if it is the transpose of one."""
    return matrix if has_contiguous_rows(matrix) else stack(matrix)


def stack(*matrices: np.ndarray) -> np.ndarray:
    """The rows of one after the other, in a new matrix."""
    ends = list(itertools.accumulate(map(len, matrices)))
    out = empty(ends[-1], matrices[0].shape[1])
    for rows, matrix in zip(np.split(out, ends[:-1]), matrices, strict=True):
        copy(rows, matrix)
    return out


def copy(out: np.ndarray, x: np.ndarray) -> np.ndarray:
    return _copy(out, x) if has_contiguous_rows(x) else _transpose(out, x.T)


@kernel
def take_columns(out: Matrix, table: Matrix, order: Integers, cursor: Integers) -> None:
    """As columns, the rows of `table` that `order` lists from the place `cursor` on."""
    for j in range(out.columns):
        row = order[0, cursor[0, 0] + j]
        for i in range(out.rows):
            out[i, j] = table[row, i]


@kernel
def _copy(out: Matrix, x: Matrix) -> None:
    for i in range(x.rows):
        for j in vectors(x):
            out[i, j:] = x[i, j:]


@kernel
def _transpose(out: Matrix, x: Matrix) -> None:
    for i in range(0, x.rows, LANES):
        for j in vectors(x):
            transpose_block(out, x, i, j)
