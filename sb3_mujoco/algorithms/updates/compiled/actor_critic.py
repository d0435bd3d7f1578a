"""What the compiled updates of SAC, TQC, TD3 and DDPG have in common.

A large batch is cut into two shards, which two threads can work on. The sizes alone decide that,
so the weights do not depend on the number of threads.
"""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from sb3_mujoco.algorithms.updates.compiled.engine.program import empty, halves, in_parallel
from sb3_mujoco.algorithms.updates.compiled.kernels.copies import stack
from sb3_mujoco.algorithms.updates.compiled.kernels.reductions import column_sums, row_sums
from sb3_mujoco.algorithms.updates.compiled.network import Network
from sb3_mujoco.algorithms.updates.compiled.parameters import Adam, Parameters
from sb3_mujoco.algorithms.updates.compiled.recorded import RecordedUpdate, Shard
from sb3_mujoco.algorithms.updates.problems import Layers, ReplayProblem, ensemble_parameters

#: The transitions times the critics' parameters from which a second thread is of use.
_WORK_FOR_TWO = 1_000_000


class ActorCriticUpdate(RecordedUpdate):
    def __init__(self, problem: ReplayProblem, *, bf16: bool) -> None:
        size = problem.settings.batch_size
        work = size * sum(each.numel() for each in ensemble_parameters(problem.critics))
        super().__init__(problem, halves(size, if_worth=work >= _WORK_FOR_TWO))
        self._activation, self._bf16 = problem.activation, bf16
        (self._actor,), self._actor_weights = self._networks(problem.actor)
        self._critics, self._critic_weights = self._networks(problem.critics, problem.n_critics)
        self._target_critics, self._target_critic_weights = self._networks(
            problem.target_critics, problem.n_critics
        )
        rates = self.learning_rates
        self._actor_adam = Adam(problem.optimizers[0], self._actor_weights, rates[0])
        self._critic_adam = Adam(problem.optimizers[1], self._critic_weights, rates[1])
        self._shares = empty(1, self._size)
        self._exact_actor = Network(
            problem.actor, self._actor_weights, problem.activation, bf16=False
        )

    def _networks(self, layers: Layers, count: int = 1) -> tuple[list[Network], Parameters]:
        parameters = Parameters(ensemble_parameters(layers), len(self._parts))
        members = [[modules[index::count] for modules in layers] for index in range(count)]
        networks = [Network(m, parameters, self._activation, bf16=self._bf16) for m in members]
        return networks, parameters

    def _actions(self, observations: np.ndarray, noise: np.ndarray | None = None) -> np.ndarray:
        return self._choose(self._exact_actor(observations), noise)

    @abstractmethod
    def _choose(self, head: np.ndarray, noise: np.ndarray | None) -> np.ndarray:
        """Actions from the actor's outputs, for acting."""

    @abstractmethod
    def _targets(self, shard: Shard) -> np.ndarray: ...

    @abstractmethod
    def _critic_loss(self, output: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, ...]:
        """For one critic: each transition's share of the loss, and dL/d(output)."""

    def _descend(
        self,
        adam: Adam,
        backward: Callable[[Shard], np.ndarray],
        shards: list[Shard],
        loss: np.ndarray,
    ) -> None:
        """`backward` writes a shard's gradients, and returns its terms of the `loss`."""
        in_parallel(lambda s: column_sums(backward(s), out=self._shares[:, s.columns]), shards)
        row_sums(self._shares, out=loss)
        adam.step()

    def _critic_backward(self, shard: Shard) -> np.ndarray:
        targets, x = self._targets(shard), stack(shard.observations, shard.actions)

        def backward(critic: Network) -> np.ndarray:
            trace = critic.forward(x)
            shares, gradient = self._critic_loss(trace[-1], targets)
            critic.backward(trace, gradient, shard.number)
            return shares

        return stack(*map(backward, self._critics))

    def _target_outputs(self, shard: Shard, next_actions: np.ndarray) -> np.ndarray:
        x = stack(shard.next_observations, next_actions)
        return stack(*(critic(x) for critic in self._target_critics))
