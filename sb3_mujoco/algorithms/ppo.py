"""Proximal Policy Optimization: SB3's mathematics with far less overhead."""

import math
from collections import defaultdict
from collections.abc import Callable

import numpy as np
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ConvertCallback
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.preprocessing import get_action_dim
from stable_baselines3.common.utils import explained_variance
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from sb3_mujoco.algorithms.base.changes import ChangeDetector
from sb3_mujoco.algorithms.base.fast_path import FastPath
from sb3_mujoco.algorithms.base.finite import finite_loss, require_finite
from sb3_mujoco.algorithms.nn.privileged_policies import PrivilegedActorCriticPolicy
from sb3_mujoco.algorithms.nn.threads import torch_threads
from sb3_mujoco.algorithms.replay.advantages import estimate_advantages
from sb3_mujoco.algorithms.replay.device_rows import upload
from sb3_mujoco.algorithms.updates.interface import Rollout, RolloutUpdate
from sb3_mujoco.algorithms.updates.problems import PPOProblem, PPOSettings, layers_of

_WIDTH_FOR_BF16 = 256  # Narrower layers take less time to multiply than to convert.


class PPO(FastPath[RolloutUpdate], sb3.PPO):
    """SB3's PPO, with all its arguments, `precision` and `fast`. Its models load in stock SB3."""

    _plain_policy = ActorCriticPolicy
    _privileged_policy = PrivilegedActorCriticPolicy

    def _setup_model(self) -> None:
        """The first weights come from a QR decomposition, which rounds otherwise on two threads."""
        may_be_compiled = self.fast and self.update_kind in ("auto", "compiled")
        with torch_threads(1 if may_be_compiled else torch.get_num_threads()):
            super()._setup_model()

    def _optimizers(self) -> list[torch.optim.Optimizer]:
        return [self.policy.optimizer]

    def _settings(self) -> PPOSettings:
        return PPOSettings(
            self.rollout_buffer.buffer_size * self.rollout_buffer.n_envs,
            self.batch_size,
            self.ent_coef,
            self.vf_coef,
            self.max_grad_norm,
            self.target_kl,
            self.normalize_advantage,
            clips_values=self.clip_range_vf is not None,
        )

    def _problem(self) -> PPOProblem:
        policy, hidden = self.policy, self.policy.mlp_extractor
        return PPOProblem(
            settings=self._settings(),
            actor=layers_of(hidden.policy_net) + layers_of(policy.action_net),
            critics=layers_of(hidden.value_net) + layers_of(policy.value_net),
            activation=policy.activation_fn,
            optimizers=self._optimizers(),
            n_actions=get_action_dim(self.action_space),
            log_std=policy.log_std if isinstance(self.action_space, spaces.Box) else None,
            choices=self._choices(),
        )

    def _choices(self) -> list[int]:
        if isinstance(space := self.action_space, spaces.MultiDiscrete):
            return space.nvec.tolist()
        return [int(space.n)] if isinstance(space, spaces.Discrete) else []

    def _resolve_precision(self) -> str:
        widest = max((len(weight) for weight in self.policy.mlp_extractor.parameters()), default=0)
        if self.precision == "auto" and widest < _WIDTH_FOR_BF16:
            return "fp32"
        return super()._resolve_precision()

    def _why_never_fast(self) -> str | None:
        if isinstance(self.action_space, spaces.MultiBinary):
            return "MultiBinary actions"
        return super()._why_never_fast()

    def _why_not_now(self, changes: ChangeDetector) -> str | None:
        buffer = self.rollout_buffer
        if type(buffer) is not RolloutBuffer:
            return type(buffer).__name__
        if vars(buffer).keys() & vars(RolloutBuffer).keys():
            return "a rollout buffer with a method that was replaced"
        return super()._why_not_now(changes)

    def _sample(
        self, update: RolloutUpdate, rows: np.ndarray, *, deterministic: bool
    ) -> np.ndarray:
        noise = None if deterministic else self._acting_noise(len(rows))
        return update.act(rows, noise).reshape(-1, *self.action_space.shape or ())

    def _acting_noise(self, n_rows: int) -> Tensor:
        """The draws of SB3's own distributions."""
        if choices := self._choices():
            parts = (torch.empty(n_rows, count, device=self.device) for count in choices)
            return torch.cat([part.exponential_() for part in parts], dim=1)
        return torch.randn(n_rows, math.prod(self.action_space.shape or ()), device=self.device)

    def _clip(self, actions: np.ndarray) -> np.ndarray:
        if isinstance(space := self.action_space, spaces.Box):
            return np.minimum(np.maximum(actions, space.low), space.high)
        return actions

    def _fast_actions(
        self, update: RolloutUpdate, rows: np.ndarray, *, deterministic: bool
    ) -> np.ndarray:
        return self._clip(self._sample(update, rows, deterministic=deterministic))

    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: RolloutBuffer,
        n_rollout_steps: int,
    ) -> bool:
        """Values and log-probabilities are computed in one batch at the end.

        A callback finds SB3's local names here, and may change the model at any step. With one,
        each step computes them.
        """
        if self._fast_update() is None:
            return super().collect_rollouts(env, callback, rollout_buffer, n_rollout_steps)
        self.policy.set_training_mode(False)
        rollout_buffer.reset()
        callback.on_rollout_start()
        if (update := self._fast_update()) is None:  # The callback has just changed the model.
            return super().collect_rollouts(
                env, _AlreadyStarted(callback), rollout_buffer, n_rollout_steps
            )
        has_readers = _reads_locals(callback)
        cut_short: dict[tuple[int, int], np.ndarray] = {}  # last observations, by step and env
        for n_steps in range(n_rollout_steps):
            if has_readers:
                obs_tensor = torch.as_tensor(self._last_obs, device=self.device)
                actions, values, log_probs = self._act_and_judge(obs_tensor)
            else:
                actions = self._sample(update, self._as_rows(self._last_obs), deterministic=False)
            clipped_actions = self._clip(actions)
            new_obs, rewards, dones, infos = env.step(clipped_actions)
            self.num_timesteps += env.num_envs
            if has_readers:
                callback.update_locals(locals())
                if not callback.on_step():
                    return False
                rollout_buffer.values[n_steps] = values.numpy(force=True).ravel()
                rollout_buffer.log_probs[n_steps] = log_probs.numpy(force=True)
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
            if has_readers:
                self._look_past_time_limits(rollout_buffer, cut_short)
        self._look_past_time_limits(rollout_buffer, cut_short)
        if not has_readers:
            rows = self._as_rows(rollout_buffer.observations)
            flat_actions = _flat(rollout_buffer.actions, len(rows))
            rollout_buffer.log_probs.flat[:] = update.log_probs(rows, flat_actions)
            rollout_buffer.values.flat[:] = update.values(rows)
        last_values = self._finish_rollout(rollout_buffer)
        values = rollout_buffer.to_torch(last_values[:, None])
        n_steps = n_rollout_steps
        callback.update_locals(locals())
        callback.on_rollout_end()
        return True

    def _act_and_judge(self, observations: Tensor) -> tuple[np.ndarray, Tensor, Tensor]:
        """Actions, values and log-probabilities, from the model as it is at this moment."""
        if (update := self._update_for_acting()) is None:
            with torch.no_grad():
                drawn, *judged = self.policy(observations)
            return drawn.numpy(force=True), *judged
        rows, to_torch = self._as_rows(self._last_obs), self.rollout_buffer.to_torch
        actions = self._sample(update, rows, deterministic=False)
        values = to_torch(update.values(rows)[:, None])
        return actions, values, to_torch(update.log_probs(rows, _flat(actions, len(rows))))

    def _values(self, observations: object) -> np.ndarray:
        rows = self._as_rows(observations)
        if update := self._update_for_acting():
            return update.values(rows)
        with torch.no_grad():
            tensor = self.rollout_buffer.to_torch(rows.reshape(-1, *self.rollout_buffer.obs_shape))
            return self.policy.predict_values(tensor).numpy(force=True).ravel()

    def _look_past_time_limits(
        self, buffer: RolloutBuffer, cut_short: dict[tuple[int, int], np.ndarray]
    ) -> None:
        """A time limit is no true end: the return goes on with the last value."""
        if cut_short:
            places = tuple(np.transpose(list(cut_short)))
            buffer.rewards[places] += self.gamma * self._values([*cut_short.values()])
            cut_short.clear()

    def _finish_rollout(self, buffer: RolloutBuffer) -> np.ndarray:
        """Fill in advantages and returns. Returns the last values."""
        require_finite({"stored": buffer.observations, "last": self._last_obs}, "an observation")
        require_finite(buffer.rewards, "a reward")
        last_values = self._values(self._last_obs)
        ends = np.vstack((buffer.episode_starts[1:], np.asarray(self._last_episode_starts)))
        buffer.advantages = estimate_advantages(
            buffer.rewards,
            np.vstack((buffer.values, last_values)),
            ends,
            buffer.gamma,
            buffer.gae_lambda,
        )
        buffer.returns = buffer.advantages + buffer.values
        buffer.full = True
        return last_values

    def train(self) -> None:
        if (update := self._fast_update()) is None:
            super().train()
            return
        self._update_learning_rate(self.policy.optimizer)
        update.set_learning_rates(self._optimizers())
        ratio_limit, value_limit = self._now(self.clip_range), self._now(self.clip_range_vf or 0)
        limits = np.array([1 - ratio_limit, 1 + ratio_limit, value_limit], np.float32)
        update.inputs.limits.copy_(upload(limits, self.device))
        self._load_rollout(update.inputs.rollout)

        losses: dict[str, list[float]] = defaultdict(list)
        for _ in range(self.n_epochs):
            self._n_updates += 1
            order = np.random.permutation(len(update.inputs.order))
            update.inputs.order.copy_(upload(order, self.device))
            goes_on = update.step()
            losses.pop("approx_kl", None)  # SB3 logs that of the last epoch.
            for name, values in update.read_losses().items():
                losses[name] += values
            if not goes_on:
                break
        self._record_training(losses)
        self.logger.record("train/clip_range", ratio_limit)
        if self.clip_range_vf is not None:
            self.logger.record("train/clip_range_vf", value_limit)

    def _now(self, schedule: float | Callable[[float], float]) -> float:
        return schedule(self._current_progress_remaining) if callable(schedule) else schedule

    def _load_rollout(self, rollout: Rollout) -> None:
        """Env by env, as SB3 lays it out, so that its permutation picks the same minibatches."""
        buffer = self.rollout_buffer
        for name, rows in rollout._asdict().items():
            array = (
                vars(buffer)[name] if buffer.generator_ready else vars(buffer)[name].swapaxes(0, 1)
            )
            rows.copy_(upload(_flat(array, len(rows)), self.device))

    def _record_training(self, losses: dict[str, list[float]]) -> None:
        buffer, log = self.rollout_buffer, {name: np.mean(each) for name, each in losses.items()}
        weights = {
            "policy_gradient_loss": 1,
            "entropy_loss": self.ent_coef,
            "value_loss": self.vf_coef,
        }
        for name, value in log.items():
            self.logger.record(f"train/{name}", finite_loss(f"train/{name}", float(value)))
        if losses:
            self.logger.record(
                "train/loss", sum(w * losses[name][-1] for name, w in weights.items())
            )
        explained = explained_variance(buffer.values.ravel(), buffer.returns.ravel())
        self.logger.record("train/explained_variance", float(explained))
        if isinstance(self.action_space, spaces.Box):
            self.logger.record("train/std", self.policy.log_std.exp().mean().item())
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")


def _flat(array: np.ndarray, n_rows: int) -> np.ndarray:
    return np.ascontiguousarray(array, np.float32).reshape(n_rows, -1)


def _reads_locals(callback: BaseCallback) -> bool:
    """False for what SB3 makes of no callback at all."""
    if type(callback) is CallbackList:
        return any(map(_reads_locals, callback.callbacks))
    return type(callback) is not ConvertCallback or callback.callback is not None


class _AlreadyStarted(CallbackList):
    """Hands a rollout on to `callback`, without announcing its start a second time."""

    def __init__(self, callback: BaseCallback) -> None:
        super().__init__([callback])
        self.model = callback.model

    def _on_rollout_start(self) -> None:
        pass
