"""Soft Actor-Critic.

Haarnoja et al., "Soft Actor-Critic Algorithms and Applications", arXiv 1812.05905.
"""

import logging
from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import stable_baselines3 as sb3
import torch
from stable_baselines3.sac.policies import SACPolicy
from torch import Tensor

from sb3_mujoco.algorithms.base.soft import SoftActorCritic
from sb3_mujoco.algorithms.nn.privileged_policies import PrivilegedSACPolicy
from sb3_mujoco.algorithms.nn.training import minimize, move_target
from sb3_mujoco.algorithms.replay.transitions import Transitions
from sb3_mujoco.errors import ConfigError

logger = logging.getLogger(__name__)


class SAC(SoftActorCritic, sb3.SAC):
    """SB3's SAC, with all its arguments, `precision` and `fast`. Its models load in stock SB3.

    :param policy_delay: gradient steps of the critics for each of the actor and the temperature.
    :param critic_reduction: how the critics' values become one, for the targets and for the actor.
    """

    privileged_policies = SACPolicy, PrivilegedSACPolicy
    as_in_sb3: ClassVar = SoftActorCritic.as_in_sb3 | {"policy_delay": 1, "critic_reduction": "min"}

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
        super().__init__(*args, **kwargs)

    def gradient_step(self, batch: Transitions) -> dict[str, Tensor]:
        if self.use_sde:
            self.actor.reset_noise()
        # Drawn before the critics' targets, as in SB3, so that a seed gives the same numbers.
        is_actor_due = self._n_updates % self.policy_delay == 0
        sample = self._sample(batch.observations) if is_actor_due else None
        log = {"critic_loss": self.critic_loss(batch), "ent_coef": self._temperature()}
        minimize((log["critic_loss"], self.critic.optimizer))
        if sample is not None:
            log |= self._step_actor(batch, *sample)
        if self._index_in_train % self.target_update_interval == 0:
            move_target(self.critic_target, self.critic, self.tau)
        return log

    def critic_loss(self, batch: Transitions) -> Tensor:
        """Half of each critic's mean squared error against r + bootstrap (Q' - alpha log_prob')."""
        with torch.no_grad():
            actions, log_prob = self._sample(batch.next_observations)
            values = self._reduced(self.critic_target(batch.next_observations, actions))
            targets = batch.rewards + batch.bootstrap * (values - self._temperature() * log_prob)
        values = torch.stack(self.critic(batch.observations, batch.actions))
        return 0.5 * batch.squared_errors(values, targets)

    def _value(self, observations: Tensor, actions: Tensor) -> Tensor:
        return self._reduced(self.critic(observations, actions))

    def _reduced(self, values: Sequence[Tensor]) -> Tensor:
        stacked = torch.stack(list(values))
        return stacked.mean(0) if self.critic_reduction == "mean" else stacked.amin(0)

    def _on_step(self) -> None:
        """SB3's update, which runs if `fast` is off or a subclass calls it, lacks our keys."""
        if (self.policy_delay, self.critic_reduction) == (1, "min") or self._batches is not None:
            return
        if self._runs_sb3() or self._n_updates != vars(self).setdefault(
            "_first_updates", self._n_updates
        ):
            logger.warning(
                "SB3's own update has no policy_delay and no critic_reduction: it steps the actor "
                "every time, and takes the lowest critic."
            )
            self.policy_delay, self.critic_reduction = 1, "min"

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_first_updates"]
