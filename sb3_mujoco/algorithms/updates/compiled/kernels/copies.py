"""Bringing matrices into the layout that the other kernels work on."""

import itertools

import numpy as np

from sb3_mujoco.algorithms.updates.compiled.engine.cpu import LANES
from sb3_mujoco.algorithms.updates.compiled.engine.kernel import kernel, vectors
from sb3_mujoco.algorithms.updates.compiled.engine.matrices import Matrix, transpose_block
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
        if has_contiguous_rows(matrix):
            copy(rows, matrix)
        else:
            _transpose(rows, matrix.T)
    return out


@kernel
def copy(out: Matrix, x: Matrix) -> None:
    for i in range(x.rows):
        for j in vectors(x):
            out[i, j:] = x[i, j:]


@kernel
def _transpose(out: Matrix, x: Matrix) -> None:
    for i in range(0, x.rows, LANES):
        for j in vectors(x):
            transpose_block(out, x, i, j)
