"""A replay buffer's observations and actions on a GPU, so that batches are gathered there.

The buffer itself stays as SB3 has it: checkpoints are written from it, and n-step windows are
worked out on its small arrays. Nothing here waits for the device.
"""

import numpy as np
import torch
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor

from sb3_mujoco.algorithms.replay.retention import were_added_in_a_row

_FIELDS = ("observations", "next_observations", "actions")
_ROWS_PER_COPY = 10_000  # bounds the pinned memory that a copy of the whole buffer takes


def upload(array: np.ndarray, device: torch.device) -> Tensor:
    """A copy from memory that is not pinned would wait for all the work that the GPU has queued."""
    tensor = torch.from_numpy(array)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    if device.type == "cpu":
        return tensor
    return tensor.to(device, torch.float32 if tensor.is_floating_point() else None)


class DeviceRows:
    def __init__(self, buffer: ReplayBuffer) -> None:
        self._buffer, self._device = buffer, buffer.device
        self._copies = {
            name: torch.empty(getattr(buffer, name).shape, device=buffer.device) for name in _FIELDS
        }
        self._seen: tuple[int, int] | None = None  # the timestep, and the buffer's position then

    def catch_up(self, timesteps: int) -> None:
        """Copy the rows that were added since the last call, or all if the steps do not add up."""
        buffer, capacity = self._buffer, self._buffer.buffer_size
        spans = [(0, buffer.size())]
        if self._seen is not None:
            count, start = (timesteps - self._seen[0]) // buffer.n_envs, self._seen[1]
            if 0 <= count < capacity and were_added_in_a_row(buffer, start, count):
                spans = [(start, min(start + count, capacity)), (0, start + count - capacity)]
        for start, stop in spans:
            for row in range(start, stop, _ROWS_PER_COPY):
                rows = slice(row, min(row + _ROWS_PER_COPY, stop))
                for name, copy in self._copies.items():
                    copy[rows] = upload(getattr(buffer, name)[rows], self._device)
        self._seen = (timesteps, buffer.pos)

    def take(
        self, first: np.ndarray, last: np.ndarray, normalizer: VecNormalize | None
    ) -> tuple[Tensor, Tensor]:
        """The observations [2B, features] and actions [B, A] of windows, by row * n_envs + env."""
        places = upload(np.stack((first, last)), self._device)
        now, later, actions = (copy.flatten(0, 1) for copy in self._copies.values())
        observations = torch.cat((now[places[0]], later[places[1]]))
        if normalizer is not None and normalizer.norm_obs:
            statistics = normalizer.obs_rms
            assert isinstance(statistics, RunningMeanStd)
            moments = np.stack((statistics.mean, np.sqrt(statistics.var + normalizer.epsilon)))
            mean, std = upload(moments, self._device).float()
            observations.sub_(mean).div_(std).clamp_(-normalizer.clip_obs, normalizer.clip_obs)
        return observations.reshape(len(observations), -1), actions[places[0]]
