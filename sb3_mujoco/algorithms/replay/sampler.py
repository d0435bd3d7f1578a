"""Sampling from SB3's replay buffers with less overhead.

The random draws are SB3's own, in its order, so one seed gives the same batches here and there.
"""

from typing import NamedTuple

import numpy as np
import torch
from stable_baselines3.common.buffers import NStepReplayBuffer, ReplayBuffer
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor

from sb3_mujoco.algorithms.replay.device_rows import DeviceRows, upload
from sb3_mujoco.algorithms.replay.n_step import draw_envs, look_ahead, take_rows


class Batch(NamedTuple):
    """B transitions as flat fp32 rows. A value's target is `rewards + bootstrap * next value`."""

    observations: Tensor  # [2B, features]: the B observations, then the B next observations
    actions: Tensor  # [B, A]
    rewards: Tensor  # [B, 1]
    bootstrap: Tensor  # [B, 1]: gamma^steps, or 0 after a termination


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

    def fill(
        self, batches: Batch, count: int, gamma: float, normalizer: VecNormalize | None
    ) -> None:
        """Draw the first `count` of `batches`, whose fields have a leading axis."""
        for k in range(count):
            batch = self.sample(batches.actions.shape[1], gamma, normalizer)
            for rows, drawn in zip(batches, batch, strict=True):
                rows[k] = drawn

    def sample(self, batch_size: int, gamma: float, normalizer: VecNormalize | None) -> Batch:
        buffer = self.buffer
        if not self._reads_arrays():
            return _sample_through_buffer(buffer, batch_size, gamma, normalizer)
        first = self._draw(batch_size)
        window = look_ahead(buffer, first, *self._horizon(gamma), normalizer)
        columns = (window.rewards[:, None], (window.discounts * ~window.terminated)[:, None])
        if self._rows is not None:
            rows = self._rows.take(first, window.last, normalizer)
            return Batch(*rows, *(upload(column, buffer.device).float() for column in columns))
        observations = np.concatenate(
            (
                take_rows(buffer.observations, first),
                take_rows(buffer.next_observations, window.last),
            )
        )
        if normalizer is not None:
            observations = normalizer.normalize_obs(observations)  # type: ignore[assignment]
        arrays = (
            observations.reshape(2 * batch_size, -1),
            take_rows(buffer.actions, first),
            *columns,
        )
        return Batch(*(torch.from_numpy(array).float() for array in arrays))

    def _reads_arrays(self) -> bool:
        """False for a buffer that may sample in a way of its own."""
        return self._is_plain and vars(self.buffer).keys().isdisjoint(("sample", "_get_samples"))

    def _draw(self, size: int) -> np.ndarray:
        return draw_envs(self.buffer, np.random.randint(0, self.buffer.size(), size=size))

    def _horizon(self, gamma: float) -> tuple[int, float]:
        """The number of steps and the discount. An n-step buffer has its own."""
        return getattr(self.buffer, "n_steps", 1), getattr(self.buffer, "gamma", gamma)


def _sample_through_buffer(
    buffer: ReplayBuffer, batch_size: int, gamma: float, normalizer: VecNormalize | None
) -> Batch:
    data = buffer.sample(batch_size, env=normalizer)
    discounts = gamma if data.discounts is None else data.discounts
    observations = torch.cat((data.observations, data.next_observations)).flatten(1).float()
    return Batch(observations, data.actions.float(), data.rewards, (1 - data.dones) * discounts)
