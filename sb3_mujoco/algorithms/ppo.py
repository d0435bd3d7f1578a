"""Proximal Policy Optimization: SB3's mathematics with far less overhead."""

from typing import Any

import numpy as np
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.utils import explained_variance
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from sb3_mujoco.algorithms.base.fast_path import FastPath
from sb3_mujoco.algorithms.replay.advantages import estimate_advantages
from sb3_mujoco.algorithms.updates.eager.matmul import Matmul
from sb3_mujoco.algorithms.updates.eager.ppo_update import Limits, PPOUpdate, Rollout

_WIDTH_FOR_BF16 = 256  # Narrower layers take less time to multiply than to convert.


class PPO(FastPath, sb3.PPO):
    """SB3's PPO, with all its arguments, `precision` and `fast`. Its models load in stock SB3.

    Values and log-probabilities are computed in one batch when a rollout ends. A callback finds
    them in `rollout_buffer` at `on_rollout_end`, and not among the locals of `on_step`.
    """

    _plain_policy = ActorCriticPolicy

    def _new_update(self, matmul: Matmul) -> PPOUpdate:
        return PPOUpdate(self, matmul)

    def _optimizers(self) -> list[torch.optim.Optimizer]:
        return [self.policy.optimizer]

    def _resolve_precision(self) -> str:
        widest = max((len(weight) for weight in self.policy.mlp_extractor.parameters()), default=0)
        if self.precision == "auto" and widest < _WIDTH_FOR_BF16:
            return "fp32"
        return super()._resolve_precision()

    def _why_not_fast(self) -> str | None:
        if isinstance(self.action_space, spaces.MultiBinary):
            return "MultiBinary actions"
        return super()._why_not_fast() or (
            None
            if type(self.rollout_buffer) is RolloutBuffer
            else type(self.rollout_buffer).__name__
        )

    def _sample(self, rows: Tensor, *, deterministic: bool) -> np.ndarray:
        actions = self._update.head.sample(
            self._update.actor.act(rows), deterministic=deterministic
        )
        return actions.cpu().numpy().reshape(-1, *self.action_space.shape or ())

    def _clip(self, actions: np.ndarray) -> np.ndarray:
        if isinstance(space := self.action_space, spaces.Box):
            return np.minimum(np.maximum(actions, space.low), space.high)
        return actions

    def _fast_actions(self, rows: Tensor, *, deterministic: bool) -> np.ndarray:
        return self._clip(self._sample(rows, deterministic=deterministic))

    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: RolloutBuffer,
        n_rollout_steps: int,
    ) -> bool:
        if self._update is None:
            return super().collect_rollouts(env, callback, rollout_buffer, n_rollout_steps)
        self._attached_update()
        self.policy.set_training_mode(False)
        rollout_buffer.reset()
        callback.on_rollout_start()
        cut_short: dict[tuple[int, int], Any] = {}  # last observations, by step and env
        for n_steps in range(n_rollout_steps):
            with torch.inference_mode():
                actions = self._sample(self._as_rows(self._last_obs), deterministic=False)
            clipped_actions = self._clip(actions)
            new_obs, rewards, dones, infos = env.step(clipped_actions)
            self.num_timesteps += env.num_envs
            callback.update_locals(locals())  # under SB3's names
            if not callback.on_step():
                return False
            self._update_info_buffer(infos, dones)
            for index in dones.nonzero()[0].tolist():
                last = infos[index].get("terminal_observation")
                if last is not None and infos[index].get("TimeLimit.truncated"):
                    cut_short[n_steps, index] = last
            rollout_buffer.observations[n_steps] = self._last_obs
            rollout_buffer.actions[n_steps] = actions.reshape(env.num_envs, -1)
            rollout_buffer.rewards[n_steps] = rewards
            rollout_buffer.episode_starts[n_steps] = self._last_episode_starts
            rollout_buffer.pos = n_steps + 1
            self._last_obs, self._last_episode_starts = new_obs, dones  # type: ignore[assignment]
        with torch.inference_mode():
            self._finish_rollout(rollout_buffer, cut_short)
        callback.on_rollout_end()
        return True

    def _finish_rollout(self, buffer: RolloutBuffer, cut_short: dict[tuple[int, int], Any]) -> None:
        """Fill in values, log-probabilities, advantages and returns."""
        update = self._update

        def values_of(observations: Any) -> np.ndarray:
            return update.critic.forward(self._as_rows(observations)).output.cpu().numpy().ravel()

        if cut_short:  # A time limit is no true end: the return goes on with the last value.
            places = tuple(np.transpose(list(cut_short)))
            buffer.rewards[places] += self.gamma * values_of(list(cut_short.values()))
        head = update.actor.forward(self._as_rows(buffer.observations)).output[0]
        actions = torch.tensor(buffer.actions, dtype=torch.float32, device=self.device).flatten(
            0, 1
        )
        log_probs = update.head.evaluate(head, actions).log_prob.cpu().numpy()
        buffer.log_probs[:] = log_probs.reshape(buffer.log_probs.shape)
        buffer.values[:] = values_of(buffer.observations).reshape(buffer.values.shape)
        values = np.vstack((buffer.values, values_of(self._last_obs)))
        ends = np.vstack((buffer.episode_starts[1:], np.asarray(self._last_episode_starts)))
        buffer.advantages = estimate_advantages(
            buffer.rewards, values, ends, buffer.gamma, buffer.gae_lambda
        )
        buffer.returns = buffer.advantages + buffer.values
        buffer.full = True

    def train(self) -> None:
        if self._update is None:
            super().train()
            return
        update, buffer, left = (
            self._attached_update(),
            self.rollout_buffer,
            self._current_progress_remaining,
        )
        self._update_learning_rate(self.policy.optimizer)
        schedules: list[Any] = [self.clip_range, self.clip_range_vf]
        limits = Limits(*(schedule and schedule(left) for schedule in schedules))
        size = buffer.buffer_size * buffer.n_envs
        # Env by env, as SB3 lays them out, so that its permutation picks the same minibatches.
        arrays = (getattr(buffer, name) for name in Rollout._fields)
        arrays = (array if buffer.generator_ready else array.swapaxes(0, 1) for array in arrays)
        rollout = Rollout(
            *(
                torch.tensor(a.reshape(size, -1), dtype=torch.float32, device=self.device)
                for a in arrays
            )
        )
        with torch.inference_mode():
            log = update.run_epochs(rollout, limits)
        log["explained_variance"] = explained_variance(
            buffer.values.ravel(), buffer.returns.ravel()
        )
        if isinstance(self.action_space, spaces.Box):
            log["std"] = self.policy.log_std.exp().mean().item()
        log.update(clip_range=limits.ratio, clip_range_vf=limits.value)
        for name, value in log.items():
            if value is not None:
                self.logger.record(f"train/{name}", float(value))
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
