"""Truncated Quantile Critics: SAC with critics that each give quantiles of the return.

Kuznetsov, Shvechikov, Grishin and Vetrov, "Controlling Overestimation Bias with Truncated Mixture
of Continuous Distributional Quantile Critics", arXiv 2005.04269.
"""

import sb3_contrib
import torch
from torch import Tensor

from sb3_mujoco.algorithms.base.soft import SoftActorCritic
from sb3_mujoco.algorithms.nn.training import minimize, move_target
from sb3_mujoco.algorithms.replay.transitions import Transitions


class TQC(SoftActorCritic, sb3_contrib.TQC):
    """sb3-contrib's TQC, with all its arguments, `precision` and `fast`. Its models load there."""

    def gradient_step(self, batch: Transitions) -> dict[str, Tensor]:
        if self.use_sde:
            self.actor.reset_noise()
        actions, log_prob = self._sample(batch.observations)
        log = {"critic_loss": self.critic_loss(batch), "ent_coef": self._temperature()}
        minimize((log["critic_loss"], self.critic.optimizer))
        log |= self._step_actor(batch, actions, log_prob)
        if self._index_in_train % self.target_update_interval == 0:
            move_target(self.critic_target, self.critic, self.tau)
        return log

    def critic_loss(self, batch: Transitions) -> Tensor:
        """The quantile Huber loss against the target critics' quantiles, less the highest few."""
        with torch.no_grad():
            actions, log_prob = self._sample(batch.next_observations)
            later = self.critic_target(batch.next_observations, actions).flatten(1).sort().values
            n_kept = later.shape[1] - self.top_quantiles_to_drop_per_net * self.critic.n_critics
            soft_values = later[:, :n_kept] - self._temperature() * log_prob
            targets = batch.rewards + batch.bootstrap * soft_values
        quantiles = self.critic(batch.observations, batch.actions)  # [B, critics, quantiles]
        count = quantiles.shape[2]
        levels = (torch.arange(count, device=self.device)[:, None] + 0.5) / count
        errors = targets[:, None, None] - quantiles[..., None]
        # Huber's function is slope (error - slope / 2). With this slope held, so is its gradient.
        slopes = errors.detach().clamp(-1, 1)
        weighted = torch.where(slopes < 0, 1 - levels, levels) * slopes
        losses = (weighted * (errors - slopes / 2)).sum(3).mean((1, 2)) / targets.shape[1]
        return batch.weighted_mean(losses[:, None])

    def _value(self, observations: Tensor, actions: Tensor) -> Tensor:
        return self.critic(observations, actions).mean((1, 2))[:, None]
