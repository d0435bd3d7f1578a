"""SAC's policy: a = tanh(mean + std * noise). The actor's head is the means, then the log-stds."""

import math
from typing import NamedTuple

import numpy as np
from stable_baselines3.sac.policies import LOG_STD_MAX, LOG_STD_MIN

from sb3_mujoco.algorithms.updates.compiled.engine.elementwise import elementwise
from sb3_mujoco.algorithms.updates.compiled.engine.vectors import Vector, where
from sb3_mujoco.algorithms.updates.compiled.kernels.copies import contiguous, stack
from sb3_mujoco.algorithms.updates.compiled.kernels.functions import clamp, exp, log, tanh
from sb3_mujoco.algorithms.updates.compiled.kernels.reductions import column_sums

_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)
_EPS = 1e-6  # SB3's, inside the logarithm of tanh's slope


class SquashedSample(NamedTuple):
    actions: np.ndarray
    log_prob: np.ndarray
    log_std: np.ndarray
    noise: np.ndarray

    @classmethod
    def draw(cls, head: np.ndarray, noise: np.ndarray) -> "SquashedSample":
        (mean, log_std), noise = np.split(head, 2), contiguous(noise)
        actions, log_densities = _sample(mean, log_std, noise)
        return cls(actions, column_sums(log_densities), log_std, noise)

    def head_gradient(self, d_actions: np.ndarray, d_log_prob: np.ndarray) -> np.ndarray:
        return stack(*_backward(self.actions, self.log_std, self.noise, d_actions, d_log_prob))


@elementwise
def _sample(mean: Vector, log_std: Vector, noise: Vector) -> tuple[Vector, Vector]:
    log_std = clamp(log_std, LOG_STD_MIN, LOG_STD_MAX)
    action = tanh(mean + exp(log_std) * noise)
    log_slope = log(1 - action * action + _EPS)
    return action, -(0.5 * noise * noise + log_std + _HALF_LOG_2PI + log_slope)


@elementwise
def _backward(
    action: Vector, log_std: Vector, noise: Vector, d_action: Vector, d_log_prob: Vector
) -> tuple[Vector, Vector]:
    slope = 1 - action * action
    d_mean = (d_action + d_log_prob * 2 * action / (slope + _EPS)) * slope
    is_free = (log_std >= LOG_STD_MIN) & (log_std <= LOG_STD_MAX)
    return d_mean, where(is_free, d_mean * exp(log_std) * noise - d_log_prob, 0)
