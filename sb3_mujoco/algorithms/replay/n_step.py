"""n-step returns over the arrays of any replay buffer, with the random draws of SB3's own."""

from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch
from stable_baselines3.common.buffers import DictReplayBuffer, ReplayBuffer
from stable_baselines3.common.type_aliases import DictReplayBufferSamples, ReplayBufferSamples
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor

#: Observations of several envs or transitions.
Rows = np.ndarray | dict[str, np.ndarray]


def each_part(function: Callable[..., Any], *observations: Any) -> Any:
    """`function` of the observations, or of each entry if they are dicts."""
    if isinstance(first := observations[0], dict):
        return {key: function(*(each[key] for each in observations)) for key in first}
    return function(*observations)


def flat(array: np.ndarray) -> np.ndarray:
    """With the [row, env] axes as one, whose *places* are row * n_envs + env."""
    return array.reshape(-1, *array.shape[2:])


def draw_envs(buffer: ReplayBuffer, rows: np.ndarray) -> np.ndarray:
    if buffer.n_envs == 1:  # SB3's draw from one value takes nothing from the random stream.
        return rows
    return rows * buffer.n_envs + np.random.randint(0, buffer.n_envs, size=len(rows))


class Window(NamedTuple):
    """Up to n steps from each sampled transition. All are [B], as tensors or as NumPy's arrays."""

    #: The place of the last step.
    last: Any
    #: Those of each step, and their discounts, which are 0 past the last step.
    rewards: list[Any]
    weights: list[Any]
    discounts: Any
    is_terminal: Any

    def summed(self, rewards: Sequence[Any]) -> Any:
        first, *others = (weight * x for weight, x in zip(self.weights, rewards, strict=True))
        return sum(others, first)


def look_ahead(
    tables: Any, first: Tensor | np.ndarray, n_steps: int, gamma: float, newest_row: int
) -> Window:
    """Follow each transition for `n_steps`, or to its episode's end or the newest stored step.

    A compiled step gives tensors. Outside of one, NumPy is several times as fast on so few numbers.
    """
    xp: Any = torch if isinstance(first, Tensor) else np
    last, rewards, n_envs = first, [tables.rewards[first]], tables.n_envs
    weights = [xp.ones_like(rewards[0])]
    discounts = weights[0] * gamma
    for _ in range(1, n_steps):
        is_older = (last < newest_row * n_envs) | (last >= (newest_row + 1) * n_envs)
        goes_on = is_older & (tables.dones[last] == 0)
        last = xp.where(goes_on, last + n_envs, last)
        last = xp.where(last < len(tables.rewards), last, last - len(tables.rewards))
        rewards.append(tables.rewards[last])
        weights.append(xp.where(goes_on, discounts, 0))
        discounts = xp.where(goes_on, discounts * gamma, discounts)
    return Window(last, rewards, weights, discounts, tables.dones[last] > tables.timeouts[last])


def samples_at(
    buffer: Any, first: np.ndarray, n_steps: int, gamma: float, normalizer: VecNormalize | None
) -> ReplayBufferSamples | DictReplayBufferSamples:
    """SB3's samples from these places. A buffer with a `take` has its observations elsewhere."""
    columns = {x: flat(getattr(buffer, x)) for x in ("rewards", "dones", "timeouts")}
    tables = SimpleNamespace(n_envs=buffer.n_envs, **columns)
    window = look_ahead(tables, first, n_steps, float(gamma), (buffer.pos - 1) % buffer.buffer_size)
    rewards = [buffer._normalize_reward(x, normalizer) for x in window.rewards]
    to_torch = partial(buffer.to_torch, copy=False)

    def observations(name: str, places: np.ndarray) -> Any:
        if hasattr(buffer, "take"):
            rows = buffer.take(name, places)
        else:
            rows = each_part(lambda x: flat(x)[places], getattr(buffer, name))
        return each_part(to_torch, buffer._normalize_obs(rows, normalizer))

    now, later = observations("observations", first), observations("next_observations", window.last)
    ends = (window.is_terminal, window.summed(rewards), window.discounts)
    samples = DictReplayBufferSamples if isinstance(now, dict) else ReplayBufferSamples
    actions = to_torch(flat(buffer.actions)[first])
    return samples(now, actions, later, *(to_torch(x[:, None].astype(np.float32)) for x in ends))


class NStepDictReplayBuffer(DictReplayBuffer):
    """SB3's buffer for dict observations, with the n-step returns that SB3 lacks for them."""

    def __init__(self, *args: Any, n_steps: int = 3, gamma: float = 0.99, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.n_steps = n_steps
        self.gamma = gamma

    def _get_samples(self, batch_inds: np.ndarray, env: VecNormalize | None = None) -> Any:
        return samples_at(self, draw_envs(self, batch_inds), self.n_steps, self.gamma, env)
