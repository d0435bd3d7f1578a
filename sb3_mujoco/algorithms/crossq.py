"""CrossQ: SAC without target networks, which batch renormalization makes stable.

Bhatt, Palenicek, Belousov, Argus, Amiranashvili, Brox and Peters, "CrossQ: Batch Normalization in
Deep Reinforcement Learning for Greater Sample Efficiency and Simplicity", arXiv 1902.05605.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sb3_contrib
import torch
from torch import Tensor

from sb3_mujoco.algorithms.base.soft import SoftActorCritic
from sb3_mujoco.algorithms.nn.training import minimize
from sb3_mujoco.algorithms.replay.transitions import Transitions


class CrossQ(SoftActorCritic, sb3_contrib.CrossQ):
    """sb3-contrib's, with all its arguments, `precision` and `fast`. Its models load there."""

    def gradient_step(self, batch: Transitions) -> dict[str, Tensor]:
        if self.use_sde:
            self.actor.reset_noise()
        self.actor.set_bn_training_mode(False)
        log = {"critic_loss": self.critic_loss(batch), "ent_coef": self._temperature()}
        minimize((log["critic_loss"], self.critic.optimizer))
        if self._n_updates % self.policy_delay == 0:
            with _batch_statistics(self.actor):
                actions, log_prob = self._sample(batch.observations)
            log |= self._step_actor(batch, actions, log_prob)
        return log

    def critic_loss(self, batch: Transitions) -> Tensor:
        """As in SAC. The critics see both steps as one batch, and so normalize them alike."""
        with torch.no_grad():
            next_actions, log_prob = self._sample(batch.next_observations)
        observations = torch.cat((batch.observations, batch.next_observations))
        with _batch_statistics(self.critic):
            both = self.critic(observations, torch.cat((batch.actions, next_actions)))
        values, next_values = torch.stack(both).chunk(2, 1)
        soft_values = next_values.detach().amin(0) - self._temperature() * log_prob
        return 0.5 * batch.squared_errors(values, batch.rewards + batch.bootstrap * soft_values)

    def _value(self, observations: Tensor, actions: Tensor) -> Tensor:
        return torch.stack(self.critic(observations, actions)).amin(0)


@contextmanager
def _batch_statistics(network: Any) -> Iterator[None]:
    network.set_bn_training_mode(True)
    yield
    network.set_bn_training_mode(False)
