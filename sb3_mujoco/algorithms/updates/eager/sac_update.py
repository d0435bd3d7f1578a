"""One SAC gradient step without autograd. Shapes: E critics, B transitions, A actions."""

import torch
from torch import Tensor

from sb3_mujoco.algorithms.nn.flat_parameters import FlatParameters
from sb3_mujoco.algorithms.replay.sampler import Batch
from sb3_mujoco.algorithms.updates.eager.actor_critic import ActorCriticUpdate
from sb3_mujoco.algorithms.updates.eager.adam import FlatAdam
from sb3_mujoco.algorithms.updates.eager.losses import squared_error
from sb3_mujoco.algorithms.updates.eager.matmul import Matmul
from sb3_mujoco.algorithms.updates.eager.mlp import Trace
from sb3_mujoco.algorithms.updates.eager.squashed_gaussian import (
    SquashedSample,
    head_gradient,
    squashed_actions,
    squashed_sample,
)
from sb3_mujoco.algorithms.updates.interface import Launch, Phase
from sb3_mujoco.algorithms.updates.problems import SoftProblem


class SACUpdate(ActorCriticUpdate):
    """With `uses_mean`, the mean of the critics serves in place of the lowest."""

    def __init__(
        self, problem: SoftProblem, matmul: Matmul, launch: Launch, *, uses_mean: bool
    ) -> None:
        super().__init__(problem, matmul, launch)
        self._uses_mean, self._target_entropy = uses_mean, problem.settings.target_entropy
        self._temperature = FlatParameters([problem.temperature])
        self._temperature_adam = None
        if problem.learns_temperature:
            rate = self.learning_rates[2]
            self._temperature_adam = FlatAdam(problem.optimizers[2], self._temperature, rate)

    def _actions(self, head: Tensor, noise: Tensor | None) -> Tensor:
        return squashed_actions(head, noise)

    def _step(self, batch: Batch, noise: Tensor, phase: Phase) -> list[Tensor]:
        stored = self._temperature.values[0]
        ent_coef = stored.exp() if self._temperature_adam else stored
        if phase.actor_due:
            losses = self._step_all(batch, noise, ent_coef)
        else:
            losses = [self._step_critics_alone(batch, noise[1], ent_coef)]
        if phase.targets_due:
            self._polyak_update(self._target_critics, self._critics)
        return losses

    def _step_all(self, batch: Batch, noise: Tensor, ent_coef: Tensor) -> list[Tensor]:
        # The actor does not change until the end, so one pass serves both halves of the batch.
        actor_trace = self._actor.forward(batch.observations)
        both = squashed_sample(actor_trace.output[0], noise.flatten(0, 1))
        size = len(batch.actions)
        sample, observations = both.first_rows(size), batch.observations[:size]

        targets = self._targets(batch, both.actions[size:], both.log_prob[size:], ent_coef)
        critic_loss = self._step_critics(observations, batch.actions, targets)
        actor_loss = self._step_actor(observations, actor_trace.first_rows(size), sample, ent_coef)
        losses = [critic_loss, actor_loss, ent_coef]
        if self._temperature_adam:
            losses.append(self._step_temperature(self._temperature_adam, sample.log_prob))
        return losses

    def _step_critics_alone(self, batch: Batch, noise: Tensor, ent_coef: Tensor) -> Tensor:
        size = len(batch.actions)
        later = squashed_sample(self._actor.forward(batch.observations[size:]).output[0], noise)
        targets = self._targets(batch, later.actions, later.log_prob, ent_coef)
        return self._step_critics(batch.observations[:size], batch.actions, targets)

    def _step_temperature(self, adam: FlatAdam, log_prob: Tensor) -> Tensor:
        """L = -log(alpha) * mean(log_prob + target_entropy)."""
        gradient = -self._target_entropy - log_prob.mean()
        loss = self._temperature.values[0] * gradient
        self._temperature.gradients.copy_(gradient)
        adam.step()
        return loss

    def _targets(
        self, batch: Batch, next_actions: Tensor, next_log_prob: Tensor, ent_coef: Tensor
    ) -> Tensor:
        """y = r + bootstrap * (V(s', a') - alpha * log_prob')."""
        values = self._next_values(self._target_outputs(batch, next_actions))
        soft_values = torch.addcmul(values, next_log_prob, ent_coef, value=-1)
        return torch.addcmul(batch.rewards, batch.bootstrap, soft_values)

    def _next_values(self, outputs: Tensor) -> Tensor:
        """V [B, 1] from the target critics' outputs [E, B, 1]."""
        return outputs.mean(0) if self._uses_mean else outputs.amin(0)

    def _critic_loss(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        return squared_error(outputs, targets, weight=0.5)

    def _policy_values(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """Q [B, 1] for the actor to raise, and d(-mean Q)/d(outputs)."""
        if self._uses_mean:  # over the critics, and over the outputs of each
            gradient = outputs.new_full(outputs.shape, -1 / outputs.numel())
            return outputs.mean((0, 2))[:, None], gradient
        values, lowest = outputs.min(0, keepdim=True)
        return values[0], torch.zeros_like(outputs).scatter_(0, lowest, -1 / outputs.shape[1])

    def _step_actor(
        self, observations: Tensor, actor_trace: Trace, sample: SquashedSample, ent_coef: Tensor
    ) -> Tensor:
        """L = mean(alpha * log_prob - Q(s, a))."""
        size, n_features = observations.shape
        trace = self._critics.forward(torch.cat((observations, sample.actions), 1))
        values, d_outputs = self._policy_values(trace.output)
        d_actions = self._critics.input_gradient(trace, d_outputs, first_column=n_features)
        self._actor.backward(actor_trace, head_gradient(sample, d_actions, ent_coef / size)[None])
        self._actor_adam.step()
        return (ent_coef * sample.log_prob).sub_(values).mean()
