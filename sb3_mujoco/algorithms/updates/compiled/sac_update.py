"""One SAC gradient step, as kernel calls."""

import functools

import numpy as np

from sb3_mujoco.algorithms.updates.compiled.actor_critic import ActorCriticUpdate
from sb3_mujoco.algorithms.updates.compiled.engine.elementwise import elementwise
from sb3_mujoco.algorithms.updates.compiled.engine.program import empty
from sb3_mujoco.algorithms.updates.compiled.engine.vectors import Vector
from sb3_mujoco.algorithms.updates.compiled.kernels.activations import tanh
from sb3_mujoco.algorithms.updates.compiled.kernels.arithmetic import add, exp, multiply
from sb3_mujoco.algorithms.updates.compiled.kernels.copies import copy, stack
from sb3_mujoco.algorithms.updates.compiled.kernels.losses import squared_error
from sb3_mujoco.algorithms.updates.compiled.kernels.reductions import (
    column_means,
    lowest,
    row_means,
)
from sb3_mujoco.algorithms.updates.compiled.parameters import Adam, Parameters
from sb3_mujoco.algorithms.updates.compiled.recorded import Shard
from sb3_mujoco.algorithms.updates.compiled.squashed_gaussian import SquashedSample
from sb3_mujoco.algorithms.updates.interface import Phase
from sb3_mujoco.algorithms.updates.problems import SoftProblem


class SACUpdate(ActorCriticUpdate):
    """With `uses_mean`, the mean of the critics serves in place of the lowest."""

    def __init__(self, problem: SoftProblem, *, bf16: bool, uses_mean: bool) -> None:
        super().__init__(problem, bf16=bf16)
        self._uses_mean, self._target_entropy = uses_mean, problem.settings.target_entropy
        self._temperature = Parameters([problem.temperature])
        self._alpha, self._temperature_adam = self._temperature.values, None
        if problem.learns_temperature:
            rate = self.learning_rates[2]
            self._alpha = empty(1, 1)
            self._temperature_adam = Adam(problem.optimizers[2], self._temperature, rate)
        self._log_probs = empty(1, self._size)

    def _choose(self, head: np.ndarray, noise: np.ndarray | None) -> np.ndarray:
        if noise is None:
            return tanh(np.split(head, 2)[0])
        return SquashedSample.draw(head, noise).actions

    def _step(self, shards: list[Shard], phase: Phase, losses: np.ndarray) -> None:
        critic_loss, actor_loss, alpha, temperature_loss = losses
        if self._temperature_adam:
            exp(self._temperature.values, out=self._alpha)
        self._descend(self._critic_adam, self._critic_backward, shards, critic_loss)
        if phase.actor_due:
            self._descend(self._actor_adam, self._actor_backward, shards, actor_loss)
            copy(alpha, self._alpha)
            if self._temperature_adam:
                self._step_temperature(self._temperature_adam, temperature_loss)
        if phase.targets_due:
            self._target_critic_weights.follow(self._critic_weights, self._tau)

    def _targets(self, shard: Shard) -> np.ndarray:
        head = self._actor(shard.next_observations)
        later = SquashedSample.draw(head, shard.next_noise)
        values = self._next_values(self._target_outputs(shard, later.actions))
        return _soft_target(shard.rewards, shard.bootstrap, values, self._alpha, later.log_prob)

    def _next_values(self, outputs: np.ndarray) -> np.ndarray:
        return column_means(outputs) if self._uses_mean else lowest(outputs)[0]

    def _critic_loss(self, output: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, ...]:
        return squared_error(output, targets, 0.5 / self._size)

    def _actor_backward(self, shard: Shard) -> np.ndarray:
        """L = mean(alpha * log_prob - Q(s, a))."""
        trace = self._actor.forward(shard.observations)
        sample = SquashedSample.draw(trace[-1], shard.noise)
        values, d_actions = self._judge(shard.observations, sample.actions)
        d_head = sample.head_gradient(d_actions, multiply(self._alpha, 1 / self._size))
        self._actor.backward(trace, d_head, shard.number)
        copy(self._log_probs[:, shard.columns], sample.log_prob)
        return _actor_loss(self._alpha, sample.log_prob, values, 1 / self._size)

    def _judge(self, observations: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, ...]:
        """Q(s, a), and d(-mean Q)/da."""
        x = stack(observations, actions)
        traces = [critic.forward(x) for critic in self._critics]
        outputs = stack(*(trace[-1] for trace in traces))
        if self._uses_mean:  # over the critics, and over the outputs of each
            values = column_means(outputs)
            d_outputs = np.full(outputs.shape, -1 / (len(outputs) * self._size), np.float32)
        else:
            values, d_outputs = lowest(outputs, -1 / self._size)
        each = zip(self._critics, traces, np.split(d_outputs, len(traces)), strict=True)
        pulls = (critic.input_gradient(trace, d, len(observations)) for critic, trace, d in each)
        return values, functools.reduce(add, pulls)

    def _step_temperature(self, adam: Adam, loss: np.ndarray) -> None:
        """L = -log(alpha) * mean(log_prob + target_entropy)."""
        excess = add(row_means(self._log_probs), self._target_entropy)
        gradient = multiply(excess, -1, out=self._temperature.gradients)
        multiply(self._temperature.values, gradient, out=loss)
        adam.step()


@elementwise
def _soft_target(
    reward: Vector, bootstrap: Vector, value: Vector, alpha: Vector, log_prob: Vector
) -> Vector:
    return reward + bootstrap * (value - alpha * log_prob)


@elementwise
def _actor_loss(alpha: Vector, log_prob: Vector, value: Vector, weight: Vector) -> Vector:
    return weight * (alpha * log_prob - value)
