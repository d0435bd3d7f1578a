"""What the compiled updates of SAC, TQC, TD3 and DDPG have in common.

A large batch is cut into two shards, which two threads can work on. The sizes alone decide that,
so the weights do not depend on the number of threads.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from stable_baselines3.common.buffers import ReplayBuffer
from torch import Tensor

from sb3_mujoco.algorithms.replay.sampler import Sampler
from sb3_mujoco.algorithms.updates.compiled.engine.program import (
    Program,
    Workspace,
    empty,
    halves,
    in_parallel,
)
from sb3_mujoco.algorithms.updates.compiled.engine.row_function import RowFunction
from sb3_mujoco.algorithms.updates.compiled.kernels.copies import stack
from sb3_mujoco.algorithms.updates.compiled.kernels.reductions import column_sums, row_sums
from sb3_mujoco.algorithms.updates.compiled.network import Network
from sb3_mujoco.algorithms.updates.compiled.parameters import Adam, Parameters
from sb3_mujoco.algorithms.updates.compiled.sampler import CompiledSampler
from sb3_mujoco.algorithms.updates.interface import Phase, ReplayUpdate
from sb3_mujoco.algorithms.updates.problems import Layers, ReplayProblem, ensemble_parameters

#: The transitions times the critics' parameters from which a second thread is of use.
_WORK_FOR_TWO = 1_000_000


class Shard(NamedTuple):
    """Some transitions of a batch, a column for each."""

    number: int
    columns: slice
    observations: np.ndarray
    next_observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    bootstrap: np.ndarray
    noise: np.ndarray
    next_noise: np.ndarray


class ActorCriticUpdate(ReplayUpdate):
    def __init__(self, problem: ReplayProblem, *, bf16: bool) -> None:
        super().__init__(problem)
        self._size, self._tau = problem.settings.batch_size, problem.settings.tau
        self._activation, self._bf16 = problem.activation, bf16
        work = self._size * sum(each.numel() for each in ensemble_parameters(problem.critics))
        self._parts = halves(self._size, if_worth=work >= _WORK_FOR_TWO)
        (self._actor,), self._actor_weights = self._networks(problem.actor)
        self._critics, self._critic_weights = self._networks(problem.critics, problem.n_critics)
        self._target_critics, self._target_critic_weights = self._networks(
            problem.target_critics, problem.n_critics
        )
        rates = self.learning_rates
        self._actor_adam = Adam(problem.optimizers[0], self._actor_weights, rates[0])
        self._critic_adam = Adam(problem.optimizers[1], self._critic_weights, rates[1])
        self._shares = empty(1, self._size)
        self._workspace = Workspace()
        self._programs: dict[tuple[Phase, ...], Program] = {}
        actor = Network(problem.actor, self._actor_weights, problem.activation, bf16=False)
        self._likeliest = RowFunction(lambda x: self._actions(actor(x), None))
        self._drawn = RowFunction(lambda x, noise: self._actions(actor(x), noise))

    def _networks(self, layers: Layers, count: int = 1) -> tuple[list[Network], Parameters]:
        parameters = Parameters(ensemble_parameters(layers), len(self._parts))
        members = [[modules[index::count] for modules in layers] for index in range(count)]
        networks = [Network(m, parameters, self._activation, bf16=self._bf16) for m in members]
        return networks, parameters

    def act(self, observations: np.ndarray, noise: Tensor | None) -> np.ndarray:
        if noise is None:
            return self._likeliest(observations)
        return self._drawn(observations, noise.numpy())

    def sampler(self, buffer: ReplayBuffer) -> Sampler:
        return CompiledSampler(buffer, self._workspace, self._parts)

    def _run(self, phases: Sequence[Phase]) -> None:
        def take_steps() -> None:
            for k, phase in enumerate(phases):
                self._step(self._shards(k), phase, self.losses.numpy()[k, :, None, None])

        if (key := tuple(phases)) not in self._programs:
            self._programs[key] = self._workspace.record(take_steps)
        self._programs[key].run()

    def _shards(self, k: int) -> list[Shard]:
        both, *others = (field[k].numpy() for field in self.inputs.batches)
        fields = (*np.split(both, 2), *others, *self.inputs.noise[k].numpy())
        return [
            Shard(number, part, *(rows[part].T for rows in fields))
            for number, part in enumerate(self._parts)
        ]

    @abstractmethod
    def _actions(self, head: np.ndarray, noise: np.ndarray | None) -> np.ndarray:
        """From the actor's outputs, for acting."""

    @abstractmethod
    def _step(self, shards: list[Shard], phase: Phase, losses: np.ndarray) -> None:
        """One gradient step. `losses` has a 1 x 1 matrix for each of `REPLAY_LOSSES`."""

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
