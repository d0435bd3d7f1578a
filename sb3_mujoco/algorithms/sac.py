"""Soft Actor-Critic: SB3's mathematics with far less overhead.

Haarnoja et al., "Soft Actor-Critic Algorithms and Applications", arXiv 1812.05905.
"""

import logging
from typing import Any, Literal

import stable_baselines3 as sb3
import torch
from stable_baselines3.sac.policies import SACPolicy
from torch import Tensor

from sb3_mujoco.algorithms.base.soft import FastSoftActorCritic
from sb3_mujoco.algorithms.nn.privileged_policies import PrivilegedSACPolicy
from sb3_mujoco.algorithms.nn.training import minimize, polyak_update, squared_errors
from sb3_mujoco.algorithms.replay.transitions import Transitions
from sb3_mujoco.algorithms.updates.interface import Phase
from sb3_mujoco.algorithms.updates.problems import SACProblem, SACSettings
from sb3_mujoco.errors import ConfigError

logger = logging.getLogger(__name__)


class SAC(FastSoftActorCritic, sb3.SAC):
    """SB3's SAC, with all its arguments, `precision` and `fast`. Its models load in stock SB3.

    A subclass may override `critic_loss` or `actor_loss`, and is then trained with autograd.

    :param policy_delay: gradient steps of the critics for each of the actor and the temperature.
    :param critic_reduction: how the critics' values become one, for the targets and for the actor.
    """

    _plain_policy = SACPolicy
    _privileged_policy = PrivilegedSACPolicy

    def __init__(
        self,
        *args: Any,
        policy_delay: int = 1,
        critic_reduction: Literal["min", "mean"] = "min",
        **kwargs: Any,
    ) -> None:
        if critic_reduction not in ("min", "mean"):
            raise ConfigError(f"critic_reduction must be min or mean, not {critic_reduction!r}.")
        self.policy_delay, self.critic_reduction = policy_delay, critic_reduction
        #: `_n_updates` when `train` last returned. Only another `train` makes them differ.
        self._n_own_updates: int | None = None
        self._has_named_unused_settings = False
        super().__init__(*args, **kwargs)

    def critic_loss(self, batch: Transitions) -> Tensor:
        """Half of each critic's mean squared error against r + bootstrap (Q' - alpha log_prob')."""
        with torch.no_grad():
            actions, log_prob = self.actor.action_log_prob(batch.next_observations)
            values = self._reduced(self.critic_target(batch.next_observations, actions))
            soft_values = values - self._temperature() * log_prob[:, None]
        outputs = torch.stack(self.critic(batch.observations, batch.actions))
        return 0.5 * squared_errors(outputs, batch.rewards + batch.bootstrap * soft_values)

    def actor_loss(self, batch: Transitions, actions: Tensor, log_prob: Tensor) -> Tensor:
        """mean(alpha log_prob - Q), for the actor's `actions` [B, A] and `log_prob` [B, 1]."""
        values = self._reduced(self.critic(batch.observations, actions))
        return (self._temperature() * log_prob - values).mean()

    def _reduced(self, values: tuple[Tensor, ...]) -> Tensor:
        stacked = torch.stack(values)
        return stacked.mean(0) if self.critic_reduction == "mean" else stacked.amin(0)

    def _temperature(self) -> Tensor:
        log = self.log_ent_coef
        return self.ent_coef_tensor if log is None else log.detach().exp()

    def _autograd_step(self, batch: Transitions, phase: Phase) -> dict[str, Tensor]:
        if self.use_sde:
            self.actor.reset_noise()
        # Drawn before the critics' targets, as in SB3, so that a seed gives the same numbers.
        sample = self.actor.action_log_prob(batch.observations) if phase.actor_due else None
        losses = {"critic_loss": self.critic_loss(batch), "ent_coef": self._temperature()}
        minimize((losses["critic_loss"], self.critic.optimizer))
        if sample is not None:
            actions, log_prob = sample
            losses["actor_loss"] = self.actor_loss(batch, actions, log_prob[:, None])
            minimize((losses["actor_loss"], self.actor.optimizer))
            if self.log_ent_coef is not None and self.ent_coef_optimizer is not None:
                surplus = -log_prob.detach().mean() - float(self.target_entropy)
                losses["ent_coef_loss"] = (self.log_ent_coef * surplus).sum()
                minimize((losses["ent_coef_loss"], self.ent_coef_optimizer))
        if phase.targets_due:
            polyak_update(self.critic_target, self.critic, self.tau)
        return losses

    def _has_own_losses(self) -> bool:
        cls = type(self)
        return (cls.critic_loss, cls.actor_loss) != (SAC.critic_loss, SAC.actor_loss)

    def _setup_fast_path(self) -> None:
        if self._has_own_losses():
            self.active_update = "autograd"
            return
        super()._setup_fast_path()
        if type(self).train is sb3.SAC.train:
            self._note_hand_over()

    def train(self, gradient_steps: int, batch_size: int = 64) -> None:
        if self._has_own_losses():
            self.policy.set_training_mode(True)
            self._update_learning_rate(self._optimizers())
            self._take_autograd_steps(
                gradient_steps,
                batch_size,
                lambda batch, i: self._autograd_step(batch, self._phase(i)),
            )
        else:
            super().train(gradient_steps, batch_size)
        self._n_own_updates = self._n_updates

    def _on_step(self) -> None:
        if self._n_own_updates is None:
            self._n_own_updates = self._n_updates
        elif self._n_own_updates != self._n_updates:
            self._note_hand_over(f"{type(self).__name__}.train replaces our update. ")

    def _note_hand_over(self, cause: str = "") -> None:
        if self._has_named_unused_settings:
            return
        self._has_named_unused_settings = True
        if self.policy_delay != 1:
            logger.warning(
                "%sSB3's own update has no policy_delay: it steps the actor every time.", cause
            )
        if self.critic_reduction != "min":
            logger.warning(
                "%sSB3's own update has no critic_reduction: it takes the lowest critic.", cause
            )

    def _phase(self, index: int) -> Phase:
        actor_due = self._n_updates % self.policy_delay == 0
        return Phase(actor_due, targets_due=index % self.target_update_interval == 0)

    def _settings(self) -> SACSettings:
        uses_mean = self.critic_reduction == "mean"
        return SACSettings(self._update_batch_size, self.tau, float(self.target_entropy), uses_mean)

    def _problem(self) -> SACProblem:
        return SACProblem(settings=self._settings(), **self._networks())

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_n_own_updates", "_has_named_unused_settings"]
