"""PPO's action distributions, with their gradients."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sb3_mujoco.algorithms.updates.compiled.engine.elementwise import elementwise
from sb3_mujoco.algorithms.updates.compiled.engine.program import empty_like
from sb3_mujoco.algorithms.updates.compiled.engine.vectors import Vector, where
from sb3_mujoco.algorithms.updates.compiled.kernels.arithmetic import add
from sb3_mujoco.algorithms.updates.compiled.kernels.copies import stack
from sb3_mujoco.algorithms.updates.compiled.kernels.functions import exp
from sb3_mujoco.algorithms.updates.compiled.kernels.reductions import (
    column_sums,
    log_softmax,
    row_means,
    row_sums,
)

_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)


class Evaluation(NamedTuple):
    log_prob: np.ndarray
    entropy: np.ndarray  # 1 x 1: the mean over the transitions
    #: (dL/d(log_prob), dL/d(entropy)) -> dL/d(head)
    backward: Callable[[np.ndarray, float], np.ndarray]


class GaussianHead:
    """The network gives the means. The column `log_std` is a parameter of its own."""

    def __init__(self, log_std: np.ndarray, d_log_std: np.ndarray) -> None:
        self._log_std, self._d_log_std = log_std, d_log_std

    def scores(self, head: np.ndarray, noise: np.ndarray) -> np.ndarray:
        return _gaussian_sample(head, self._log_std, noise)

    def actions(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def evaluate(self, head: np.ndarray, actions: np.ndarray) -> Evaluation:
        log_densities, z = _gaussian(head, self._log_std, actions)

        def backward(d_log_prob: np.ndarray, d_entropy: float) -> np.ndarray:
            d_mean, d_log_std = _gaussian_backward(z, self._log_std, d_log_prob)
            add(row_sums(d_log_std), d_entropy, out=self._d_log_std)
            return d_mean

        entropy = column_sums(add(self._log_std, _HALF_LOG_2PI + 0.5))
        return Evaluation(column_sums(log_densities), entropy, backward)


class CategoricalHead:
    """The network gives the logits of each dimension's choices, end to end."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self._starts = list(itertools.accumulate(sizes[:-1]))

    def scores(self, head: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """The highest probability over exponential noise is a draw, as in `torch.multinomial`."""
        return _over_noise(stack(*self._log_ps(head)), noise)

    def actions(self, scores: np.ndarray) -> np.ndarray:
        """From a row of scores for each observation."""
        return np.stack([part.argmax(1) for part in np.split(scores, self._starts, 1)], 1)

    def evaluate(self, head: np.ndarray, actions: np.ndarray) -> Evaluation:
        log_ps = self._log_ps(head)
        choices = [np.arange(len(log_p), dtype=np.float32)[:, None] for log_p in log_ps]
        dimensions = list(zip(log_ps, choices, actions[:, None], strict=True))
        picked, surprises = zip(*itertools.starmap(_categorical, dimensions), strict=True)
        entropies = [column_sums(each) for each in surprises]

        def backward(d_log_prob: np.ndarray, d_entropy: float) -> np.ndarray:
            pulls = d_log_prob, d_entropy / head.shape[1]
            pairs = zip(dimensions, entropies, strict=True)
            return stack(
                *(_categorical_backward(*each, entropy, *pulls) for each, entropy in pairs)
            )

        entropy = row_means(column_sums(stack(*entropies)))
        return Evaluation(column_sums(stack(*picked)), entropy, backward)

    def _log_ps(self, head: np.ndarray) -> list[np.ndarray]:
        return [log_softmax(empty_like(logits), logits) for logits in np.split(head, self._starts)]


@elementwise
def _gaussian_sample(mean: Vector, log_std: Vector, noise: Vector) -> Vector:
    return mean + exp(log_std) * noise


@elementwise
def _gaussian(mean: Vector, log_std: Vector, action: Vector) -> tuple[Vector, Vector]:
    z = (action - mean) * exp(-log_std)
    return -(0.5 * z * z + log_std + _HALF_LOG_2PI), z


@elementwise
def _gaussian_backward(z: Vector, log_std: Vector, d_log_prob: Vector) -> tuple[Vector, Vector]:
    return d_log_prob * z * exp(-log_std), d_log_prob * (z * z - 1)


@elementwise
def _over_noise(log_p: Vector, noise: Vector) -> Vector:
    return exp(log_p) / noise


@elementwise
def _categorical(log_p: Vector, choice: Vector, action: Vector) -> tuple[Vector, Vector]:
    """The terms of the action's log-probability, and those of the entropy."""
    return where(abs(choice - action) < 0.5, log_p, 0), -exp(log_p) * log_p


@elementwise
def _categorical_backward(
    log_p: Vector,
    choice: Vector,
    action: Vector,
    entropy: Vector,
    d_log_prob: Vector,
    d_entropy: Vector,
) -> Vector:
    p, one_hot = exp(log_p), where(abs(choice - action) < 0.5, 1, 0)
    return d_log_prob * (one_hot - p) - d_entropy * p * (log_p + entropy)
