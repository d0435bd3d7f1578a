"""TD3, and DDPG, which is TD3 with one critic, no delay and no smoothing.

Fujimoto, van Hoof and Meger, "Addressing Function Approximation Error in Actor-Critic Methods",
arXiv 1802.09477.
"""

import stable_baselines3 as sb3
import torch
from torch import Tensor

from sb3_mujoco.algorithms.base.off_policy import OffPolicy
from sb3_mujoco.algorithms.nn.training import minimize, move_target
from sb3_mujoco.algorithms.replay.transitions import Transitions


class TD3(OffPolicy, sb3.TD3):
    """SB3's TD3, with all its arguments, `precision` and `fast`. Its models load in stock SB3."""

    def gradient_step(self, batch: Transitions) -> dict[str, Tensor]:
        log = {"critic_loss": self.critic_loss(batch)}
        minimize((log["critic_loss"], self.critic.optimizer))
        if self._n_updates % self.policy_delay == 0:
            log["actor_loss"] = self.actor_loss(batch, self.actor(batch.observations))
            minimize((log["actor_loss"], self.actor.optimizer))
            move_target(self.critic_target, self.critic, self.tau)
            move_target(self.actor_target, self.actor, self.tau)
        return log

    def critic_loss(self, batch: Transitions) -> Tensor:
        """Each critic's mean squared error against r + bootstrap min Q', at noisy actions."""
        with torch.no_grad():
            noise = self.target_policy_noise * torch.randn_like(batch.actions)
            noise = noise.clamp(-self.target_noise_clip, self.target_noise_clip)
            actions = (self.actor_target(batch.next_observations) + noise).clamp(-1, 1)
            next_values = torch.stack(self.critic_target(batch.next_observations, actions)).amin(0)
        values = torch.stack(self.critic(batch.observations, batch.actions))
        return batch.squared_errors(values, batch.rewards + batch.bootstrap * next_values)

    def actor_loss(self, batch: Transitions, actions: Tensor) -> Tensor:
        """-mean(Q) of the first critic, for the actor's `actions` [B, A]."""
        return -self.critic.q1_forward(batch.observations, actions).mean()


class DDPG(TD3, sb3.DDPG):
    """SB3's DDPG, with all its arguments, `precision` and `fast`. Its models load in stock SB3."""
