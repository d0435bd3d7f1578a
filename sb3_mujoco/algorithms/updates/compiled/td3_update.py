"""One TD3 gradient step, as kernel calls."""

import numpy as np

from sb3_mujoco.algorithms.updates.compiled.actor_critic import ActorCriticUpdate
from sb3_mujoco.algorithms.updates.compiled.engine.elementwise import elementwise
from sb3_mujoco.algorithms.updates.compiled.engine.vectors import Vector
from sb3_mujoco.algorithms.updates.compiled.kernels.activations import tanh, tanh_backward
from sb3_mujoco.algorithms.updates.compiled.kernels.arithmetic import multiply
from sb3_mujoco.algorithms.updates.compiled.kernels.copies import contiguous, stack
from sb3_mujoco.algorithms.updates.compiled.kernels.functions import clamp
from sb3_mujoco.algorithms.updates.compiled.kernels.losses import squared_error
from sb3_mujoco.algorithms.updates.compiled.kernels.reductions import lowest
from sb3_mujoco.algorithms.updates.compiled.recorded import Shard
from sb3_mujoco.algorithms.updates.interface import Phase
from sb3_mujoco.algorithms.updates.problems import TD3Problem


class TD3Update(ActorCriticUpdate):
    def __init__(self, problem: TD3Problem, *, bf16: bool) -> None:
        super().__init__(problem, bf16=bf16)
        (self._target_actor,), self._target_actor_weights = self._networks(problem.target_actor)

    def _choose(self, head: np.ndarray, noise: np.ndarray | None) -> np.ndarray:
        return tanh(head)

    def _step(self, shards: list[Shard], phase: Phase, losses: np.ndarray) -> None:
        self._descend(self._critic_adam, self._critic_backward, shards, losses[0])
        if phase.actor_due:
            self._descend(self._actor_adam, self._actor_backward, shards, losses[1])
        if phase.targets_due:
            self._target_critic_weights.follow(self._critic_weights, self._tau)
            self._target_actor_weights.follow(self._actor_weights, self._tau)

    def _targets(self, shard: Shard) -> np.ndarray:
        actions = tanh(self._target_actor(shard.next_observations))
        smoothed = _smoothed(actions, contiguous(shard.next_noise))
        values, _ = lowest(self._target_outputs(shard, smoothed))
        return _target(shard.rewards, shard.bootstrap, values)

    def _critic_loss(self, output: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, ...]:
        return squared_error(output, targets, 1 / self._size)

    def _actor_backward(self, shard: Shard) -> np.ndarray:
        """L = -mean(Q_1(s, a))."""
        critic, trace = self._critics[0], self._actor.forward(shard.observations)
        actions = tanh(trace[-1])
        critic_trace = critic.forward(stack(shard.observations, actions))
        d_values = np.full(critic_trace[-1].shape, -1 / self._size, np.float32)
        d_actions = critic.input_gradient(critic_trace, d_values, len(shard.observations))
        self._actor.backward(trace, tanh_backward(d_actions, actions), shard.number)
        return multiply(critic_trace[-1], d_values)


@elementwise
def _smoothed(action: Vector, noise: Vector) -> Vector:
    return clamp(action + noise, -1, 1)


@elementwise
def _target(reward: Vector, bootstrap: Vector, value: Vector) -> Vector:
    return reward + bootstrap * value
