"""BatchNorm with its ReLU, and rows that are scaled to a length.

For each row of x, `moments` has a column (mean, 1 / std), and `affine` a column (gain, shift)
or only the gain.
"""

from sb3_mujoco.algorithms.updates.compiled.engine.cpu import LANES
from sb3_mujoco.algorithms.updates.compiled.engine.kernel import inlined, kernel, vectors
from sb3_mujoco.algorithms.updates.compiled.engine.matrices import Matrix, zeros
from sb3_mujoco.algorithms.updates.compiled.engine.vectors import Vector, lane_sum, sqrt, where


@kernel
def batch_moments(
    moments: Matrix, means: Matrix, variances: Matrix, x: Matrix, eps: float, momentum: float
) -> None:
    """The rows of running `means` and `variances` move towards the batch's, as in torch."""
    count, n_whole = x.columns, x.columns - x.columns % LANES
    for i in range(x.rows):
        origin = x[i, 0]  # From so near the mean, one pass loses no digits.
        total = squares = zeros(1)
        for j in range(0, n_whole, LANES):
            total += x[i, j:] - origin
            squares += (x[i, j:] - origin) * (x[i, j:] - origin)
        total, squares = lane_sum(total), lane_sum(squares)
        for j in range(n_whole, count):
            total += x[i, j] - origin
            squares += (x[i, j] - origin) * (x[i, j] - origin)
        offset = total * (1 / count)
        moments[0, i], moments[1, i] = origin + offset, squares * (1 / count) - offset * offset
    for i in vectors(moments):
        mean, variance = moments[0, i:], abs(moments[1, i:])
        means[0, i:] += momentum * (mean - means[0, i:])
        variances[0, i:] += momentum * (variance * (count / (count - 1)) - variances[0, i:])
        moments[1, i:] = 1 / sqrt(variance + eps)


@kernel
def running_moments(moments: Matrix, means: Matrix, variances: Matrix, eps: float) -> None:
    for i in vectors(moments):
        moments[0, i:], moments[1, i:] = means[0, i:], 1 / sqrt(variances[0, i:] + eps)


@inlined
def _terms(moments: Matrix, affine: Matrix, i: int) -> tuple[Vector, Vector, Vector]:
    shift = zeros(1) + affine[1, i] if affine.rows > 1 else zeros(1)
    return zeros(1) + moments[0, i], zeros(1) + affine[0, i] * moments[1, i], shift


@kernel
def normalize(out: Matrix, x: Matrix, moments: Matrix, affine: Matrix, floor: float) -> None:
    for i in range(x.rows):
        mean, scale, shift = _terms(moments, affine, i)
        for j in vectors(x):
            y = (x[i, j:] - mean) * scale + shift
            out[i, j:] = where(y < floor, floor, y)


@kernel
def normalize_backward(
    d: Matrix, d_affine: Matrix, x: Matrix, moments: Matrix, affine: Matrix, floor: float
) -> None:
    """Turns d = dL/dy into dL/dx. With no rows in `d_affine`, the moments count as constants."""
    for i in range(x.rows):
        mean, scale, shift = _terms(moments, affine, i)
        pulls = twists = zeros(1)
        for j in vectors(x):
            centred = x[i, j:] - mean
            pull = where(centred * scale + shift <= floor, 0, d[i, j:])
            pulls += pull
            twists += pull * centred
            d[i, j:] = scale * pull
        if d_affine.rows:
            d_gain, d_shift = lane_sum(twists) * moments[1, i], lane_sum(pulls)
            d_affine[0, i] = d_gain
            if d_affine.rows > 1:
                d_affine[1, i] = d_shift
            share = scale * (1 / x.columns)
            offset, slope = share * d_shift, share * d_gain * moments[1, i]
            for j in vectors(x):
                d[i, j:] = d[i, j:] - offset - slope * (x[i, j:] - mean)


@kernel
def scale_rows(x: Matrix, length: float) -> None:
    """In place."""
    for i in range(x.rows):
        squares = zeros(1)
        for j in vectors(x):
            squares += x[i, j:] * x[i, j:]
        scale = length / sqrt(lane_sum(squares))
        for j in vectors(x):
            x[i, j:] = scale * x[i, j:]
