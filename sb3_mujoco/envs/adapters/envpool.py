"""EnvPool's copy of a dm_control or Gymnasium MuJoCo task, with the spaces of our own."""

import warnings
from typing import Any, NoReturn, cast

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from sb3_mujoco.envs.families.dm_control_suite import DMC_TASKS
from sb3_mujoco.errors import SnapshotError

_NO_TIME_LIMIT = 2**31 - 1


def known_difference(spec: EnvSpec) -> str | None:
    """How EnvPool's copy of a task is known to differ from ours, if it does."""
    domain, task = DMC_TASKS.get(spec.id, (None, None))
    if domain == "finger":
        return "its older MuJoCo gives the spinner far softer contacts"
    if task in ("two_poles", "three_poles"):
        return "its outer poles start with a tenth of the spread"
    return None


def envpool_id(spec: EnvSpec) -> str | None:
    """EnvPool's name for a task that it has."""
    if spec.id in DMC_TASKS:
        words = "_".join(DMC_TASKS[spec.id]).split("_")
        return "".join(word[0].upper() + word[1:] for word in words) + "-v1"
    is_stock = str(spec.entry_point).startswith("gymnasium.envs.mujoco.") and not spec.kwargs
    is_named_so = str(spec.entry_point).endswith(f"_v{spec.version}:{spec.name}Env")
    return spec.id if is_stock and is_named_so and spec.version in (4, 5) else None


class EnvPoolBatch:
    """Takes its spaces, time limit and order of observations from `reference`, our own task."""

    def __init__(
        self, spec: EnvSpec, n_envs: int, n_threads: int, reference: gymnasium.Env
    ) -> None:
        self.n_envs, self._n_threads = n_envs, n_threads
        self.observation_space = cast("gymnasium.spaces.Box", reference.observation_space)
        self.action_space = cast("gymnasium.spaces.Box", reference.action_space)
        self._id = envpool_id(spec)
        self._pool: Any = None
        self._keys: list[str] = []
        self._center, self._scale = np.zeros(()), np.ones(())
        if spec.id in DMC_TASKS:
            task: Any = reference.unwrapped
            self.episode_length = task.episode_length
            self._keys = list(task.task.get_observation(task.physics))
            self._center, self._scale = task.action_center, task.action_scale
        else:
            self.episode_length = spec.max_episode_steps or _NO_TIME_LIMIT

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

    def _rows(self, observations: Any) -> np.ndarray:
        parts = [observations[key] for key in self._keys] or [observations]
        columns = [part.reshape(len(part), -1) for part in parts]
        return np.concatenate(columns, axis=1, dtype=self.observation_space.dtype)

    def get_snapshot(self) -> NoReturn:
        raise SnapshotError("EnvPool cannot be restored in mid-episode. --vec-env shmem can.")

    def set_snapshot(self, snapshot: Any) -> NoReturn:
        self.get_snapshot()

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()
            self._pool = None
