"""What all our off-policy algorithms add to SB3's: how they store transitions, and their logs."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, Self

import numpy as np
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from torch import Tensor

from sb3_mujoco.algorithms.base.finite import finite_loss, require_finite_step
from sb3_mujoco.algorithms.replay.capacity import reserve_capacity
from sb3_mujoco.algorithms.replay.choice import frame_buffer_for
from sb3_mujoco.algorithms.replay.frame_buffer import FrameReplayBuffer
from sb3_mujoco.algorithms.replay.retention import block_starts, choose_next_place, why_not_kept
from sb3_mujoco.algorithms.replay.transitions import Transitions

logger = logging.getLogger(__name__)


class ReplayLearner(OffPolicyAlgorithm):
    """:param kept_share: the share of a full replay buffer that samples the whole run so far."""

    def __init__(self, *args: Any, kept_share: float = 0.0, **kwargs: Any) -> None:
        if not 0 <= kept_share < 1:
            raise ValueError(f"kept_share must be at least 0 and below 1, got {kept_share}.")
        self.kept_share = kept_share
        super().__init__(*args, **kwargs)

    def _setup_model(self) -> None:
        with frame_buffer_for(self) if self._uses_frame_buffer() else nullcontext():
            super()._setup_model()
        self._unlogged: dict[str, Sequence[Tensor | float]] = {}
        if self.kept_share and self.replay_buffer is not None:
            if obstacle := why_not_kept(self.replay_buffer):
                logger.info("kept_share is not used: with %s, the oldest rows go.", obstacle)
                self.kept_share = 0.0
            else:
                block_starts(self.replay_buffer)

    def _store_transition(
        self,
        replay_buffer: ReplayBuffer,
        buffer_action: np.ndarray,
        new_obs: np.ndarray | dict[str, np.ndarray],
        reward: np.ndarray,
        dones: np.ndarray,
        infos: list[dict[str, Any]],
    ) -> None:
        require_finite_step(new_obs, reward, dones, infos)
        super()._store_transition(replay_buffer, buffer_action, new_obs, reward, dones, infos)
        if self.kept_share:
            choose_next_place(replay_buffer, self.kept_share)

    def _uses_frame_buffer(self) -> bool:
        return True

    def learn(self, total_timesteps: int, *args: Any, **kwargs: Any) -> Self:
        if isinstance(buffer := self.replay_buffer, FrameReplayBuffer):
            more = int(min(total_timesteps, buffer.buffer_size * buffer.n_envs))
            reserve_capacity(buffer, buffer.size() * buffer.n_envs + more)
        return super().learn(total_timesteps, *args, **kwargs)

    def _take_autograd_steps(
        self,
        count: int,
        batch_size: int,
        step: Callable[[Transitions, int], Mapping[str, Tensor | float]],
    ) -> None:
        """Call `step` with a new batch and each index up to `count`, and log what it returns."""
        assert self.replay_buffer is not None
        losses: dict[str, list[Tensor | float]] = defaultdict(list)
        for index in range(count):
            self._n_updates += 1
            samples = self.replay_buffer.sample(batch_size, env=self._vec_normalize_env)
            for name, value in step(Transitions.of(samples, self.gamma), index).items():
                losses[name].append(value.detach() if isinstance(value, Tensor) else value)
        self._record_training(losses)

    def _record_training(self, losses: Mapping[str, Sequence[Tensor | float]]) -> None:
        """Log the mean of each. A GPU's are read only when the log is written, as that waits."""
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self._unlogged.update(losses)
        if self.device.type == "cpu":
            self._read_latest_losses()

    def _read_latest_losses(self) -> None:
        for name, values in self._unlogged.items():
            mean = sum(map(float, values)) / len(values)
            self.logger.record(f"train/{name}", finite_loss(f"train/{name}", mean))
        self._unlogged.clear()

    def dump_logs(self) -> None:
        self._read_latest_losses()
        super().dump_logs()

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_unlogged"]
