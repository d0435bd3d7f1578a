"""The core of XQC and FlashSAC: SAC, with critics that learn a distribution of returns.

Four things keep it stable where SAC is not: a cross-entropy loss, rewards that are scaled to the
critics' atoms, normalized layers, and weights that keep their length.
"""

import math
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.noise import ActionNoise
from stable_baselines3.common.utils import update_learning_rate
from torch import Tensor

from sb3_mujoco.algorithms.base.autograd import AutogradAlgorithm
from sb3_mujoco.algorithms.base.held_noise import HeldNoise
from sb3_mujoco.algorithms.base.off_policy import OffPolicy
from sb3_mujoco.algorithms.base.return_scale import ReturnScale
from sb3_mujoco.algorithms.nn.categorical_policy import VALUE_LIMIT, CategoricalPolicy
from sb3_mujoco.algorithms.nn.normalized_layers import project_weights
from sb3_mujoco.algorithms.nn.training import minimize, move_target
from sb3_mujoco.algorithms.replay.choice import with_frame_count
from sb3_mujoco.algorithms.replay.slots import Slot
from sb3_mujoco.algorithms.replay.transitions import Transitions

_STEPS_FOR_AN_AVERAGE = 32  # It is moved so seldom, to save time.


class CategoricalSAC(AutogradAlgorithm):
    """Shapes: E critics, B transitions, A actions, Z atoms.

    :param policy_delay: gradient steps for each step of the actor and the temperature.
    :param target_entropy_per_action: the temperature moves until the actor has this entropy.
    :param hold_noise: the most timesteps for which an env keeps its exploration noise.
    :param fit_returns: whether a run without the convention `guarded_scale` scales rewards down to
        fit its atoms. Any other always does.
    :param ent_coef_start: the temperature's first value.
    :param actor_average: deterministic actions come from the actor's weights averaged over so many
        gradient steps, or over the last twentieth of all so far. With 0 they come from the latest.
    :param entropy_drop: `target_entropy_per_action` falls by so much in the course of the run.
    :param delay_schedule: the actor and the temperature follow the learning rate's schedule by
        their own steps, and so get only 1 / `policy_delay` of the way through it.
    :param shift: the most pixels by which an image is moved each way.
    :param prediction_weight: of the loss for guessing the next images' features.
    """

    resume_attributes = (
        *(f"_returns.{name}" for name in ReturnScale.attributes),
        *("_exploration.noise", "_exploration.steps_left", "_averaged_at"),
    )
    privileged_policies = CategoricalPolicy, CategoricalPolicy
    policy: CategoricalPolicy
    _noise: Slot | None = None
    # It needs no autocast: as in SAC, the compiler rounds the large products.
    _resolve_precision, _step_on_batch = OffPolicy._resolve_precision, OffPolicy._step_on_batch

    def __init__(
        self,
        *args: Any,
        policy_delay: int,
        target_entropy_per_action: float,
        hold_noise: int,
        fit_returns: bool,
        ent_coef_start: float = 0.01,
        actor_average: int = 0,
        entropy_drop: float = 0.0,
        delay_schedule: bool = False,
        shift: int = 2,
        prediction_weight: float = 0.1,
        **kwargs: Any,
    ) -> None:
        if ent_coef_start <= 0:
            raise ValueError(f"ent_coef_start must be above 0, got {ent_coef_start}.")
        self.policy_delay, self.target_entropy_per_action = policy_delay, target_entropy_per_action
        self.hold_noise, self.fit_returns = hold_noise, fit_returns
        self.ent_coef_start, self.actor_average = ent_coef_start, actor_average
        self._returns, self._exploration, self._averaged_at = ReturnScale(), HeldNoise(), 0
        self.entropy_drop, self.delay_schedule, self.shift = entropy_drop, delay_schedule, shift
        self.prediction_weight = prediction_weight
        self._divisor, self._target_entropy = 1.0, 0.0
        super().__init__(*args, **kwargs)

    def in_rows(self, batch: Transitions) -> Transitions:
        """With flat or encoded observations, and rewards that are scaled to the atoms."""
        now = self.policy.encoder(batch.observations, self.shift)
        with torch.no_grad():
            later = self.policy.encoder(batch.next_observations, self.shift)
        rewards = batch.rewards / self._divisor
        return batch._replace(observations=now, rewards=rewards, next_observations=later)

    def step_critics(self, batch: Transitions) -> dict[str, Tensor]:
        policy, loss = self.policy, self.critic_loss(batch)
        log = {"critic_loss": loss}
        if policy.predictor is not None and self.prediction_weight:
            seen = batch.observations, batch.actions, batch.next_observations
            log["prediction_loss"] = policy.predictor.loss(*seen)
            loss = loss + self.prediction_weight * log["prediction_loss"]
        minimize((loss, policy.critic_optimizer))
        project_weights(policy.critics)
        move_target(policy.target_critics, policy.critics, self.tau)
        return log

    def step_actor(self, batch: Transitions, head: Tensor) -> dict[str, Tensor]:
        """And the temperature. `head` is the actor's output for the batch's observations."""
        policy = self.policy
        actions, log_prob = policy.sample(head, torch.randn_like(batch.actions))
        loss = self.actor_loss(batch, actions, log_prob)
        minimize((loss, policy.actor_optimizer))
        project_weights(policy.actor)

        surplus = -log_prob.detach().mean() - self._target_entropy
        ent_coef = policy.log_ent_coef.exp().sum()
        minimize((ent_coef_loss := ent_coef * surplus, policy.ent_coef_optimizer))
        return {"actor_loss": loss, "ent_coef": ent_coef, "ent_coef_loss": ent_coef_loss}

    def critic_loss(self, batch: Transitions) -> Tensor:
        """Each critic's cross-entropy against r + bootstrap (Z' - alpha log_prob')."""
        policy, size = self.policy, len(batch.actions)
        now = torch.cat((batch.observations, batch.actions), 1)
        with torch.no_grad():
            head = policy.actor(batch.next_observations)
            next_actions, log_prob = policy.sample(head, torch.randn_like(batch.actions))
        # As one batch, so that BatchNorm treats the old actions and the actor's alike.
        both = torch.cat((now, torch.cat((batch.next_observations, next_actions), 1)))
        with torch.no_grad():
            later = policy.logits(policy.target_critics, both, slice(size, None)).softmax(2)
            worst = (later * policy.atoms).sum(2, keepdim=True).argmin(0, keepdim=True)
            lowest = later.take_along_dim(worst, 0)[0]
            soft_atoms = policy.atoms - policy.log_ent_coef.exp() * log_prob
            targets = onto_atoms(lowest, batch.rewards + batch.bootstrap * soft_atoms)
        log_p = policy.logits(policy.critics, both, slice(size)).log_softmax(2)
        return batch.weighted_mean(-(targets * log_p).sum((0, 2))[:, None])

    def actor_loss(self, batch: Transitions, actions: Tensor, log_prob: Tensor) -> Tensor:
        """mean(alpha log_prob - Q), for the actor's `actions` [B, A] and `log_prob` [B, 1]."""
        policy, x = self.policy, torch.cat((batch.observations, actions), 1)
        values = torch.stack([critic(x).softmax(1) @ policy.atoms for critic in policy.critics])
        return (policy.log_ent_coef.detach().exp() * log_prob[:, 0] - values.amin(0)).mean()

    def train(self, gradient_steps: int, batch_size: int = 64) -> None:
        self._divisor = self._reward_divisor()
        fallen = self.entropy_drop * (1 - max(self._current_progress_remaining, 0))
        self._target_entropy = (self.target_entropy_per_action - fallen) * self.policy.n_actions
        super().train(gradient_steps, batch_size)
        self._average_the_actor()

    def _update_learning_rate(self, optimizers: Any) -> None:
        super()._update_learning_rate(optimizers)
        if self.delay_schedule:
            rate = self.lr_schedule(1 - (1 - self._current_progress_remaining) / self.policy_delay)
            for optimizer in (self.policy.actor_optimizer, self.policy.ent_coef_optimizer):
                update_learning_rate(optimizer, rate)

    def _reward_divisor(self) -> float:
        fits = self._returns.is_guarded or self.fit_returns
        return self._returns.divisor(VALUE_LIMIT if fits else math.inf)

    def _setup_model(self) -> None:
        self.policy_kwargs = with_frame_count(self)
        super()._setup_model()
        self.policy.log_ent_coef.data.fill_(math.log(self.ent_coef_start))
        if self.actor_average:
            self.policy.keep_average()

    def _average_the_actor(self) -> None:
        span = min(self.actor_average, self._n_updates / 20)
        steps = self._n_updates - self._averaged_at
        if span and steps >= min(span, _STEPS_FOR_AN_AVERAGE):
            self.policy.move_average(min(1, steps / span))
            self._averaged_at = self._n_updates

    def _sample_action(
        self, learning_starts: int, action_noise: ActionNoise | None = None, n_envs: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        noise = self._exploration.step((n_envs, self.policy.n_actions), self.hold_noise)
        if self._noise is None or self._noise.tensor.shape != noise.shape:
            self._noise = Slot(noise.shape, noise.dtype, self.device)
        self._noise.write(noise)
        attributes = vars(self.policy)  # A module's own way to set one is slow.
        attributes["_held_noise"] = self._noise.tensor
        try:
            return super()._sample_action(learning_starts, action_noise, n_envs)
        finally:
            attributes["_held_noise"] = None

    def _store_transition(
        self,
        replay_buffer: ReplayBuffer,
        buffer_action: np.ndarray,
        new_obs: np.ndarray | dict[str, np.ndarray],
        reward: np.ndarray,
        dones: np.ndarray,
        infos: list[dict[str, Any]],
    ) -> None:
        super()._store_transition(replay_buffer, buffer_action, new_obs, reward, dones, infos)
        cut_short = [i for i in dones.nonzero()[0].tolist() if infos[i].get("TimeLimit.truncated")]
        self._returns.observe(reward, dones, cut_short, self.gamma)

    def dump_logs(self) -> None:
        self.logger.record("train/reward_divisor", self._reward_divisor())
        super().dump_logs()

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_divisor", "_target_entropy", "_noise"]


def onto_atoms(probabilities: Tensor, returns: Tensor) -> Tensor:
    """Both are [B, Z]. Each return's probability is shared between the two atoms next to it."""
    last = probabilities.shape[1] - 1
    place = ((returns / VALUE_LIMIT + 1) * (last / 2)).clamp(0, last)
    below = place.nan_to_num().long().clamp(max=last - 1)
    upper_share = probabilities * (place - below)
    shared = torch.zeros_like(probabilities).scatter_add(1, below, probabilities - upper_share)
    return shared.scatter_add(1, below + 1, upper_share)
