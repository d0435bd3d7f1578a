"""What all our off-policy algorithms add to SB3's: the frame buffer, and logs that never wait."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, Self

from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from torch import Tensor

from sb3_mujoco.algorithms.replay.capacity import reserve_capacity
from sb3_mujoco.algorithms.replay.choice import frame_buffer_for
from sb3_mujoco.algorithms.replay.frame_buffer import FrameReplayBuffer


class ReplayLearner(OffPolicyAlgorithm):
    def _setup_model(self) -> None:
        with frame_buffer_for(self) if getattr(self, "fast", True) else nullcontext():
            super()._setup_model()
        self._unlogged: dict[str, list[Tensor]] = {}

    def learn(self, total_timesteps: int, *args: Any, **kwargs: Any) -> Self:
        if isinstance(buffer := self.replay_buffer, FrameReplayBuffer):
            more = int(min(total_timesteps, buffer.buffer_size * buffer.n_envs))
            reserve_capacity(buffer, buffer.size() * buffer.n_envs + more)
        return super().learn(total_timesteps, *args, **kwargs)

    def _take_steps(self, count: int, step: Callable[[int], dict[str, Tensor]]) -> None:
        """Call `step` with each index up to `count`, and log the means of what it returns."""
        logs: dict[str, list[Tensor]] = defaultdict(list)
        for index in range(count):
            self._n_updates += 1
            for name, value in step(index).items():
                logs[name].append(value)
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self._unlogged.update(logs)
        if self.device.type == "cpu":  # Reading a GPU's numbers would wait for it.
            self._record_losses()

    def _record_losses(self) -> None:
        for name, values in self._unlogged.items():
            self.logger.record(f"train/{name}", sum(map(float, values)) / len(values))
        self._unlogged.clear()

    def dump_logs(self) -> None:
        self._record_losses()
        super().dump_logs()

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_unlogged"]
