"""The critics' losses. Each gives a row with every transition's share of the loss, and dL/dQ."""

import numpy as np

from sb3_mujoco.algorithms.updates.compiled.engine.elementwise import elementwise
from sb3_mujoco.algorithms.updates.compiled.engine.kernel import kernel, vectors
from sb3_mujoco.algorithms.updates.compiled.engine.matrices import Matrix, zeros
from sb3_mujoco.algorithms.updates.compiled.engine.program import empty, empty_like
from sb3_mujoco.algorithms.updates.compiled.engine.vectors import Vector
from sb3_mujoco.algorithms.updates.compiled.kernels.functions import clamp


@elementwise
def squared_error(value: Vector, target: Vector, weight: Vector) -> tuple[Vector, Vector]:
    error = value - target
    return weight * error * error, 2 * weight * error


def quantile_huber(
    quantiles: np.ndarray, targets: np.ndarray, weight: float
) -> tuple[np.ndarray, np.ndarray]:
    """`weight` times the mean over all pairs of a quantile and a target.

    For a pair, with e = target - quantile, c = clamp(e, -1, 1) and the quantile's level tau:
        -d(loss)/d(quantile) = |tau - (e < 0)| * c = (tau - 1/2) |c| + c / 2
        loss = that * (e - c / 2)
    """
    losses, gradient = empty(1, quantiles.shape[1]), empty_like(quantiles)
    scale = weight / (len(quantiles) * len(targets))
    return _quantile_huber(losses, gradient, quantiles, targets, scale), gradient


@kernel
def _quantile_huber(
    losses: Matrix, gradient: Matrix, quantiles: Matrix, targets: Matrix, scale: float
) -> None:
    for j in vectors(quantiles):
        total = zeros(1)
        for i in range(quantiles.rows):
            quantile, tilt = quantiles[i, j:], (i + 0.5) / quantiles.rows - 0.5
            pulls = loss = zeros(1)
            for k in range(targets.rows):
                error = targets[k, j:] - quantile
                clamped = clamp(error, -1, 1)
                pull = tilt * abs(clamped) + 0.5 * clamped
                pulls += pull
                loss += pull * (error - 0.5 * clamped)
            gradient[i, j:] = -scale * pulls
            total += loss
        losses[0, j:] = scale * total
