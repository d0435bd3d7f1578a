"""One SAC gradient step without autograd. Shapes: E critics, B transitions, A actions."""

import torch
from sb3_contrib import TQC
from stable_baselines3 import SAC
from torch import Tensor

from sb3_mujoco.algorithms.nn.flat_parameters import FlatParameters
from sb3_mujoco.algorithms.replay.sampler import Batch
from sb3_mujoco.algorithms.updates.eager.actor_critic import ActorCriticUpdate
from sb3_mujoco.algorithms.updates.eager.adam import FlatAdam
from sb3_mujoco.algorithms.updates.eager.losses import squared_error
from sb3_mujoco.algorithms.updates.eager.matmul import Matmul
from sb3_mujoco.algorithms.updates.eager.mlp import EnsembleMLP, Trace, linear_layers
from sb3_mujoco.algorithms.updates.eager.squashed_gaussian import (
    SquashedSample,
    head_gradient,
    squashed_actions,
    squashed_sample,
)


class SACUpdate(ActorCriticUpdate):
    """Updates the networks and optimizers of `model` in place, as `SAC.train` of SB3 would."""

    def __init__(self, model: SAC | TQC, matmul: Matmul) -> None:
        activation = model.policy.activation_fn
        *trunk, mean, log_std = linear_layers(model.actor)
        layers = [*([layer] for layer in trunk), [mean, log_std]]
        super().__init__(model, EnsembleMLP(layers, 1, activation, matmul), matmul)
        self._model = model
        if model.ent_coef_optimizer is not None and model.log_ent_coef is not None:
            self._log_ent_coef = FlatParameters([model.log_ent_coef])
            self._ent_coef_adam = FlatAdam(model.ent_coef_optimizer, self._log_ent_coef)
            self._attachments += [self._log_ent_coef, self._ent_coef_adam]

    def act(self, observations: Tensor, *, deterministic: bool) -> Tensor:
        return squashed_actions(self.actor.act(observations), deterministic=deterministic)

    def step(self, batch: Batch, index: int) -> dict[str, Tensor]:
        """Update the critics and, when they are due, the temperature, the actor and the targets."""
        model = self._model
        is_actors_turn = model._n_updates % getattr(model, "policy_delay", 1) == 0
        log = self._step_all(batch) if is_actors_turn else self._step_critics_alone(batch)
        if index % model.target_update_interval == 0:
            self.target_critics.flat.values.lerp_(self.critics.flat.values, model.tau)
        return log

    def _step_all(self, batch: Batch) -> dict[str, Tensor]:
        noise = batch.actions.new_empty(2, *batch.actions.shape)
        for half in noise:  # Two draws, as in SB3, so that a seed gives the same numbers.
            half.normal_()
        # The actor does not change until the end, so one pass serves both halves of the batch.
        actor_trace = self.actor.forward(batch.observations)
        both = squashed_sample(actor_trace.output[0], noise.flatten(0, 1))
        size = len(batch.actions)
        sample, observations = both.first_rows(size), batch.observations[:size]

        log = self._step_temperature(sample.log_prob)
        ent_coef = log["ent_coef"]
        targets = self._targets(batch, both.actions[size:], both.log_prob[size:], ent_coef)
        log["critic_loss"] = self._step_critics(observations, batch.actions, targets)
        log["actor_loss"] = self._step_actor(
            observations, actor_trace.first_rows(size), sample, ent_coef
        )
        return log

    def _step_critics_alone(self, batch: Batch) -> dict[str, Tensor]:
        size, is_fixed = len(batch.actions), self._model.ent_coef_optimizer is None
        ent_coef = self._model.ent_coef_tensor if is_fixed else self._log_ent_coef.values[0].exp()
        head = self.actor.forward(batch.observations[size:]).output[0]
        later = squashed_sample(head, torch.randn_like(batch.actions))
        targets = self._targets(batch, later.actions, later.log_prob, ent_coef)
        return {
            "critic_loss": self._step_critics(batch.observations[:size], batch.actions, targets)
        }

    def _step_temperature(self, log_prob: Tensor) -> dict[str, Tensor]:
        """L = -log(alpha) * mean(log_prob + target_entropy). Returns alpha from before the step."""
        if self._model.ent_coef_optimizer is None:
            return {"ent_coef": self._model.ent_coef_tensor}
        log_ent_coef = self._log_ent_coef.values[0]
        gradient = -float(self._model.target_entropy) - log_prob.mean()
        log = {"ent_coef": log_ent_coef.exp(), "ent_coef_loss": log_ent_coef * gradient}
        self._log_ent_coef.gradients.copy_(gradient)
        self._ent_coef_adam.step()
        return log

    def _targets(
        self, batch: Batch, next_actions: Tensor, next_log_prob: Tensor, ent_coef: Tensor
    ) -> Tensor:
        """y = r + bootstrap * (V(s', a') - alpha * log_prob')."""
        values = self._next_values(self._target_outputs(batch, next_actions))
        soft_values = torch.addcmul(values, next_log_prob, ent_coef, value=-1)
        return torch.addcmul(batch.rewards, batch.bootstrap, soft_values)

    def _next_values(self, outputs: Tensor) -> Tensor:
        """V [B, 1] from the target critics' outputs [E, B, 1]: the lowest."""
        return outputs.amin(0)

    def _critic_loss(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        return squared_error(outputs, targets, weight=0.5)

    def _policy_values(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """Q [B, 1] for the actor to raise, and d(-mean Q)/d(outputs): -1/B at the lowest critic."""
        values, lowest = outputs.min(0, keepdim=True)
        return values[0], torch.zeros_like(outputs).scatter_(0, lowest, -1 / outputs.shape[1])

    def _step_actor(
        self, observations: Tensor, actor_trace: Trace, sample: SquashedSample, ent_coef: Tensor
    ) -> Tensor:
        """L = mean(alpha * log_prob - Q(s, a))."""
        size, n_features = observations.shape
        trace = self.critics.forward(torch.cat((observations, sample.actions), 1))
        values, d_outputs = self._policy_values(trace.output)
        d_actions = self.critics.input_gradient(trace, d_outputs, first_column=n_features)
        self.actor.backward(actor_trace, head_gradient(sample, d_actions, ent_coef / size)[None])
        self._actor_adam.step()
        return (ent_coef * sample.log_prob).sub_(values).mean()


class MeanSACUpdate(SACUpdate):
    """With the mean of the critics in place of the lowest, and so without its pessimism."""

    def _next_values(self, outputs: Tensor) -> Tensor:
        return outputs.mean(0)

    def _policy_values(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """The mean over the critics, and over the outputs of each."""
        return outputs.mean((0, 2))[:, None], outputs.new_full(outputs.shape, -1 / outputs.numel())
