"""EnvPool's copy of a dm_control or Gymnasium MuJoCo task, with the spaces of our own."""

import warnings
from typing import Any, NoReturn

import gymnasium
import numpy as np

from sb3_mujoco.envs.batch.simulator import SingleCallSimulator, described
from sb3_mujoco.errors import SnapshotError

_NO_TIME_LIMIT = 2**31 - 1


class EnvPoolBatch(SingleCallSimulator):
    """EnvPool's task `name`, with the spaces of `reference`, which is our own copy of it.

    It gives a dm_control task's observations as a dict, and takes its actions unscaled.
    """

    def __init__(
        self, name: str, count: int, n_threads: int, reference: gymnasium.Env, length: int | None
    ) -> None:
        super().__init__(
            described(reference.observation_space, reference.action_space), count, length
        )
        self._id, self._n_threads, task = name, n_threads, reference.unwrapped
        self._pool: Any = None
        self._keys = list(getattr(task, "observation_parts", ()))
        self._center = getattr(task, "action_center", np.zeros(()))
        self._scale = getattr(task, "action_scale", np.ones(()))

    def seed(self, seed: int) -> None:
        """EnvPool takes a seed only when it is made. Env `i` gets `seed + i`."""
        import envpool

        self.close()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*precision lowered")  # about its own spaces
            self._pool = envpool.make_gymnasium(
                self._id,
                num_envs=self.count,
                num_threads=self._n_threads,
                seed=seed % (_NO_TIME_LIMIT - self.count),
                max_episode_steps=_NO_TIME_LIMIT,
            )

    def start(self, indices: np.ndarray) -> np.ndarray:
        return self._rows(self._pool.reset(indices.astype(np.int32))[0])

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        observations, rewards, terminated, *_ = self._pool.step(
            self._center + self._scale * actions
        )
        return self._rows(observations), rewards, terminated

    def _rows(self, observations: np.ndarray | dict[str, np.ndarray]) -> np.ndarray:
        if isinstance(observations, np.ndarray):
            parts = [observations]
        else:
            parts = [observations[key] for key in self._keys]
        columns = [part.reshape(len(part), -1) for part in parts]
        return np.concatenate(columns, axis=1, dtype=self.example.observation_space.dtype)

    def get_snapshot(self) -> NoReturn:
        raise SnapshotError("EnvPool cannot be restored in mid-episode. --vec-env shmem can.")

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()
            self._pool = None
