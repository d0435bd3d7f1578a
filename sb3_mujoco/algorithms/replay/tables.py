"""A replay buffer's arrays as tensors, with a row for each transition.

On a CPU they share its memory. A GPU gets copies, which follow the buffer without waiting for the
device. The buffer itself stays as SB3 has it, and checkpoints are written from it.
"""

import numpy as np
import torch
from stable_baselines3.common.buffers import ReplayBuffer
from torch import Tensor

from sb3_mujoco.algorithms.replay.n_step import each_part, flat
from sb3_mujoco.algorithms.replay.retention import were_added_in_a_row
from sb3_mujoco.algorithms.replay.slots import upload

_ROWS_PER_COPY = 10_000  # bounds the pinned memory that a copy of the whole buffer takes


class Tables:
    def __init__(self, buffer: ReplayBuffer, device: torch.device, *, copies: bool = False) -> None:
        self._buffer, self._device, self.n_envs = buffer, device, buffer.n_envs
        self._is_copy = copies or device.type != "cpu"
        self._copies: list[tuple[np.ndarray, Tensor]] = []
        self._seen: tuple[int, int] | None = None  # the timestep, and the buffer's position then
        self.observations = each_part(self._table, buffer.observations)
        self.next_observations = each_part(self._table, buffer.next_observations)
        arrays = buffer.actions, buffer.rewards, buffer.dones, buffer.timeouts
        self.actions, self.rewards, self.dones, self.timeouts = map(self._table, arrays)

    def catch_up(self, timesteps: int) -> None:
        """Copy the rows that were added since the last call, or all if the steps do not add up."""
        if not self._is_copy:
            return
        buffer, capacity = self._buffer, self._buffer.buffer_size
        spans = [(0, buffer.size())]
        if self._seen is not None:
            count, start = (timesteps - self._seen[0]) // buffer.n_envs, self._seen[1]
            if 0 <= count < capacity and were_added_in_a_row(buffer, start, count):
                spans = [(start, min(start + count, capacity)), (0, start + count - capacity)]
        for start, stop in spans:
            for row in range(start, stop, _ROWS_PER_COPY):
                rows = slice(row, min(row + _ROWS_PER_COPY, stop))
                for array, copy in self._copies:
                    copy[rows] = upload(array[rows], self._device)
        self._seen = (timesteps, buffer.pos)

    def _table(self, array: np.ndarray) -> Tensor:
        if not self._is_copy:
            return torch.from_numpy(flat(array))
        self._copies.append((array, torch.zeros_like(torch.from_numpy(array), device=self._device)))
        return self._copies[-1][1].flatten(0, 1)
