"""What SAC, TQC and CrossQ share: an actor that is rewarded for entropy, and a temperature."""

from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor

from sb3_mujoco.algorithms.base.off_policy import OffPolicy
from sb3_mujoco.algorithms.nn.training import minimize
from sb3_mujoco.algorithms.replay.transitions import Transitions


class SoftActorCritic(OffPolicy):
    """Shapes: B transitions, A actions."""

    actor: Any
    ent_coef_optimizer: torch.optim.Adam | None
    ent_coef_tensor: Tensor
    log_ent_coef: Tensor | None
    target_entropy: Any

    @abstractmethod
    def _value(self, observations: Tensor, actions: Tensor) -> Tensor:
        """[B, 1]: what the critics together expect of these actions."""

    def actor_loss(self, batch: Transitions, actions: Tensor, log_prob: Tensor) -> Tensor:
        """mean(alpha log_prob - Q), for the actor's `actions` [B, A] and `log_prob` [B, 1]."""
        return (self._temperature() * log_prob - self._value(batch.observations, actions)).mean()

    def scheduled_optimizers(self) -> list[torch.optim.Optimizer]:
        optimizers = super().scheduled_optimizers()
        return [*optimizers, self.ent_coef_optimizer] if self.ent_coef_optimizer else optimizers

    def _sample(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        actions, log_prob = self.actor.action_log_prob(observations)
        return actions, log_prob[:, None]

    def _temperature(self) -> Tensor:
        log = self.log_ent_coef
        return self.ent_coef_tensor if log is None else log.detach().exp()

    def _step_actor(
        self, batch: Transitions, actions: Tensor, log_prob: Tensor
    ) -> dict[str, Tensor]:
        """And the temperature, which falls while the actor has more entropy than its target."""
        log = {"actor_loss": self.actor_loss(batch, actions, log_prob)}
        minimize((log["actor_loss"], self.actor.optimizer))
        if self.log_ent_coef is not None and self.ent_coef_optimizer is not None:
            surplus = -log_prob.detach().mean() - self.target_entropy
            log["ent_coef_loss"] = (self.log_ent_coef * surplus).sum()
            minimize((log["ent_coef_loss"], self.ent_coef_optimizer))
        return log
