"""One SAC gradient step without autograd. Shapes: E critics, B transitions, A actions."""

import torch
from stable_baselines3 import SAC
from stable_baselines3.common.policies import ContinuousCritic
from torch import Tensor

from sb3_mujoco.algorithms.parts.adam import FlatAdam
from sb3_mujoco.algorithms.parts.flat import FlatParameters
from sb3_mujoco.algorithms.parts.mlp import StackedMLP, Trace, linear_layers
from sb3_mujoco.algorithms.parts.products import Products
from sb3_mujoco.algorithms.parts.replay import Batch
from sb3_mujoco.algorithms.parts.squashed_gaussian import (
    SquashedSample,
    head_gradient,
    squashed_sample,
)


class SACUpdate:
    """Updates the networks and optimizers of `model` in place, as `SAC.train` of SB3 would."""

    def __init__(self, model: SAC, products: Products) -> None:
        activation = model.policy.activation_fn

        def stack(critic: ContinuousCritic) -> StackedMLP:
            layers = list(zip(*map(linear_layers, critic.q_networks), strict=True))
            return StackedMLP(layers, critic.n_critics, activation, products)

        *trunk, mean, log_std = linear_layers(model.actor)
        layers = [*([layer] for layer in trunk), [mean, log_std]]
        self.actor = StackedMLP(layers, 1, activation, products)
        self.critics = stack(model.critic)
        self.target_critics = stack(model.critic_target)
        self._actor_adam = FlatAdam(model.actor.optimizer, self.actor.flat)
        self._critic_adam = FlatAdam(model.critic.optimizer, self.critics.flat)
        self._attachments: list[FlatParameters | FlatAdam] = [
            *(network.flat for network in (self.actor, self.critics, self.target_critics)),
            self._actor_adam,
            self._critic_adam,
        ]
        self._model = model
        if model.ent_coef_optimizer is not None and model.log_ent_coef is not None:
            self._log_ent_coef = FlatParameters([model.log_ent_coef])
            self._ent_coef_adam = FlatAdam(model.ent_coef_optimizer, self._log_ent_coef)
            self._attachments += [self._log_ent_coef, self._ent_coef_adam]

    def is_attached(self) -> bool:
        """False once any of the model's tensors was replaced; the update must then be rebuilt."""
        return all(part.is_attached() for part in self._attachments)

    def step(self, batch: Batch) -> dict[str, Tensor]:
        """Update the temperature, the critics and the actor. Returns scalars for the log."""
        size, n_actions = batch.actions.shape
        noise = batch.actions.new_empty(2, size, n_actions)
        for half in noise:  # Two draws, as in SB3, so that a seed gives the same numbers.
            half.normal_()
        # The actor does not change until the end, so one pass serves both halves of the batch.
        actor_trace = self.actor.forward(batch.observations)
        both = squashed_sample(actor_trace.output[0], noise.view(-1, n_actions))
        sample = both.first_rows(size)
        observations = batch.observations[:size]

        log = self._step_temperature(sample.log_prob)
        ent_coef = log["ent_coef"]
        targets = self._targets(batch, both.actions[size:], both.log_prob[size:], ent_coef)
        log["critic_loss"] = self._step_critics(observations, batch.actions, targets)
        log["actor_loss"] = self._step_actor(
            observations, actor_trace.first_rows(size), sample, ent_coef
        )
        return log

    def move_targets(self, tau: float) -> None:
        self.target_critics.flat.values.lerp_(self.critics.flat.values, tau)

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
        """y = r + bootstrap * (min_e Q'_e(s', a') - alpha * log_prob'), of shape [B, 1]."""
        next_observations = batch.observations[len(next_actions) :]
        values = self.target_critics.forward(torch.cat((next_observations, next_actions), 1)).output
        soft_values = values.amin(0).addcmul_(next_log_prob, ent_coef, value=-1)
        return torch.addcmul(batch.rewards, batch.bootstrap, soft_values)

    def _step_critics(self, observations: Tensor, actions: Tensor, targets: Tensor) -> Tensor:
        """L = sum_e mean((Q_e - y)^2) / 2, so dL/dQ_e = (Q_e - y) / B."""
        trace = self.critics.forward(torch.cat((observations, actions), 1))
        errors = trace.output - targets
        gradient = errors / len(targets)
        self.critics.backward(trace, gradient)
        self._critic_adam.step()
        return errors.mul_(gradient).sum().mul_(0.5)

    def _step_actor(
        self, observations: Tensor, actor_trace: Trace, sample: SquashedSample, ent_coef: Tensor
    ) -> Tensor:
        """L = mean(alpha * log_prob - min_e Q_e(s, a)), so dL/dQ_e = -1/B at the lowest critic."""
        size, n_features = observations.shape
        trace = self.critics.forward(torch.cat((observations, sample.actions), 1))
        values, lowest = trace.output.min(0, keepdim=True)
        d_values = torch.zeros_like(trace.output).scatter_(0, lowest, -1 / size)
        d_actions = self.critics.input_gradient(trace, d_values, first_column=n_features)
        self.actor.backward(actor_trace, head_gradient(sample, d_actions, ent_coef / size)[None])
        self._actor_adam.step()
        return (ent_coef * sample.log_prob).sub_(values[0]).mean()
