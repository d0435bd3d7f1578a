"""EnvPool's copy of a dm_control or Gymnasium MuJoCo task, with the spaces of our own."""

import warnings
from typing import TYPE_CHECKING, Any, NoReturn, cast

import gymnasium
import numpy as np

from sb3_mujoco.envs.adapters.simulator import SingleCallSimulator
from sb3_mujoco.errors import SnapshotError

if TYPE_CHECKING:
    from sb3_mujoco.envs.adapters.dmc import DMCEnv

_NO_TIME_LIMIT = 2**31 - 1


class EnvPoolBatch(SingleCallSimulator):
    """EnvPool's task `name`, with the spaces of `reference`, which is our own copy of it."""

    def __init__(
        self,
        name: str,
        n_envs: int,
        n_threads: int,
        reference: gymnasium.Env,
        episode_length: int | None,
    ) -> None:
        self.n_envs, self._n_threads = n_envs, n_threads
        self.observation_space = cast("gymnasium.spaces.Box", reference.observation_space)
        self.action_space = cast("gymnasium.spaces.Box", reference.action_space)
        self.episode_length = episode_length or _NO_TIME_LIMIT
        self._id = name
        self._pool: Any = None
        self._keys: list[str] = []
        self._center, self._scale = np.zeros(()), np.ones(())

    def use_layout_of(self, task: "DMCEnv") -> None:
        """EnvPool gives a dm_control task's observations as a dict, and takes unscaled actions."""
        self._keys = list(task.task.get_observation(task.physics))
        self._center, self._scale = task.action_center, task.action_scale

    def seed(self, seed: int) -> None:
        """EnvPool takes a seed only when it is made. Env `i` gets `seed + i`."""
        import envpool

        self.close()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*precision lowered")  # about its own spaces
            self._pool = envpool.make_gymnasium(
                self._id,
                num_envs=self.n_envs,
                num_threads=self._n_threads,
                seed=seed % (_NO_TIME_LIMIT - self.n_envs),
                max_episode_steps=_NO_TIME_LIMIT,
            )

    def reset(self, indices: np.ndarray) -> np.ndarray:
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
        return np.concatenate(columns, axis=1, dtype=self.observation_space.dtype)

    def get_snapshot(self) -> NoReturn:
        raise SnapshotError("EnvPool cannot be restored in mid-episode. --vec-env shmem can.")

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()
            self._pool = None
