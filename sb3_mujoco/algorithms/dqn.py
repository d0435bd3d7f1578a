"""Deep Q-Network.

Mnih et al., "Human-level control through deep reinforcement learning", Nature 518, 2015.
"""

import numpy as np
import stable_baselines3 as sb3
import torch
from torch import Tensor
from torch.nn import functional

from sb3_mujoco.algorithms.base.off_policy import OffPolicy
from sb3_mujoco.algorithms.nn.training import minimize_clipped
from sb3_mujoco.algorithms.replay.transitions import Transitions


class DQN(OffPolicy, sb3.DQN):
    """SB3's DQN, with all its arguments, `precision` and `fast`. Its models load in stock SB3."""

    def gradient_step(self, batch: Transitions) -> dict[str, Tensor]:
        loss = self.critic_loss(batch)
        minimize_clipped(loss, self.policy, self.max_grad_norm)
        return {"loss": loss}

    def critic_loss(self, batch: Transitions) -> Tensor:
        """The mean Huber loss against r + bootstrap max Q'."""
        with torch.no_grad():
            next_values = self.q_net_target(batch.next_observations).amax(1, keepdim=True)
            targets = batch.rewards + batch.bootstrap * next_values
        values = self.q_net(batch.observations).gather(1, batch.actions.long())
        losses = functional.smooth_l1_loss(values, targets, reduction="none")
        return batch.weighted_mean(losses, errors=values - targets)

    def scheduled_optimizers(self) -> list[torch.optim.Optimizer]:
        return [self.policy.optimizer]

    def predict(
        self,
        observation: np.ndarray | dict[str, np.ndarray],
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...] | None]:
        """Unless it is `deterministic`, all actions are random with the `exploration_rate`."""
        if deterministic or np.random.rand() >= self.exploration_rate:
            return super().predict(observation, state, episode_start, deterministic)
        if not self.policy.is_vectorized_observation(observation):
            return np.array(self.action_space.sample()), state
        rows = next(iter(observation.values())) if isinstance(observation, dict) else observation
        return np.array([self.action_space.sample() for _ in rows]), state
