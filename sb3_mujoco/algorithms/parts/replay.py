"""Sampling from SB3's replay buffers with less overhead, and n-step returns for dict observations.

The random draws are SB3's own, in its order, so one seed gives the same batches here and there.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from stable_baselines3.common.buffers import DictReplayBuffer, NStepReplayBuffer, ReplayBuffer
from stable_baselines3.common.type_aliases import DictReplayBufferSamples, ReplayBufferSamples
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor

from sb3_mujoco.algorithms.parts.device_rows import DeviceRows, upload


class Batch(NamedTuple):
    """B transitions as flat fp32 rows. A value's target is `rewards + bootstrap * next value`."""

    observations: Tensor  # [2B, features]: the B observations, then the B next observations
    actions: Tensor  # [B, A]
    rewards: Tensor  # [B, 1]
    bootstrap: Tensor  # [B, 1]: gamma^steps, or 0 after a termination


class _Window(NamedTuple):
    """Up to n steps from each sampled transition. All are [B]."""

    last: np.ndarray  # where the last step is stored, as row * n_envs + env
    rewards: np.ndarray
    discounts: np.ndarray
    terminated: np.ndarray


class Sampler:
    """Draws normalized batches from any replay buffer of Box observations.

    For a GPU, the observations and actions of SB3's plain buffers are kept there as well.
    """

    def __init__(self, buffer: ReplayBuffer, *, on_device: bool) -> None:
        self.buffer = buffer
        is_stock = type(buffer) in (ReplayBuffer, NStepReplayBuffer)
        self._is_plain = is_stock and not buffer.optimize_memory_usage
        self._rows = DeviceRows(buffer) if on_device and self._is_plain else None

    def catch_up(self, timesteps: int) -> None:
        """Call this before sampling, whenever the model has stepped."""
        if self._rows is not None:
            self._rows.catch_up(timesteps)

    def sample(self, batch_size: int, gamma: float, normalizer: VecNormalize | None) -> Batch:
        buffer = self.buffer
        if not self._is_plain:
            return _sample_through_buffer(buffer, batch_size, gamma, normalizer)
        first = _draw_envs(buffer, np.random.randint(0, buffer.size(), size=batch_size))
        n_steps, gamma = getattr(buffer, "n_steps", 1), getattr(buffer, "gamma", gamma)
        window = _look_ahead(buffer, first, n_steps, gamma, normalizer)
        columns = (window.rewards[:, None], (window.discounts * ~window.terminated)[:, None])
        if self._rows is not None:
            rows = self._rows.take(first, window.last, normalizer)
            return Batch(*rows, *(upload(column, buffer.device).float() for column in columns))
        observations = np.concatenate(
            (_take(buffer.observations, first), _take(buffer.next_observations, window.last))
        )
        if normalizer is not None:
            observations = normalizer.normalize_obs(observations)  # type: ignore[assignment]
        arrays = (observations.reshape(2 * batch_size, -1), _take(buffer.actions, first), *columns)
        return Batch(*(torch.from_numpy(array).float() for array in arrays))


def _sample_through_buffer(
    buffer: ReplayBuffer, batch_size: int, gamma: float, normalizer: VecNormalize | None
) -> Batch:
    data = buffer.sample(batch_size, env=normalizer)
    discounts = gamma if data.discounts is None else data.discounts
    observations = torch.cat((data.observations, data.next_observations)).flatten(1).float()
    return Batch(observations, data.actions.float(), data.rewards, (1 - data.dones) * discounts)


def _draw_envs(buffer: ReplayBuffer, rows: np.ndarray) -> np.ndarray:
    if buffer.n_envs == 1:  # SB3's draw from one value takes nothing from the random stream.
        return rows
    return rows * buffer.n_envs + np.random.randint(0, buffer.n_envs, size=len(rows))


def _take(array: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Index the [row, env] axes as one, which is several times faster than indexing both."""
    return array.reshape(-1, *array.shape[2:]).take(places, axis=0)


def _look_ahead(
    buffer: ReplayBuffer,
    first: np.ndarray,
    n_steps: int,
    gamma: float,
    normalizer: VecNormalize | None,
) -> _Window:
    """Follow each transition for `n_steps`, or to its episode's end or the newest stored step."""
    last, steps = first, np.ones(len(first), dtype=np.intp)
    rewards = _rewards(buffer, first, normalizer)
    newest = (buffer.pos - 1) % buffer.buffer_size
    for ahead in range(1, n_steps):
        goes_on = (buffer.dones.take(last) == 0) & (last // buffer.n_envs != newest)
        last = (last + goes_on * buffer.n_envs) % buffer.rewards.size
        rewards += gamma**ahead * _rewards(buffer, last, normalizer) * goes_on
        steps += goes_on
    discounts = (gamma ** np.arange(n_steps + 1)).astype(np.float32).take(steps)
    return _Window(last, rewards, discounts, buffer.dones.take(last) > buffer.timeouts.take(last))


def _rewards(
    buffer: ReplayBuffer, places: np.ndarray, normalizer: VecNormalize | None
) -> np.ndarray:
    rewards = buffer.rewards.take(places)
    return rewards if normalizer is None else normalizer.normalize_reward(rewards)


def n_step_samples(
    buffer: Any,
    rows: np.ndarray,
    normalizer: VecNormalize | None,
    take: Callable[[np.ndarray, np.ndarray], tuple[Any, Any]],
) -> ReplayBufferSamples | DictReplayBufferSamples:
    """SB3's samples, over the `n_steps` of `buffer`.

    `take` gives the observations at its first places, and the next observations at its second.
    """
    first = _draw_envs(buffer, rows)
    window = _look_ahead(buffer, first, buffer.n_steps, buffer.gamma, normalizer)

    def tensors(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: tensors(part) for key, part in value.items()}
        return buffer.to_torch(value, copy=False)

    now, later = (tensors(buffer._normalize_obs(x, normalizer)) for x in take(first, window.last))
    dones, rewards, discounts = (
        tensors(column.astype(np.float32)[:, None])
        for column in (window.terminated, window.rewards, window.discounts)
    )
    samples = DictReplayBufferSamples if isinstance(now, dict) else ReplayBufferSamples
    return samples(now, tensors(_take(buffer.actions, first)), later, dones, rewards, discounts)


class NStepDictReplayBuffer(DictReplayBuffer):
    """SB3's buffer for dict observations, with the n-step returns that SB3 lacks for them."""

    def __init__(self, *args: Any, n_steps: int = 3, gamma: float = 0.99, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.n_steps = n_steps
        self.gamma = gamma

    def _get_samples(self, batch_inds: np.ndarray, env: VecNormalize | None = None) -> Any:
        def take(first: np.ndarray, last: np.ndarray) -> tuple[Any, Any]:
            now = {key: _take(array, first) for key, array in self.observations.items()}
            return now, {key: _take(array, last) for key, array in self.next_observations.items()}

        return n_step_samples(self, batch_inds, env, take)
