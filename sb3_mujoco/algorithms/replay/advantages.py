"""Generalized advantage estimation. T steps, N envs."""

import numpy as np


def estimate_advantages(
    rewards: np.ndarray, values: np.ndarray, ends: np.ndarray, gamma: float, gae_lambda: float
) -> np.ndarray:
    """A_t = delta_t + gamma lambda A_(t+1), with delta_t = r_t + gamma V_(t+1) - V_t.

    `rewards` and `ends` are [T, N]. `values` is [T + 1, N], with the value after the last step.
    Nothing is carried across an episode's end.
    """
    goes_on = 1 - ends.astype(np.float32)
    advantages = rewards + gamma * values[1:] * goes_on - values[:-1]
    decays = gamma * gae_lambda * goes_on
    for step in reversed(range(len(advantages) - 1)):
        advantages[step] += decays[step] * advantages[step + 1]
    return advantages
