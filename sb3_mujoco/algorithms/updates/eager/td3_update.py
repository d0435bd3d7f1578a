"""One TD3 gradient step without autograd. B transitions."""

import stable_baselines3 as sb3
import torch
from torch import Tensor

from sb3_mujoco.algorithms.replay.sampler import Batch
from sb3_mujoco.algorithms.updates.eager.actor_critic import ActorCriticUpdate
from sb3_mujoco.algorithms.updates.eager.losses import squared_error
from sb3_mujoco.algorithms.updates.eager.matmul import Matmul
from sb3_mujoco.algorithms.updates.eager.mlp import as_ensemble


class TD3Update(ActorCriticUpdate):
    """One gradient step of SB3's TD3, without autograd."""

    def __init__(self, model: sb3.TD3, matmul: Matmul) -> None:
        activation = model.policy.activation_fn
        super().__init__(model, as_ensemble([model.actor], activation, matmul), matmul)
        self._target_actor = as_ensemble([model.actor_target], activation, matmul)
        self._attachments.append(self._target_actor.flat)
        self._first_critic = self.critics.first_alone()
        self._model = model

    def act(self, observations: Tensor, *, deterministic: bool) -> Tensor:
        return self.actor.act(observations).tanh_()

    def step(self, batch: Batch, index: int) -> dict[str, Tensor]:
        """Update the critics and, every `policy_delay` steps, the actor and the targets."""
        model, observations = self._model, batch.observations[: len(batch.actions)]
        log = {"critic_loss": self._step_critics(observations, batch.actions, self._targets(batch))}
        if model._n_updates % model.policy_delay == 0:
            log["actor_loss"] = self._step_actor(observations)
            self.target_critics.flat.values.lerp_(self.critics.flat.values, model.tau)
            self._target_actor.flat.values.lerp_(self.actor.flat.values, model.tau)
        return log

    def _targets(self, batch: Batch) -> Tensor:
        """y = r + bootstrap * min_e Q'_e(s', clamp(pi'(s') + clipped noise))."""
        limit = self._model.target_noise_clip
        noise = torch.empty_like(batch.actions).normal_(0, self._model.target_policy_noise)
        head = self._target_actor.forward(batch.observations[len(noise) :]).output[0]
        next_actions = noise.clamp_(-limit, limit).add_(head.tanh_()).clamp_(-1, 1)
        values = self._target_outputs(batch, next_actions).amin(0)
        return torch.addcmul(batch.rewards, batch.bootstrap, values)

    def _critic_loss(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        return squared_error(outputs, targets, weight=1)

    def _step_actor(self, observations: Tensor) -> Tensor:
        """L = -mean(Q_1(s, a)) with a = tanh(head), so dL/d(head) = dL/da * (1 - a^2)."""
        size, n_features = observations.shape
        actor_trace = self.actor.forward(observations)
        actions = actor_trace.output[0].tanh()
        trace = self._first_critic.forward(torch.cat((observations, actions), 1))
        d_values = torch.full_like(trace.output, -1 / size)
        d_actions = self._first_critic.input_gradient(trace, d_values, first_column=n_features)
        self.actor.backward(actor_trace, d_actions.mul_(1 - actions * actions)[None])
        self._actor_adam.step()
        return -trace.output.mean()
