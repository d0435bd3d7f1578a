"""Distributions over atoms. Each is a column of probabilities."""

import numpy as np

from sb3_mujoco.algorithms.updates.compiled.engine.kernel import kernel, vectors
from sb3_mujoco.algorithms.updates.compiled.engine.matrices import Matrix, zeros
from sb3_mujoco.algorithms.updates.compiled.engine.program import empty, empty_like
from sb3_mujoco.algorithms.updates.compiled.engine.vectors import where
from sb3_mujoco.algorithms.updates.compiled.kernels.functions import clamp, exp, log, nearest

#: Smaller probabilities would turn into subnormal gradients, which are slow.
_LOWEST_POWER = -30.0


@kernel
def softmax(out: Matrix, log_totals: Matrix, logits: Matrix) -> None:
    """The row `log_totals` is what the logits exceed the log-probabilities by."""
    for j in vectors(logits):
        highest, total = logits[0, j:], zeros(1)
        for i in range(1, logits.rows):
            highest = where(logits[i, j:] > highest, logits[i, j:], highest)
        for i in range(logits.rows):
            power = logits[i, j:] - highest
            out[i, j:] = weight = exp(where(power < _LOWEST_POWER, _LOWEST_POWER, power))
            total += weight
        log_totals[0, j:], share = highest + log(total), 1 / total
        for i in range(logits.rows):
            out[i, j:] = share * out[i, j:]


def onto_atoms(probabilities: np.ndarray, starts: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Atom i moves to the place start + i * gap, and is shared between the two atoms next to it."""
    scratch = empty(3, probabilities.shape[1])
    return _onto_atoms(empty_like(probabilities), scratch, probabilities, starts, gaps)


@kernel
def _onto_atoms(out: Matrix, moves: Matrix, p: Matrix, starts: Matrix, gaps: Matrix) -> None:
    last = out.rows - 1
    for i in range(out.rows):
        for j in vectors(out):
            out[i, j:] = 0
    for i in range(out.rows):
        for j in vectors(out):
            place = clamp(starts[0, j:] + i * gaps[0, j:], 0, last)
            below = where(place < last, nearest(place - 0.5), last - 1)  # NaN gets a place too.
            upper_share = p[i, j:] * (place - below)
            moves[0, j:], moves[1, j:], moves[2, j:] = below, p[i, j:] - upper_share, upper_share
        for j in range(out.columns):
            row, lower, upper = int(moves[0, j]), moves[1, j], moves[2, j]
            out[row, j] += lower
            out[row + 1, j] += upper


@kernel
def cross_entropy(
    losses: Matrix, p: Matrix, log_totals: Matrix, logits: Matrix, targets: Matrix, weight: float
) -> None:
    """From the results of `softmax`. It turns `p` into the gradient of the logits."""
    for j in vectors(p):
        loss = zeros(1)
        for i in range(p.rows):
            loss += targets[i, j:] * (log_totals[0, j:] - logits[i, j:])
            p[i, j:] = weight * (p[i, j:] - targets[i, j:])
        losses[0, j:] = weight * loss
