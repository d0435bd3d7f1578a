"""One TD3 gradient step without autograd. B transitions."""

import torch
from torch import Tensor

from sb3_mujoco.algorithms.replay.sampler import Batch
from sb3_mujoco.algorithms.updates.eager.actor_critic import ActorCriticUpdate
from sb3_mujoco.algorithms.updates.eager.losses import squared_error
from sb3_mujoco.algorithms.updates.eager.matmul import Matmul
from sb3_mujoco.algorithms.updates.eager.mlp import EnsembleMLP
from sb3_mujoco.algorithms.updates.interface import Launch, Phase
from sb3_mujoco.algorithms.updates.problems import TD3Problem


class TD3Update(ActorCriticUpdate):
    def __init__(self, problem: TD3Problem, matmul: Matmul, launch: Launch) -> None:
        super().__init__(problem, matmul, launch)
        self._target_actor = EnsembleMLP(problem.target_actor, 1, problem.activation, matmul)
        self._first_critic = self._critics.first_alone()

    def _actions(self, head: Tensor, noise: Tensor | None) -> Tensor:
        return head.tanh_()

    def _step(self, batch: Batch, noise: Tensor, phase: Phase) -> list[Tensor]:
        observations = batch.observations[: len(batch.actions)]
        losses = [self._step_critics(observations, batch.actions, self._targets(batch, noise[1]))]
        if phase.actor_due:
            losses.append(self._step_actor(observations))
        if phase.targets_due:
            self._polyak_update(self._target_critics, self._critics)
            self._polyak_update(self._target_actor, self._actor)
        return losses

    def _targets(self, batch: Batch, noise: Tensor) -> Tensor:
        """y = r + bootstrap * min_e Q'_e(s', clamp(pi'(s') + noise))."""
        head = self._target_actor.forward(batch.observations[len(noise) :]).output[0]
        next_actions = (noise + head.tanh_()).clamp_(-1, 1)
        values = self._target_outputs(batch, next_actions).amin(0)
        return torch.addcmul(batch.rewards, batch.bootstrap, values)

    def _critic_loss(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        return squared_error(outputs, targets, weight=1)

    def _step_actor(self, observations: Tensor) -> Tensor:
        """L = -mean(Q_1(s, a)) with a = tanh(head), so dL/d(head) = dL/da * (1 - a^2)."""
        size, n_features = observations.shape
        actor_trace = self._actor.forward(observations)
        actions = actor_trace.output[0].tanh()
        trace = self._first_critic.forward(torch.cat((observations, actions), 1))
        d_values = torch.full_like(trace.output, -1 / size)
        d_actions = self._first_critic.input_gradient(trace, d_values, first_column=n_features)
        self._actor.backward(actor_trace, d_actions.mul_(1 - actions * actions)[None])
        self._actor_adam.step()
        return -trace.output.mean()
