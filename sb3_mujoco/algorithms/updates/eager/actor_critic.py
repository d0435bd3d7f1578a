"""What the updates of SAC, TQC, TD3 and DDPG have in common. E critics, B transitions."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor

from sb3_mujoco.algorithms.nn.flat_parameters import FlatParameters
from sb3_mujoco.algorithms.replay.sampler import Batch
from sb3_mujoco.algorithms.updates.eager.adam import FlatAdam
from sb3_mujoco.algorithms.updates.eager.matmul import Matmul
from sb3_mujoco.algorithms.updates.eager.mlp import EnsembleMLP, as_ensemble


class ActorCriticUpdate(ABC):
    """Works in place on the networks and optimizers of an SB3 `model`."""

    def __init__(self, model: Any, actor: EnsembleMLP, matmul: Matmul) -> None:
        activation = model.policy.activation_fn
        self.actor = actor
        self.critics = as_ensemble(model.critic.q_networks, activation, matmul)
        self.target_critics = as_ensemble(model.critic_target.q_networks, activation, matmul)
        self._actor_adam = FlatAdam(model.actor.optimizer, self.actor.flat)
        self._critic_adam = FlatAdam(model.critic.optimizer, self.critics.flat)
        self._attachments: list[FlatParameters | FlatAdam] = [
            *(network.flat for network in (self.actor, self.critics, self.target_critics)),
            self._actor_adam,
            self._critic_adam,
        ]

    def is_attached(self) -> bool:
        """False once any of the model's tensors was replaced; the update must then be rebuilt."""
        return all(part.is_attached() for part in self._attachments)

    @abstractmethod
    def act(self, observations: Tensor, *, deterministic: bool) -> Tensor:
        """Actions in [-1, 1] for a few rows of observations."""

    @abstractmethod
    def step(self, batch: Batch, index: int) -> dict[str, Tensor]:
        """Gradient step number `index` of one call of `train`. Returns scalars for the log."""

    @abstractmethod
    def _critic_loss(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """The loss, and its gradient with respect to `outputs` [E, B, O]."""

    def _target_outputs(self, batch: Batch, next_actions: Tensor) -> Tensor:
        next_observations = batch.observations[len(next_actions) :]
        return self.target_critics.forward(torch.cat((next_observations, next_actions), 1)).output

    def _step_critics(self, observations: Tensor, actions: Tensor, targets: Tensor) -> Tensor:
        trace = self.critics.forward(torch.cat((observations, actions), 1))
        loss, gradient = self._critic_loss(trace.output, targets)
        self.critics.backward(trace, gradient)
        self._critic_adam.step()
        return loss
