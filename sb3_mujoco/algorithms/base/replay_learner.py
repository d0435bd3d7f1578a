"""What all our off-policy algorithms add to SB3's: the frame buffer, and their logs."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, Self

from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from torch import Tensor

from sb3_mujoco.algorithms.replay.capacity import reserve_capacity
from sb3_mujoco.algorithms.replay.choice import frame_buffer_for
from sb3_mujoco.algorithms.replay.frame_buffer import FrameReplayBuffer
from sb3_mujoco.algorithms.replay.transitions import Transitions


class ReplayLearner(OffPolicyAlgorithm):
    def _setup_model(self) -> None:
        with frame_buffer_for(self) if self._uses_frame_buffer() else nullcontext():
            super()._setup_model()
        self._unlogged: dict[str, Sequence[Tensor | float]] = {}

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
            self.logger.record(f"train/{name}", sum(map(float, values)) / len(values))
        self._unlogged.clear()

    def dump_logs(self) -> None:
        self._read_latest_losses()
        super().dump_logs()

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_unlogged"]
