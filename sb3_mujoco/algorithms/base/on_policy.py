"""Collecting a rollout with a compiled policy."""

from typing import Any

import numpy as np
import torch
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ConvertCallback
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from sb3_mujoco.algorithms.base.compiled import Compiled
from sb3_mujoco.algorithms.base.finite import require_finite
from sb3_mujoco.algorithms.replay.advantages import estimate_advantages
from sb3_mujoco.algorithms.replay.minibatches import is_stock
from sb3_mujoco.algorithms.replay.n_step import Rows, each_part


class OnPolicy(Compiled, OnPolicyAlgorithm):
    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: RolloutBuffer,
        n_rollout_steps: int,
    ) -> bool:
        """A callback finds SB3's local names here, and may change the model at any step."""
        if not (is_stock(rollout_buffer) and self._steps.can_act_on(self._last_obs)):
            return super().collect_rollouts(env, callback, rollout_buffer, n_rollout_steps)
        rollout_buffer.reset()
        if self.use_sde:
            self._steps.reset_noise(env.num_envs)
        callback.on_rollout_start()
        has_readers = _reads_locals(callback)
        for n_steps in range(n_rollout_steps):
            is_unchanged = n_steps > 0 and not has_readers
            if self.use_sde and self.sde_sample_freq > 0 == n_steps % self.sde_sample_freq:
                self._steps.reset_noise(env.num_envs)
                is_unchanged = False
            rows: Any = self._last_obs
            actions, values, log_probs = self._steps.once(
                self._act, rows, is_unchanged=is_unchanged
            )
            clipped_actions = self._for_the_env(actions)
            new_obs, rewards, dones, infos = env.step(clipped_actions)
            self.num_timesteps += env.num_envs
            if has_readers:
                callback.update_locals(
                    locals() | self._as_tensors(obs_tensor=rows, values=values, log_probs=log_probs)
                )
                if not callback.on_step():
                    return False
            self._update_info_buffer(infos, dones)
            self._store(rollout_buffer, actions, rewards, values, log_probs)
            if np.count_nonzero(dones):
                self._look_past_time_limits(rollout_buffer.rewards[n_steps], dones, infos)
            self._last_obs, self._last_episode_starts = new_obs, dones  # type: ignore[assignment]
        values, n_steps = self._finish(rollout_buffer), n_rollout_steps
        callback.update_locals(locals() | self._as_tensors(values=values))
        callback.on_rollout_end()
        return True

    def _act(self, observations: Any) -> tuple[Tensor, Tensor, Tensor]:
        return self.policy(observations)

    def _judge(self, observations: Any) -> Tensor:
        return self.policy.predict_values(observations)

    def _as_tensors(self, **arrays: Rows) -> dict[str, Any]:
        return {
            name: each_part(lambda x: torch.as_tensor(x, device=self.device), rows)
            for name, rows in arrays.items()
        }

    def _store(
        self,
        buffer: RolloutBuffer,
        actions: np.ndarray,
        rewards: np.ndarray,
        values: np.ndarray,
        log_probs: np.ndarray,
    ) -> None:
        row = buffer.pos
        each_part(lambda table, x: table.__setitem__(row, x), buffer.observations, self._last_obs)
        buffer.episode_starts[row], buffer.rewards[row] = self._last_episode_starts, rewards
        buffer.actions[row] = actions.reshape(buffer.n_envs, -1)
        buffer.values[row], buffer.log_probs[row] = values[:, 0], log_probs
        buffer.pos += 1

    def _look_past_time_limits(
        self, rewards: np.ndarray, dones: np.ndarray, infos: list[dict[str, Any]]
    ) -> None:
        """A time limit is no true end: the return goes on with the last value."""
        ends = {
            i: infos[i].get("terminal_observation")
            for i in dones.nonzero()[0].tolist()
            if infos[i].get("TimeLimit.truncated")
        }
        if cut_short := {i: last for i, last in ends.items() if last is not None}:
            rows = each_part(lambda *parts: np.stack(parts), *cut_short.values())
            rewards[list(cut_short)] += self.gamma * self._steps.by_rows(self._judge, rows).ravel()

    def _finish(self, buffer: RolloutBuffer) -> np.ndarray:
        """Fill in advantages and returns. Returns the last values."""
        require_finite({"stored": buffer.observations, "last": self._last_obs}, "an observation")
        require_finite(buffer.rewards, "a reward")
        last_values = self._steps.by_rows(self._judge, self._last_obs)  # type: ignore[arg-type]
        values = np.vstack((buffer.values, last_values.ravel()))
        ends = np.vstack((buffer.episode_starts[1:], np.asarray(self._last_episode_starts)))
        buffer.advantages = estimate_advantages(
            buffer.rewards, values, ends, buffer.gamma, buffer.gae_lambda
        )
        buffer.returns, buffer.full = buffer.advantages + buffer.values, True
        return last_values


def _reads_locals(callback: BaseCallback) -> bool:
    """False for what SB3 makes of no callback at all."""
    if type(callback) is CallbackList:
        return any(map(_reads_locals, callback.callbacks))
    return type(callback) is not ConvertCallback or callback.callback is not None
