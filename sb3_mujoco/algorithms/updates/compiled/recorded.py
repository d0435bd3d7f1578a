"""An off-policy update whose kernel calls are recorded once for each sequence of phases."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from stable_baselines3.common.buffers import ReplayBuffer
from torch import Tensor

from sb3_mujoco.algorithms.replay.sampler import Sampler
from sb3_mujoco.algorithms.updates.compiled.engine.program import Program, Workspace
from sb3_mujoco.algorithms.updates.compiled.engine.row_function import RowFunction
from sb3_mujoco.algorithms.updates.compiled.sampler import CompiledSampler
from sb3_mujoco.algorithms.updates.interface import Phase, ReplayUpdate
from sb3_mujoco.algorithms.updates.problems import ReplayProblem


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


class RecordedUpdate(ReplayUpdate):
    """It cuts each batch into a shard for each of `parts`."""

    def __init__(self, problem: ReplayProblem, parts: list[slice]) -> None:
        super().__init__(problem)
        self._size, self._tau = problem.settings.batch_size, problem.settings.tau
        self._parts, self._workspace = parts, Workspace()
        self._programs: dict[tuple[Phase, ...], Program] = {}
        self._likeliest, self._drawn = RowFunction(self._actions), RowFunction(self._actions)

    @abstractmethod
    def _actions(self, observations: np.ndarray, noise: np.ndarray | None = None) -> np.ndarray:
        """For acting, and so in fp32."""

    @abstractmethod
    def _step(self, shards: list[Shard], phase: Phase, losses: np.ndarray) -> None:
        """One gradient step. `losses` has a 1 x 1 matrix for each of `REPLAY_LOSSES`."""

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
