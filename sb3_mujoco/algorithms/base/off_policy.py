"""The loop of all our off-policy algorithms: collect, store, draw a batch, take a gradient step."""

import logging
from contextlib import nullcontext
from typing import Any, ClassVar, Self

import numpy as np
import torch
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.noise import ActionNoise
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.type_aliases import RolloutReturn, TrainFreq
from stable_baselines3.common.utils import should_collect_more_steps
from stable_baselines3.common.vec_env import VecEnv

from sb3_mujoco.algorithms.base.compiled import Compiled, Log
from sb3_mujoco.algorithms.base.finite import require_finite_step
from sb3_mujoco.algorithms.replay.capacity import reserve_capacity
from sb3_mujoco.algorithms.replay.choice import frame_buffer_for, store_as_float32
from sb3_mujoco.algorithms.replay.frame_buffer import FrameReplayBuffer
from sb3_mujoco.algorithms.replay.recency import RecentDraws
from sb3_mujoco.algorithms.replay.retention import block_starts, choose_next_place, why_not_kept
from sb3_mujoco.algorithms.replay.sampler import Sampler, draws_by_itself

logger = logging.getLogger(__name__)


class OffPolicy(Compiled, OffPolicyAlgorithm):
    """:param kept_share: the share of a full replay buffer that samples the whole run so far.
    :param recent_share: the share of each batch that is drawn from the newest transitions.
    :param recent_span: the mean age of those, as a share of all stored transitions.
    """

    as_in_sb3: ClassVar[dict[str, object]] = {"recent_share": 0.0}
    _batches: Sampler | None = None
    #: Of the gradient step under way, among those of one call of `train`.
    _index_in_train = 0

    def __init__(
        self,
        *args: Any,
        kept_share: float = 0.0,
        recent_share: float = 0.0,
        recent_span: float = 0.1,
        **kwargs: Any,
    ) -> None:
        if not 0 <= kept_share < 1:
            raise ValueError(f"kept_share must be at least 0 and below 1, got {kept_share}.")
        if not (0 <= recent_share <= 1 and 0 < recent_span <= 1):
            raise ValueError(
                "recent_share and recent_span must be between 0 and 1, and the span above 0. "
                f"Got {recent_share} and {recent_span}."
            )
        self.kept_share, self.recent_share, self.recent_span = kept_share, recent_share, recent_span
        super().__init__(*args, **kwargs)

    def scheduled_optimizers(self) -> list[torch.optim.Optimizer]:
        """Those that follow `learning_rate`."""
        return [self.actor.optimizer, self.critic.optimizer]  # type: ignore[attr-defined, list-item]

    def train(self, gradient_steps: int, batch_size: int = 64) -> None:
        if self._runs_sb3():
            super().train(gradient_steps, batch_size)
            return
        assert self.replay_buffer is not None
        self._update_learning_rate(self.scheduled_optimizers())
        if self._batches is None or not self._batches.serves(self.replay_buffer, batch_size):
            self._batches = Sampler(self.replay_buffer, batch_size, self.device)
        batches, share = self._batches, self.recent_share
        recent = RecentDraws(self.replay_buffer, share, self.recent_span) if share else None
        batches.catch_up(self.num_timesteps, self.gamma, self._vec_normalize_env, recent)
        for index in range(gradient_steps):
            self._n_updates += 1
            self._index_in_train = index
            batches.draw()
            self._steps.learn(is_unchanged=index > 0 and batches.is_stock)
            batches.hand_back_errors()
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        if self.device.type == "cpu":
            self._steps.record(self._steps.losses())
        else:  # They are read only when the log is written. A delayed actor may need some steps.
            self._steps.keep_latest(max(gradient_steps, 8))

    def dump_logs(self) -> None:
        self._steps.record(self._steps.losses())
        super().dump_logs()

    def learn(self, total_timesteps: int, *args: Any, **kwargs: Any) -> Self:
        if isinstance(buffer := self.replay_buffer, FrameReplayBuffer):
            more = int(min(total_timesteps, buffer.buffer_size * buffer.n_envs))
            reserve_capacity(buffer, buffer.size() * buffer.n_envs + more)
        return super().learn(total_timesteps, *args, **kwargs)

    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        train_freq: TrainFreq,
        replay_buffer: ReplayBuffer,
        action_noise: ActionNoise | None = None,
        learning_starts: int = 0,
        log_interval: int | None = None,
    ) -> RolloutReturn:
        """A callback finds SB3's local names here. SB3's own sets each layer's mode, slowly."""
        if not self.fast or (env.num_envs > 1 and train_freq.unit.value != "step"):
            rest = replay_buffer, action_noise, learning_starts, log_interval
            return super().collect_rollouts(env, callback, train_freq, *rest)
        num_collected_steps = num_collected_episodes = 0
        n_envs, continue_training = env.num_envs, True
        if self.use_sde:
            self._steps.reset_noise(n_envs)
        callback.on_rollout_start()
        while should_collect_more_steps(train_freq, num_collected_steps, num_collected_episodes):
            if (
                self.use_sde
                and self.sde_sample_freq > 0 == num_collected_steps % self.sde_sample_freq
            ):
                self._steps.reset_noise(n_envs)
            actions, buffer_actions = self._sample_action(learning_starts, action_noise, n_envs)
            new_obs, rewards, dones, infos = env.step(actions)
            self.num_timesteps += n_envs
            num_collected_steps += 1
            callback.update_locals(locals())
            if not (continue_training := callback.on_step()):
                break
            self._update_info_buffer(infos, dones)
            self._store_transition(replay_buffer, buffer_actions, new_obs, rewards, dones, infos)  # type: ignore[arg-type]
            self._update_current_progress_remaining(self.num_timesteps, self._total_timesteps)
            self._on_step()
            for index in dones.nonzero()[0].tolist():
                num_collected_episodes += 1
                self._episode_num += 1
                if action_noise is not None:
                    action_noise.reset(**{"indices": [index]} if n_envs > 1 else {})
                if log_interval is not None and self._episode_num % log_interval == 0:
                    self.dump_logs()
        else:
            callback.on_rollout_end()
        return RolloutReturn(
            num_collected_steps * n_envs, num_collected_episodes, continue_training
        )

    def _setup_model(self) -> None:
        with nullcontext() if self._runs_sb3() else frame_buffer_for(self):
            super()._setup_model()
        if not self._runs_sb3():
            store_as_float32(self)
        buffer = self.replay_buffer
        assert buffer is not None
        if self.kept_share and (obstacle := why_not_kept(buffer)):
            logger.info("kept_share is not used: with %s, the oldest rows go.", obstacle)
            self.kept_share = 0.0
        if self.kept_share:
            block_starts(buffer)
        if self.recent_share and (self._runs_sb3() or draws_by_itself(buffer)):
            logger.info("recent_share is not used: %s draws the batches.", type(buffer).__name__)
            self.recent_share = 0.0

    def _step_on_batch(self) -> Log:
        assert self._batches is not None
        return self.gradient_step(self._batches.gather())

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

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_index_in_train"]
