"""Sums, minima and normalization, along the rows or the columns of a matrix."""

import numpy as np

from sb3_mujoco.algorithms.updates.compiled.engine.kernel import kernel, vectors
from sb3_mujoco.algorithms.updates.compiled.engine.matrices import Matrix, zeros
from sb3_mujoco.algorithms.updates.compiled.engine.program import empty, empty_like
from sb3_mujoco.algorithms.updates.compiled.engine.vectors import lane_sum, sqrt, where
from sb3_mujoco.algorithms.updates.compiled.kernels.functions import exp, log
from sb3_mujoco.algorithms.updates.compiled.kernels.product import product


def row_sums(x: np.ndarray, scale: float = 1, out: np.ndarray | None = None) -> np.ndarray:
    """A column, with the sum of each row times `scale`."""
    return product(x, np.full((1, x.shape[1]), scale, np.float32).T, out=out)


def row_means(x: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    return row_sums(x, 1 / x.shape[1], out)


def column_sums(x: np.ndarray, scale: float = 1, out: np.ndarray | None = None) -> np.ndarray:
    """A row, with the sum of each column times `scale`."""
    return product(np.full((1, len(x)), scale, np.float32), x, out=out)


def column_means(x: np.ndarray) -> np.ndarray:
    return column_sums(x, 1 / len(x))


def lowest(x: np.ndarray, d_lowest: float = 0) -> tuple[np.ndarray, np.ndarray]:
    """The lowest of each column, and the gradient of `x` for that row's gradient `d_lowest`."""
    gradient = empty_like(x)
    return _lowest(empty(1, x.shape[1]), gradient, x, float(d_lowest)), gradient


@kernel
def _lowest(out: Matrix, gradient: Matrix, x: Matrix, d_out: float) -> None:
    for j in vectors(x):
        least = x[0, j:]
        for i in range(1, x.rows):
            least = where(x[i, j:] >= least, least, x[i, j:])
        out[0, j:] = least
        unclaimed = zeros(1) + d_out  # Of equal numbers, the first takes it all.
        for i in range(x.rows):
            gradient[i, j:] = where(x[i, j:] <= least, unclaimed, 0)
            unclaimed = where(x[i, j:] <= least, 0, unclaimed)


@kernel
def move_highest_last(x: Matrix, count: int) -> None:
    """In each column, by the first `count` passes of a bubble sort."""
    for j in vectors(x):
        for end in range(x.rows, x.rows - count, -1):
            highest = x[0, j:]
            for i in range(1, end):
                other = x[i, j:]
                x[i - 1, j:] = where(other < highest, other, highest)
                highest = where(other < highest, highest, other)
            x[end - 1, j:] = highest


@kernel
def log_softmax(out: Matrix, x: Matrix) -> None:
    """Of each column."""
    for j in vectors(x):
        highest, total = x[0, j:], zeros(1)
        for i in range(1, x.rows):
            highest = where(x[i, j:] > highest, x[i, j:], highest)
        for i in range(x.rows):
            total += exp(x[i, j:] - highest)
        log_total = log(total)
        for i in range(x.rows):
            out[i, j:] = x[i, j:] - highest - log_total


@kernel
def standardize(x: Matrix, eps: float) -> None:
    """Each row in place, to (x - mean) / (std + eps), with the unbiased std."""
    for i in range(x.rows):
        total = squares = zeros(1)
        for j in vectors(x):
            total += x[i, j:]
        mean = lane_sum(total) / x.columns
        for j in vectors(x):
            x[i, j:] = x[i, j:] - mean
            squares += x[i, j:] * x[i, j:]
        std = sqrt(lane_sum(squares) / (x.columns - 1))
        for j in vectors(x):
            x[i, j:] = x[i, j:] / (std + eps)
